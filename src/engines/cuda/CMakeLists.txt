set(host_sources
    backend.cpp
    native/global_pool_plan.cpp
    native/row_split_plan.cpp
    native/stencil_plan.cpp
    native/wgmma_operands.cpp
    native/wgmma_plan.cpp
    native/wgmma_tiling.cpp)
set(kernel_sources kernels.cu native/global_pool.cu native/row_split.cu native/stencil.cu)

# What the engine and its emulation share.
add_library(cuda_plans OBJECT EXCLUDE_FROM_ALL ${host_sources})
target_link_libraries(cuda_plans PUBLIC kernelgold_gpu)

if(BUILD_TESTING)
  add_subdirectory(emulation)
endif()

if(NOT TARGET kernelgold::cuda_device)
  kernelgold_skip_engine(cuda "no CUDA Toolkit 12 or later was found")
  return()
endif()

# wgmma exists on this architecture alone.
add_library(cuda_hopper_kernels OBJECT native/wgmma_conv.cu)
set_target_properties(cuda_hopper_kernels PROPERTIES CUDA_ARCHITECTURES 90a-real UNITY_BUILD OFF)
target_link_libraries(cuda_hopper_kernels PRIVATE kernelgold::engine)

kernelgold_add_engine(cuda cuda.cpp ${kernel_sources})
target_link_libraries(engine_cuda PRIVATE cuda_plans cuda_hopper_kernels kernelgold::cuda_device)

set(report_directory ${CMAKE_CURRENT_BINARY_DIR}/ptxas-reports)
foreach(target engine_cuda cuda_hopper_kernels)
  target_include_directories(${target} PRIVATE ptx)
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>)
  if(BUILD_TESTING)
    # The build's own reports are kept, since compiling again for the test would double the cost.
    set(launcher ${CMAKE_CURRENT_SOURCE_DIR}/tests/keep_report ${report_directory}
                 ${CMAKE_CUDA_COMPILER_LAUNCHER})
    set_target_properties(${target} PROPERTIES CUDA_COMPILER_LAUNCHER "${launcher}")
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--resource-usage>)
  endif()
endforeach()

if(BUILD_TESTING)
  add_test(NAME cuda_no_spills COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tests/no_spills
                                       ${report_directory})
endif()
