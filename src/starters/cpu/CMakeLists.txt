cmake_minimum_required(VERSION 3.20)
set(CMAKE_BUILD_TYPE Release CACHE STRING "Timing needs an optimised build")
project(my_engine LANGUAGES CXX)

find_package(kernelgold 0.1 REQUIRED)

kernelgold_add_plugin(my_engine engine.cpp kernel.cpp)
target_link_options(my_engine PRIVATE LINKER:--no-undefined)
# If the kernel is in a library: target_link_libraries(my_engine PRIVATE your_library)

enable_testing()
kernelgold_add_tests(my_engine_tests ENGINE my_engine)
