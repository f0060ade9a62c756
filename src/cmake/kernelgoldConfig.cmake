# find_package(kernelgold [COMPONENTS cuda opencl]). docs/engines.md lists the targets.
#
# The libraries are compiled from source in the caller's project, so they use its compiler, C++
# library and CUDA version. The C interface is the only ABI between a plugin and this installation.
if(CMAKE_VERSION VERSION_LESS 3.20)
  set(kernelgold_NOT_FOUND_MESSAGE "kernelgold needs CMake 3.20 or later, not ${CMAKE_VERSION}.")
  set(kernelgold_FOUND FALSE)
  return()
endif()
cmake_policy(VERSION 3.20)
include(CMakeFindDependencyMacro)
enable_language(CXX)
get_filename_component(kernelgold_PREFIX ${CMAKE_CURRENT_LIST_DIR}/../../.. ABSOLUTE)

# Adds kernelgold::NAME, built from the installed sources that match the globs in ARGN.
function(_kernelgold_add_library name)
  list(TRANSFORM ARGN PREPEND ${kernelgold_PREFIX}/share/kernelgold/src/)
  file(GLOB sources ${ARGN})
  add_library(kernelgold_${name} STATIC EXCLUDE_FROM_ALL ${sources})
  add_library(kernelgold::${name} ALIAS kernelgold_${name})
  # The caller's warning options should not apply to kernelgold's sources.
  target_compile_options(kernelgold_${name} PRIVATE -w)
  set_target_properties(kernelgold_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON
                                                      CXX_VISIBILITY_PRESET hidden UNITY_BUILD ON)
endfunction()

if(NOT TARGET kernelgold::cli)
  add_executable(kernelgold::cli IMPORTED)
  set_target_properties(kernelgold::cli PROPERTIES IMPORTED_LOCATION
                                                   ${kernelgold_PREFIX}/bin/kernelgold)
endif()

if(NOT TARGET kernelgold::engine)
  _kernelgold_add_library(engine kernelgold/*.cpp kernelgold/operators/*.cpp)
  target_compile_features(kernelgold_engine PUBLIC cxx_std_20)
  target_include_directories(kernelgold_engine SYSTEM PUBLIC ${kernelgold_PREFIX}/include)
  target_link_libraries(kernelgold_engine PUBLIC ${CMAKE_DL_LIBS})

  _kernelgold_add_library(device device/device*.cpp device/guarded_buffer.cpp device/tuner.cpp)
  target_include_directories(kernelgold_device SYSTEM
                             PUBLIC ${kernelgold_PREFIX}/share/kernelgold/src)
  target_link_libraries(kernelgold_device PUBLIC kernelgold::engine)
endif()

foreach(kernelgold_component IN LISTS kernelgold_FIND_COMPONENTS)
  if(TARGET kernelgold::${kernelgold_component}_device)
    # An earlier find_package call created the target.
  elseif(kernelgold_component STREQUAL "cuda")
    find_dependency(CUDAToolkit 12)
    enable_language(CUDA)
    _kernelgold_add_library(cuda_device device/cuda_device.cpp device/*.cu)
    target_link_libraries(kernelgold_cuda_device PUBLIC kernelgold::device CUDA::cudart_static)
  elseif(kernelgold_component STREQUAL "opencl")
    find_dependency(OpenCL)
    _kernelgold_add_library(opencl_device device/opencl_device.cpp)
    target_link_libraries(kernelgold_opencl_device PUBLIC kernelgold::device OpenCL::OpenCL)
  else()
    set(kernelgold_NOT_FOUND_MESSAGE
        "Unknown component '${kernelgold_component}': expected cuda or opencl.")
    set(kernelgold_FOUND FALSE)
    return()
  endif()
endforeach()

include(${CMAKE_CURRENT_LIST_DIR}/KernelgoldPlugin.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/gtest/KernelgoldTests.cmake)
