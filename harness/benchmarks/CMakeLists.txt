kernelgold_add_plugin(slowed slowed_engine.cpp)
target_include_directories(slowed PRIVATE ..)
target_compile_definitions(slowed
                           PRIVATE ENGINE_DIRECTORY="${PROJECT_BINARY_DIR}/${KERNELGOLD_ENGINE_DIR}")

add_executable(plain_loop plain_loop.cpp)
target_link_libraries(plain_loop PRIVATE kernelgold_harness benchmark::benchmark)
target_compile_definitions(plain_loop PRIVATE BUILD_DIRECTORY="${PROJECT_BINARY_DIR}")
