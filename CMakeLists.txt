cmake_minimum_required(VERSION 4.4)
project(kernelgold VERSION 0.1.0 LANGUAGES C CXX)

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU" OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "Building kernelgold needs GCC 16 or later, and ${CMAKE_CXX_COMPILER} is "
                      "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}. Delete "
                      "${PROJECT_BINARY_DIR}, then set CXX or run ci/setup, which installs GCC 16.")
endif()

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Times mean little without optimisation" FORCE)
endif()

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_INSTALL_MESSAGE NEVER)
# Most of a small file's compile time goes into parsing and instantiating library templates.
option(CMAKE_UNITY_BUILD "Compile each target's sources in batches" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 20)
# Optional libraries live outside the loader's default path.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-field-initializers>")
add_link_options(LINKER:--as-needed)
include(src/cmake/CxxRuntime.cmake)

# The build tree has the shape of an installation, so the program finds its parts alike in both.
set(KERNELGOLD_LIBRARY_DIR lib/kernelgold)
set(KERNELGOLD_ENGINE_DIR ${KERNELGOLD_LIBRARY_DIR}/engines)
set(KERNELGOLD_DATA_DIR share/kernelgold)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${KERNELGOLD_DATA_DIR})
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/golden ${PROJECT_BINARY_DIR}/${KERNELGOLD_DATA_DIR}/golden
     SYMBOLIC)
install(DIRECTORY golden DESTINATION ${KERNELGOLD_DATA_DIR} COMPONENT suites
        PATTERN .* EXCLUDE)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME programs)

option(BUILD_TESTING "Build the tests" ON)
option(KERNELGOLD_BUNDLE_LIBRARIES "Install copies of the shared libraries that are needed" OFF)
option(KERNELGOLD_NATIVE "Compile kernels only for this machine's processor and GPU" OFF)
set(KERNELGOLD_EXCLUDED_ENGINES "" CACHE STRING "Engines that are not to be built")
if(KERNELGOLD_NATIVE AND KERNELGOLD_BUNDLE_LIBRARIES)
  message(FATAL_ERROR "KERNELGOLD_BUNDLE_LIBRARIES builds a package for other machines, so "
                      "KERNELGOLD_NATIVE must be OFF.")
endif()
include(src/cmake/Requirements.cmake)
if(BUILD_TESTING)
  enable_testing()
  include(GoogleTest)
endif()

include(src/cmake/OptionalCuda.cmake)

# Everything that is installed, without the tests.
add_custom_target(programs)

add_subdirectory(src)
add_subdirectory(harness)
include(src/cmake/Package.cmake)
