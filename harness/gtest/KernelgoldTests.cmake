include(GoogleTest)

# kernelgold_add_tests(NAME ENGINE engine [SUITES suite...] [TIER tier] [OPTIONS option...]
#                      [OPTIONAL] [EACH_CASE])
#
# A GoogleTest test for every case and layout on the engine, which is a plugin's target or anything
# that --engine takes. If NAME is a test program already, they join it. Otherwise they become the
# program NAME, and one test of CTest. docs/engines.md describes the arguments.
function(kernelgold_add_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "OPTIONAL;EACH_CASE" "ENGINE;TIER" "SUITES;OPTIONS")
  if(NOT arg_ENGINE)
    message(FATAL_ERROR "kernelgold_add_tests(${name}) needs an ENGINE")
  elseif(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "kernelgold_add_tests(${name}) does not take ${arg_UNPARSED_ARGUMENTS}")
  endif()
  if(NOT TARGET GTest::gtest)
    find_package(GTest 1.11 REQUIRED)
  endif()
  if(NOT TARGET kernelgold_gtest)
    add_library(kernelgold_gtest STATIC ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/case_tests.cpp)
    target_compile_features(kernelgold_gtest PUBLIC cxx_std_17)
    target_link_libraries(kernelgold_gtest PRIVATE GTest::gtest)
  endif()

  set(engine ${arg_ENGINE})
  if(TARGET ${arg_ENGINE})
    set(engine "$<TARGET_FILE:${arg_ENGINE}>:*")
  endif()
  set(command $<TARGET_FILE:kernelgold::cli> serve-tests --engine ${engine} --golden
              ${CMAKE_BINARY_DIR}/goldens)
  foreach(suite IN LISTS arg_SUITES)
    if(suite MATCHES "\\.toml$")
      cmake_path(ABSOLUTE_PATH suite)
    endif()
    list(APPEND command ${suite})
  endforeach()
  if(arg_TIER)
    list(APPEND command --tier ${arg_TIER})
  endif()
  if(arg_OPTIONAL)
    list(APPEND command --optional)
  endif()
  list(APPEND command ${arg_OPTIONS})
  list(JOIN command ")word\", R\"word(" words)
  set(command "{R\"word(${words})word\"}")

  if(TARGET ${name})
    set(code "static const bool registered = (kernelgold::register_case_tests(${command}), true);")
  else()
    set(code "int main(int count, char** arguments) {
  return kernelgold::run_case_tests(${command}, count, arguments);\n}")
    add_executable(${name})
    add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
    set_tests_properties(${name} PROPERTIES LABELS whole)
    if(arg_OPTIONAL)
      set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION
                                              "\n0 passed, 0 failed, 1 skipped")
    endif()
    if(arg_EACH_CASE)
      gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 120
                           PROPERTIES LABELS case)
    endif()
  endif()

  # One program may get several calls.
  string(MD5 call "${name} ${code}")
  set(source ${CMAKE_CURRENT_BINARY_DIR}/kernelgold-tests/${call}$<CONFIG>.cpp)
  file(GENERATE OUTPUT ${source}
       CONTENT "#include \"${CMAKE_CURRENT_FUNCTION_LIST_DIR}/case_tests.hpp\"\n${code}\n")
  target_sources(${name} PRIVATE ${source})
  # Not target_link_libraries, which would insist on the signature that the owner has used.
  set_property(TARGET ${name} APPEND PROPERTY LINK_LIBRARIES kernelgold_gtest)
  add_dependencies(${name} kernelgold::cli)
  if(TARGET ${arg_ENGINE})
    add_dependencies(${name} ${arg_ENGINE})
  endif()
endfunction()
