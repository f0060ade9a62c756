# Enables CUDA if a toolkit is found. CMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON builds without it.
find_package(CUDAToolkit 12 QUIET)
if(CUDAToolkit_FOUND AND NOT CUDAToolkit_NVCC_EXECUTABLE)
  set(CUDAToolkit_FOUND FALSE)
endif()
if(NOT CUDAToolkit_FOUND)
  return()
endif()

if(NOT DEFINED CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
endif()
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(use_default_architectures TRUE)
  set(CMAKE_CUDA_ARCHITECTURES 90)
endif()
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_STANDARD_REQUIRED ON)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
enable_language(CUDA)
# nvcc's host compiler may be an older GCC, whose libstdc++ must not be the one that is linked.
list(FILTER CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES EXCLUDE REGEX "/gcc/")

if(use_default_architectures AND NOT KERNELGOLD_NATIVE)
  # Machine code for Ampere and Ada, Hopper, and data-centre Blackwell. For any other newer GPU, the
  # driver compiles Hopper's PTX.
  set(CMAKE_CUDA_ARCHITECTURES 80-real 90)
  if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
    list(APPEND CMAKE_CUDA_ARCHITECTURES 100-real)
  endif()
elseif(use_default_architectures AND CMAKE_CUDA_ARCHITECTURES_NATIVE VERSION_GREATER_EQUAL 80)
  # The kernels need sm_80. Without such a GPU, the architecture stays sm_90.
  set(CMAKE_CUDA_ARCHITECTURES native)
endif()
