# The launcher of the kernels that `cuda` and `opencl` share. Each of them compiles kernels/ itself.
add_library(
  kernelgold_gpu STATIC EXCLUDE_FROM_ALL
  conv_gemm.cpp
  conv_operands.cpp
  conv_strip.cpp
  kernel_engine.cpp
  launch_plan.cpp
  narrow.cpp
  pool.cpp
  product.cpp
  split.cpp
  winograd.cpp)
# It only plans and queues kernels, and takes almost twice as long to compile at -O3.
target_compile_options(kernelgold_gpu PRIVATE $<$<CONFIG:Release>:-O1>)
target_link_libraries(kernelgold_gpu PUBLIC kernelgold::device)
