# kernelgold_add_plugin(TARGET SOURCE... [EXPECTATIONS FILE])
# Adds the plugin TARGET.so. FILE is copied next to it, where the harness finds it.
function(kernelgold_add_plugin target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" EXPECTATIONS "")
  add_library(${target} MODULE ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${target} PRIVATE kernelgold::engine)
  set_target_properties(${target} PROPERTIES PREFIX "" CXX_VISIBILITY_PRESET hidden)
  if(arg_EXPECTATIONS)
    file(GENERATE
         OUTPUT $<TARGET_FILE_DIR:${target}>/$<TARGET_FILE_BASE_NAME:${target}>.expectations.toml
         INPUT ${arg_EXPECTATIONS})
  endif()
endfunction()
