// Every specialisation of the kernels. nvcc compiles this list, and OpenCL builds from it on
// demand. Shapes are never compiled in.
#pragma once

#include <array>

namespace kernelgold::gpu {

#include "gpu/kernels/arguments.h"

static_assert(sizeof(long) == 8, "the kernels' arguments assume OpenCL's long");

// The files of kernels/ that have a run().
enum class Source {
  split,
  pool_window,
  pool_strip,
  conv_strip,
  conv_gemm,
  conv_slices,
  conv_tensor_core,
  winograd,
};

struct Kernel {
  Source source = Source::split;
  int type = F32;
  int first_option = 0;  // Each source names its options.
  int second_option = 0;

  bool operator==(const Kernel&) const = default;
};

template <class Visitor>
constexpr void for_each_kernel(Visitor visit) {
  // Units of 1, 2, 4, 8 and 16 bytes.
  for (const int type : {BYTE, F16, F32}) visit({Source::split, type, 1});
  for (const int type : {F16, F32}) visit({Source::split, type, 4});
  for (const int type : {F32, F16, BF16, BYTE}) {
    visit({Source::pool_window, type, 1, 0});
    visit({Source::pool_window, type, 4, 0});
    visit({Source::pool_window, type, 1, 1});
    visit({Source::pool_strip, type});
    visit({Source::conv_strip, type, 0});
    visit({Source::conv_strip, type, 1});
    visit({Source::conv_gemm, type, 64, 64});
  }
  visit({Source::conv_gemm, F32, 128, 128});
  visit({Source::conv_gemm, F32, 128, 64});
  visit({Source::conv_gemm, F32, 256, 32});
  visit({Source::conv_gemm, F32, 256, 16});
  visit({Source::conv_slices, F32});
  for (const int type : {F16, BF16}) visit({Source::conv_tensor_core, type});
  for (const int type : {F32, F16, BF16}) {
    visit({Source::winograd, type, 0});
    visit({Source::winograd, type, 1});
  }
}

inline constexpr int kernel_count = [] {
  int count = 0;
  for_each_kernel([&](Kernel) { ++count; });
  return count;
}();

inline constexpr std::array<Kernel, kernel_count> all_kernels = [] {
  std::array<Kernel, kernel_count> kernels{};
  int count = 0;
  for_each_kernel([&](Kernel kernel) { kernels[count++] = kernel; });
  return kernels;
}();

}  // namespace kernelgold::gpu
