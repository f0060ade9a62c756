#include "engines/cpu/kernels/kernels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engines/cpu/kernels/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

namespace kernelgold::cpu::HWY_NAMESPACE {

// Each source file in this directory defines one of these.
void register_fast_inner_product_kernels(KernelTable& kernels);
void register_depthwise_kernels(KernelTable& kernels);
void register_gemm_kernels(KernelTable& kernels);
void register_pool_kernels(KernelTable& kernels);
void register_small_window_kernels(KernelTable& kernels);
void register_reorder_kernels(KernelTable& kernels);
void register_transform_kernels(KernelTable& kernels);

KernelTable make_kernel_table(const char* name) {
  KernelTable kernels{.name = name};
  for (const auto register_kernels :
       {register_fast_inner_product_kernels, register_depthwise_kernels, register_gemm_kernels,
        register_pool_kernels, register_small_window_kernels, register_reorder_kernels,
        register_transform_kernels}) {
    register_kernels(kernels);
  }
  return kernels;
}

}  // namespace kernelgold::cpu::HWY_NAMESPACE

#if HWY_ONCE
namespace kernelgold::cpu {

const std::vector<KernelTable>& get_available_kernels() {
  static const std::vector<KernelTable> available = [] {
    std::vector<KernelTable> tables;
    // __builtin_cpu_supports avoids loading libhwy, whose initialization calibrates a timer for 3
    // ms.
#if HWY_TARGETS & HWY_AVX3
    if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq")) {
      tables.push_back(N_AVX3::make_kernel_table("avx512"));
    }
#endif
#if HWY_TARGETS & HWY_AVX2
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
        __builtin_cpu_supports("bmi2")) {
      tables.push_back(N_AVX2::make_kernel_table("avx2"));
    }
#endif
#if HWY_TARGETS & HWY_NEON
    if ((hwy::SupportedTargets() & HWY_NEON) != 0) {
      tables.push_back(N_NEON::make_kernel_table("neon"));
    }
#endif
#if HWY_STATIC_TARGET & (HWY_SCALAR | HWY_EMU128)
    tables.push_back(HWY_STATIC_DISPATCH(make_kernel_table)("portable"));
#endif
    return tables;
  }();
  return available;
}

}  // namespace kernelgold::cpu
#endif
