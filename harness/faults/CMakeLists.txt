# The plugin is outside the engines' directory, so that only `selftest` finds it.
add_library(kernelgold_faults STATIC call_faults.cpp combination_faults.cpp kernel.cpp
                                     plan_faults.cpp shape_faults.cpp value_faults.cpp)
target_link_libraries(kernelgold_faults PUBLIC kernelgold::engine)

kernelgold_add_plugin(faulty plugin.cpp)
kernelgold_link_private_runtime(faulty)
target_link_libraries(faulty PRIVATE kernelgold_faults)
set_target_properties(faulty PROPERTIES LIBRARY_OUTPUT_DIRECTORY
                                        ${PROJECT_BINARY_DIR}/${KERNELGOLD_LIBRARY_DIR})
install(TARGETS faulty DESTINATION ${KERNELGOLD_LIBRARY_DIR})
add_dependencies(kernelgold faulty)
