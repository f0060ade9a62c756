if(NOT TARGET kernelgold::opencl_device)
  kernelgold_skip_engine(opencl "OpenCL or its C++ bindings were not found")
  return()
endif()

# A driver compiles the kernels at run time, so each becomes a string with its includes filled in.
set(kernels ${PROJECT_SOURCE_DIR}/src/gpu/kernels)
file(GLOB sources CONFIGURE_DEPENDS ${kernels}/*.cl *.cl)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources} ${kernels}/arguments.h)
set(texts "")
foreach(source IN LISTS sources)
  file(READ ${source} text)
  while(text MATCHES "#include \"([^\"]+)\"")
    set(directive "${CMAKE_MATCH_0}")
    file(READ ${kernels}/${CMAKE_MATCH_1} included)
    string(REPLACE "${directive}" "${included}" text "${text}")
  endwhile()
  cmake_path(GET source STEM name)
  string(APPEND texts "constexpr const char* ${name} = R\"kernel(${text})kernel\";\n")
endforeach()
file(CONFIGURE OUTPUT kernel_texts.hpp CONTENT "namespace texts {\n@texts@}\n" @ONLY)

add_library(opencl_backend STATIC opencl_backend.cpp)
target_include_directories(opencl_backend SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(opencl_backend PUBLIC kernelgold_gpu kernelgold::opencl_device)

kernelgold_add_engine(opencl opencl.cpp)
target_link_libraries(engine_opencl PRIVATE opencl_backend)

if(BUILD_TESTING)
  add_executable(opencl_tests tests/candidates_test.cpp)
  target_link_libraries(opencl_tests PRIVATE opencl_backend GTest::gtest_main)
  target_compile_definitions(
    opencl_tests PRIVATE WARP_TILES="${CMAKE_CURRENT_SOURCE_DIR}/tests/warp_tiles.cl")
  # One process, so that each kernel is built once.
  add_test(NAME opencl_candidates COMMAND opencl_tests)
endif()
