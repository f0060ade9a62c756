include(${CMAKE_CURRENT_LIST_DIR}/KernelgoldPlugin.cmake)

# kernelgold_add_engine(NAME SOURCE...)
# Adds a bundled engine, which users select with --engine NAME. Its target is engine_NAME.
function(kernelgold_add_engine name)
  kernelgold_add_plugin(engine_${name} ${ARGN})
  kernelgold_link_private_runtime(engine_${name})
  # An engine's CUDA files are large, so they are compiled separately and in parallel.
  set_target_properties(engine_${name} PROPERTIES UNITY_BUILD OFF)
  file(REMOVE ${PROJECT_BINARY_DIR}/${KERNELGOLD_ENGINE_DIR}/${name}.absent)
  set_target_properties(
    engine_${name} PROPERTIES OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY
                                                  ${PROJECT_BINARY_DIR}/${KERNELGOLD_ENGINE_DIR})
  install(TARGETS engine_${name} DESTINATION ${KERNELGOLD_ENGINE_DIR})
  add_dependencies(programs engine_${name})
  # The harness looks for the expectations file next to the plugin.
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/expectations.toml)
    set(expectations_copy ${PROJECT_BINARY_DIR}/${KERNELGOLD_ENGINE_DIR}/${name}.expectations.toml)
    configure_file(expectations.toml ${expectations_copy} COPYONLY)
    install(FILES ${expectations_copy} DESTINATION ${KERNELGOLD_ENGINE_DIR})
  endif()
  set_property(GLOBAL APPEND PROPERTY KERNELGOLD_ENGINES ${name})
endfunction()

# kernelgold_skip_engine(NAME REASON)
# Writes REASON to NAME.absent, from which `kernelgold engines` reports why it was not built.
function(kernelgold_skip_engine name reason)
  message(NOTICE "The ${name} engine is not built: ${reason}")
  set(engine_directory ${PROJECT_BINARY_DIR}/${KERNELGOLD_ENGINE_DIR})
  file(REMOVE ${engine_directory}/${name}.so)
  file(WRITE ${engine_directory}/${name}.absent "${reason}")
  install(FILES ${engine_directory}/${name}.absent DESTINATION ${KERNELGOLD_ENGINE_DIR})
endfunction()
