# Written for the XNNPACK of Debian 12: apt-get install libxnnpack-dev libpthreadpool-dev
cmake_minimum_required(VERSION 3.20)
set(CMAKE_BUILD_TYPE Release CACHE STRING "Timing needs an optimised build")
project(xnnpack LANGUAGES CXX)

find_package(kernelgold 0.1 REQUIRED)
find_library(XNNPACK_LIBRARY XNNPACK REQUIRED)
find_library(PTHREADPOOL_LIBRARY pthreadpool REQUIRED)

kernelgold_add_plugin(xnnpack engine.cpp EXPECTATIONS expectations.toml)
target_link_libraries(xnnpack PRIVATE ${XNNPACK_LIBRARY} ${PTHREADPOOL_LIBRARY})

enable_testing()
kernelgold_add_tests(xnnpack_tests ENGINE xnnpack)
