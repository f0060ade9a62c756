add_library(
  cpu_plans OBJECT
  conv/conv.cpp
  conv/cost.cpp
  conv/depthwise.cpp
  conv/direct.cpp
  conv/operands.cpp
  conv/planar.cpp
  conv/tiling.cpp
  conv/windows.cpp
  conv/winograd.cpp
  conv/winograd_weights.cpp
  kernels/depthwise.cpp
  kernels/fast_inner_product.cpp
  kernels/gemm.cpp
  kernels/kernels.cpp
  kernels/pool.cpp
  kernels/reorder.cpp
  kernels/small_windows.cpp
  kernels/transform.cpp
  machine.cpp
  pool.cpp
  split.cpp)
target_link_libraries(cpu_plans PUBLIC kernelgold::engine hwy::hwy OpenMP::OpenMP_CXX)
# Every kernel is compiled once per instruction set, so only AVX-512, AVX2, NEON and the portable
# target are enabled. Scalable vectors (SVE, RVV) cannot be elements of the kernels' arrays.
set(enabled_targets HWY_AVX3|HWY_AVX2|HWY_NEON|HWY_EMU128|HWY_SCALAR)
target_compile_definitions(cpu_plans PRIVATE "HWY_DISABLED_TARGETS=(~(${enabled_targets}))")
if(KERNELGOLD_NATIVE)
  # Highway compiles nothing below its baseline, which becomes this machine's best target. The
  # kernels do not get -march=native, so their machine code is the same as in a package.
  try_run(
    exit_status compiled SOURCE_FROM_CONTENT native_target.cpp
    "#define HWY_DISABLED_TARGETS (~(${enabled_targets}))
     #include <hwy/detect_targets.h>
     int main() { __builtin_printf(\"%lld\", HWY_STATIC_TARGET); }"
    NO_CACHE COMPILE_DEFINITIONS -march=native LINK_LIBRARIES hwy::hwy
    RUN_OUTPUT_STDOUT_VARIABLE native_target)
  target_compile_definitions(cpu_plans PRIVATE HWY_BASELINE_TARGETS=${native_target}LL)
endif()
# The kernels are unrolled and vectorized explicitly. -O3 only adds compile time and register
# spills.
set(kernel_options $<$<CONFIG:Release>:-O2> -fno-tree-vectorize)
# With sanitizers, these checks instrument every array of vectors and every unrolled iteration, and
# multiply the compile time by ten. Out-of-bounds accesses are still detected.
list(APPEND kernel_options -fno-sanitize-address-use-after-scope
     -fno-sanitize=null,alignment,pointer-overflow,object-size)
file(GLOB kernel_sources kernels/*.cpp)
set_source_files_properties(${kernel_sources} PROPERTIES COMPILE_OPTIONS "${kernel_options}")

kernelgold_add_engine(cpu engine.cpp)
target_link_libraries(engine_cpu PRIVATE cpu_plans)

if(BUILD_TESTING)
  add_executable(cpu_tests tests/plans_test.cpp)
  target_link_libraries(cpu_tests PRIVATE cpu_plans GTest::gtest_main)
  gtest_discover_tests(cpu_tests)
endif()
