find_package(nlohmann_json 3.11 REQUIRED)

kernelgold_add_plugin(python_bridge bridge.cpp)
kernelgold_link_private_runtime(python_bridge)
target_link_libraries(python_bridge PRIVATE nlohmann_json::nlohmann_json)
# Its run time is spent in Python, and -O1 compiles much faster.
target_compile_options(python_bridge PRIVATE $<$<CONFIG:Release>:-O1>)
set_target_properties(python_bridge PROPERTIES LIBRARY_OUTPUT_DIRECTORY
                                               ${PROJECT_BINARY_DIR}/${KERNELGOLD_LIBRARY_DIR})
install(TARGETS python_bridge DESTINATION ${KERNELGOLD_LIBRARY_DIR})
add_dependencies(programs python_bridge)
install(DIRECTORY ../examples DESTINATION ${KERNELGOLD_DATA_DIR} PATTERN __pycache__ EXCLUDE
        PATTERN tests EXCLUDE)
