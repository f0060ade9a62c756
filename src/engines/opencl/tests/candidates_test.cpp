// The harness verifies the plan that an engine selects on this machine. These tests run the plans
// that only a large GPU or a huge tensor would select: every tiling, split-K, tensor cores, and
// batches of several launches. Each must match the direct kernel, which the harness verifies.
#include <gtest/gtest.h>

#include <fstream>

#include "engines/opencl/opencl_backend.hpp"
#include "gpu/narrow.hpp"
#include "gpu/tests/sample.hpp"

namespace kernelgold::gpu {
namespace {

Backend& get_backend() {
  static auto* const instance =
      new opencl::OpenClBackend(0, concat(std::ifstream(WARP_TILES).rdbuf()));
  return *instance;
}

Target get_large_gpu_target() {
  Target target = get_backend().get_target();
  target.units = 132;
  return target;
}

class Plans : public testing::TestWithParam<Layout> {
 protected:
  static Sample make_conv_sample(DType type, const Shape& x, const Shape& weights, const Shape& y,
                                 Attributes attributes) {
    Sample sample(get_backend(), "conv", type, GetParam(), std::move(attributes));
    sample.add_conv_tensors(x, weights, y);
    return sample;
  }

  // Several tiles along both GEMM axes, with partial tiles, and without wide loads or stores.
  static Sample make_unaligned_sample(DType type) {
    return make_conv_sample(type, {2, 6, 3, 9, 11}, {134, 3, 2, 3, 2}, {2, 134, 3, 5, 9},
                            {{"groups", Integers{2}},
                             {"strides", Integers{1, 2, 1}},
                             {"dilations", Integers{1, 1, 3}},
                             {"pads_begin", Integers{1, 2, 0}},
                             {"pads_end", Integers{0, 1, 1}},
                             {"activation", "relu"}});
  }

  static Sample make_wide_sample(DType type) {
    return make_conv_sample(type, {1, 8, 12, 13}, {72, 8, 3, 3}, {1, 72, 12, 12},
                            {{"pads_begin", Integers{1, 0}}, {"pads_end", Integers{1, 1}}});
  }

  static Target get_limited_target(int64_t elements) {
    Target target = get_backend().get_target();
    target.index_limit = elements;
    return target;
  }
};

TEST_P(Plans, EveryTilingMatches) {
  for (const auto make_sample : {make_unaligned_sample, make_wide_sample}) {
    const auto algorithms =
        make_sample(DType::f32).expect_to_match_direct("gemm", get_large_gpu_target());
    for (const Kernel& kernel : all_kernels) {
      if (kernel.source != Source::conv_gemm) continue;
      EXPECT_TRUE(any_contains(algorithms,
                               concat("gemm_", kernel.first_option, "x", kernel.second_option)));
    }
  }
}

TEST_P(Plans, SlicedSumsMatch) {
  Sample sample = make_conv_sample(DType::f32, {2, 101, 4, 4}, {10, 101, 2, 2}, {2, 10, 3, 3},
                                   {{"activation", "clamp"}, {"clamp", Reals{-30, 40}}});
  EXPECT_TRUE(
      any_contains(sample.expect_to_match_direct("gemm", get_large_gpu_target()), "slices"));
}

TEST_P(Plans, TheTensorCoreKernelMatches) {
  for (const auto make_sample : {make_unaligned_sample, make_wide_sample}) {
    EXPECT_EQ(make_sample(DType::f16)
                  .expect_to_match_direct("tensor_core", get_large_gpu_target())
                  .size(),
              1);
  }
}

TEST_P(Plans, BothWinogradSizesMatchForEveryWindow) {
  for (const auto& [height, width] : {std::pair{5, 5}, {1, 3}, {3, 1}, {1, 5}, {5, 1}}) {
    Sample sample = make_conv_sample(DType::f32, {2, 4, 9, 10}, {6, 2, height, width},
                                     {2, 6, 11 - height, 13 - width},
                                     {{"groups", Integers{2}}, {"pads_begin", Integers{1, 2}}});
    const auto algorithms = sample.expect_to_match_direct("winograd", get_large_gpu_target());
    for (const int size : {6, 8}) {
      EXPECT_TRUE(any_contains(algorithms, concat("winograd_", height > 1 ? size - height + 1 : 1,
                                                  "x", width > 1 ? size - width + 1 : 1)));
    }
  }
}

TEST_P(Plans, APartitionedBatchOfConvolutionsMatches) {
  Sample sample = make_conv_sample(DType::f32, {5, 4, 6, 400}, {4, 4, 3, 3}, {5, 4, 4, 398}, {});
  const auto algorithms = sample.expect_to_match_direct("", get_limited_target(40000));
  EXPECT_TRUE(any_contains(algorithms, "winograd"));
}

TEST_P(Plans, APartitionedBatchOfPoolingMatches) {
  Sample sample(get_backend(), "pool", DType::f32, GetParam(),
                {{"kind", "average"}, {"window", Integers{3, 2}}});
  sample.add_input({5, 4, 7, 6});
  sample.add_output({5, 4, 5, 5});
  EXPECT_EQ(sample.expect_to_match_direct("", get_limited_target(400)).size(), 3);
  EXPECT_THROW(list_candidates(sample.problem, get_backend(), get_limited_target(40)), Unsupported);
}

TEST_P(Plans, APartitionedSplitMatches) {
  for (const Integers& sizes : {Integers{3, 0, 4, 1}, Integers{4, 4}}) {
    Sample sample(get_backend(), "split", DType::f32, GetParam(),
                  {{"axis", Integers{2}}, {"sizes", sizes}});
    sample.add_input({5, 3, 8, 3});
    for (const int64_t size : sizes) sample.add_output({5, 3, size, 3});
    // Several rows in a launch, and then several launches for one part of a row.
    for (const int64_t limit : {150, 2})
      sample.expect_to_match_direct("", get_limited_target(limit));
  }
}

INSTANTIATE_TEST_SUITE_P(Gpu, Plans, testing::Values(Layout::channels_first, Layout::channels_last),
                         [](const auto& info) { return info.index == 0 ? "nchw" : "nhwc"; });

TEST(Divisor, IsExactBelowTwoToThe31) {
  constexpr uint32_t max_numerator = 0x7fffffff;
  for (const uint32_t value :
       {1U, 2U, 3U, 7U, 641U, 65535U, 65537U, (1U << 30) + 1, max_numerator}) {
    const Divisor fast_divisor = make_divisor(value);
    const uint32_t last_multiple = max_numerator / value * value;
    for (const uint32_t numerator :
         {0U, value - 1, value, last_multiple - 1, last_multiple, max_numerator}) {
      const auto high = static_cast<uint32_t>(uint64_t{numerator} * fast_divisor.multiplier >> 32);
      EXPECT_EQ((high + numerator) >> fast_divisor.shift, numerator / value)
          << numerator << " / " << value;
    }
  }
}

}  // namespace
}  // namespace kernelgold::gpu
