cmake_minimum_required(VERSION 3.20)
set(CMAKE_BUILD_TYPE Release CACHE STRING "Timing needs an optimised build")
project(my_engine LANGUAGES CXX CUDA)

find_package(kernelgold 0.1 REQUIRED COMPONENTS cuda)

kernelgold_add_plugin(my_engine engine.cpp kernel.cu)
target_link_options(my_engine PRIVATE LINKER:--no-undefined)
target_link_libraries(my_engine PRIVATE kernelgold::cuda_device)

enable_testing()
# OPTIONAL skips the tests where there is no GPU. Remove it if every test machine has one.
kernelgold_add_tests(my_engine_tests ENGINE my_engine OPTIONAL)
