// The harness checks the plans that are chosen for the host. These tests cover the plans of other
// machines: with tiny caches and an odd thread count, small problems take every blocked and
// non-temporal path.
#include "engines/cpu/plans.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <numeric>
#include <random>

namespace kernelgold::cpu {
namespace {

Machine make_small_cache_machine(const KernelTable& kernels) {
  Machine machine(kernels, 3);
  machine.l1_bytes = 4 << 10;
  machine.l2_bytes = 32 << 10;
  machine.l3_bytes = 16 << 10;
  return machine;
}

// The cache sizes are fixed, so that the cost model's choices do not depend on the host's.
Machine make_large_cache_machine() {
  Machine machine(get_available_kernels().front(), 1);
  machine.l1_bytes = 48 << 10;
  machine.l2_bytes = 1 << 20;
  machine.l3_bytes = 32 << 20;
  return machine;
}

// Returns small integers, whose direct sums are exact in any order.
PackedBuffer make_random_data(const Tensor& tensor) {
  PackedBuffer buffer(tensor.bytes());
  std::minstd_rand rng(tensor.elements());
  for (int64_t index = 0; index < tensor.elements(); ++index) {
    store(tensor.dtype, buffer.data(), index, static_cast<double>(rng() % 7) - 3);
  }
  return buffer;
}

// Returns the values of all outputs, concatenated.
std::vector<double> run_plan(Plan& plan, const Problem& problem, const PackedBuffer& x,
                             bool aligned = false) {
  const PackedBuffer workspace(plan.declaration.workspace_bytes + 1);
  std::memset(workspace.data(), 0xff, plan.declaration.workspace_bytes);
  std::vector<PackedBuffer> outputs;
  Buffers buffers{{x.data()}, {}, workspace.data()};
  for (const Tensor& output : problem.outputs) {
    // An offset of one element tests the alignment handling of the non-temporal stores.
    const size_t misalignment = aligned ? 0 : size_of(output.dtype);
    buffers.outputs.push_back(outputs.emplace_back(output.bytes() + misalignment).data() +
                              misalignment);
  }
  plan.bind(buffers);
  plan.run();
  std::vector<double> values;
  for (size_t part = 0; part < outputs.size(); ++part) {
    for (int64_t index = 0; index < problem.outputs[part].elements(); ++index) {
      values.push_back(load(problem.outputs[part].dtype, buffers.outputs[part], index));
    }
  }
  return values;
}

std::vector<double> run_plan(Plan& plan, const Problem& problem, bool aligned = false) {
  return run_plan(plan, problem, make_random_data(problem.inputs[0]), aligned);
}

// Outputs start as zeros, so two plans that wrote nothing would otherwise compare equal.
bool has_nonzero_value(const std::vector<double>& values) {
  return std::ranges::any_of(values, [](double value) { return value != 0; });
}

// A convolution with SAME padding.
struct Layer {
  Layer(DType type, Layout layout, const Shape& x, const Shape& weights_shape, int64_t stride = 1)
      : weights{
            .dtype = is_float(type) ? type : DType::s8, .shape = weights_shape, .constant = true},
        values(make_random_data(weights)) {
    weights.data = values.data();
    Shape y{x[0], weights_shape[0]};
    for (size_t axis = 2; axis < x.size(); ++axis) y.push_back(ceil_div(x[axis], stride));
    problem = {"conv",
               {{"x", type, x, layout, 1}, weights},
               {{"y", is_float(type) ? type : DType::s32, y, layout, 1}},
               {{"auto_pad", "same_upper"},
                {"strides", Integers(x.size() - 2, stride)},
                {"groups", Integers{x[1] / weights_shape[1]}}}};
  }

  std::unique_ptr<Plan> make_plan(const Machine& machine,
                                  const AlgorithmConstraint& constraint) const {
    return make_conv_plan(machine, Conv(problem), constraint);
  }

  Tensor weights;
  PackedBuffer values;
  Problem problem;
};

void expect_matches_direct(const Layer& layer, const AlgorithmConstraint& constraint,
                           bool aligned = false) {
  const std::vector<double> expected =
      run_plan(*layer.make_plan(make_large_cache_machine(), {Algorithm::direct}), layer.problem);
  ASSERT_TRUE(has_nonzero_value(expected));
  for (const KernelTable& kernels : get_available_kernels()) {
    if (uses_fast_inner_product(constraint.algorithm) &&
        kernels.fast_inner_product_gemm == nullptr) {
      continue;
    }
    const std::unique_ptr<Plan> plan =
        layer.make_plan(make_small_cache_machine(kernels), constraint);
    const std::vector<double> actual = run_plan(*plan, layer.problem, aligned);
    // An indexing error changes a sum by at least 1. The harness checks Winograd's accuracy.
    const double tolerance =
        plan->declaration.algorithm_class == AlgorithmClass::winograd ? 0.25 : 0;
    ASSERT_TRUE(std::ranges::equal(
        actual, expected,
        [&](double first, double second) { return std::abs(first - second) <= tolerance; }))
        << plan->declaration.algorithm << " on " << kernels.name << " for x of "
        << to_string(layer.problem.inputs[0].shape);
  }
}

class EachLayout : public testing::TestWithParam<Layout> {};
INSTANTIATE_TEST_SUITE_P(Cpu, EachLayout,
                         testing::Values(Layout::channels_first, Layout::channels_last));

TEST_P(EachLayout, DirectAccumulatesAcrossDepthPasses) {
  for (const DType type : {DType::f32, DType::bf16, DType::s8}) {
    expect_matches_direct({type, GetParam(), {2, 67, 9, 11}, {70, 67, 3, 3}}, {Algorithm::direct});
    expect_matches_direct({type, GetParam(), {1, 600, 5, 7}, {130, 600, 1, 1}},
                          {Algorithm::direct});
    expect_matches_direct({type, GetParam(), {1, 602, 9, 9}, {3, 602, 1, 2}}, {Algorithm::direct});
    expect_matches_direct({type, GetParam(), {1, 4, 2, 3, 4000}, {6, 2, 2, 2, 3}, 2},
                          {Algorithm::direct});
  }
}

TEST_P(EachLayout, WinogradSupportsEveryTileSize) {
  for (int size = 4; size <= winograd::max_tile_size; ++size) {
    const AlgorithmConstraint constraint{Algorithm::winograd, size};
    expect_matches_direct({DType::f32, GetParam(), {2, 70, 13, 17}, {20, 70, 3, 3}}, constraint);
    expect_matches_direct({DType::f32, GetParam(), {1, 4, 45, 50}, {140, 2, 5, 5}, 2}, constraint);
    expect_matches_direct({DType::f32, GetParam(), {1, 10, 3, 200}, {4, 10, 1, 3}}, constraint);
    expect_matches_direct({DType::f32, GetParam(), {1, 9, 4, 21, 30}, {20, 9, 2, 3, 1}},
                          constraint);
  }
}

TEST_P(EachLayout, WinogradSplitsLongWindowsIntoSubfilters) {
  for (const int64_t taps : {8, 9, 13, 19}) {
    expect_matches_direct({DType::f32, GetParam(), {2, 18, 70}, {20, 18, taps}},
                          {Algorithm::winograd});
    expect_matches_direct({DType::f32, GetParam(), {1, 3, 23, 21}, {5, 3, taps, taps}},
                          {Algorithm::winograd});
  }
}

TEST_P(EachLayout, WinogradInterleavesADilatedHeight) {
  for (const int64_t dilation : {2, 5, 40}) {
    Layer layer(DType::f32, GetParam(), {2, 18, 31, 9}, {20, 18, 3, 3});
    layer.problem.attributes["dilations"] = Integers{dilation, dilation};
    expect_matches_direct(layer, {Algorithm::winograd});
    expect_matches_direct(layer, {Algorithm::fused_winograd});
  }
}

TEST_P(EachLayout, WinogradSupportsAlignedAndUnalignedLargeOutputs) {
  for (const bool aligned : {false, true}) {
    expect_matches_direct({DType::f32, GetParam(), {2, 20, 21, 23}, {80, 20, 3, 3}},
                          {Algorithm::winograd}, aligned);
  }
}

TEST_P(EachLayout, FusedWinogradSupportsSmallChannelCounts) {
  for (const int64_t channels : {1, 2, 3, 18}) {
    for (const Shape& window : {Shape{1, 5}, Shape{5, 1}, Shape{3, 3}}) {
      for (const int64_t filters : {7, 70}) {
        expect_matches_direct({DType::f32,
                               GetParam(),
                               {2, channels, 19, 45},
                               {filters, channels, window[0], window[1]}},
                              {Algorithm::fused_winograd});
      }
    }
  }
}

class CpuFastInnerProduct : public testing::Test {
  void SetUp() override {
    if (get_available_kernels().front().fast_inner_product_gemm == nullptr) {
      GTEST_SKIP() << "needs AVX-512";
    }
  }
};

TEST_F(CpuFastInnerProduct, SupportsEveryDepthRemainder) {
  for (const Layout layout : {Layout::channels_first, Layout::channels_last}) {
    for (const int64_t channels : {64, 65, 66, 67}) {
      const Layer layer(DType::f32, layout, {2, channels, 9, 11}, {channels + 30, channels, 3, 3});
      expect_matches_direct(layer, {Algorithm::fast_inner_product});
      expect_matches_direct(layer, {Algorithm::winograd_fast_inner_product});
    }
  }
}

// The inputs that need normalization: same-signed pixels whose magnitudes span 2^200, and filters
// whose magnitudes span 2^40.
TEST_F(CpuFastInnerProduct, IsAsAccurateAsADirectSumAtEveryScale) {
  constexpr int64_t pixels = 210;
  constexpr int64_t channels = 1000;
  constexpr int64_t filters = 41;
  const Layer layer(DType::f32, Layout::channels_last, {1, channels, pixels},
                    {filters, channels, 1});
  const PackedBuffer input(layer.problem.inputs[0].bytes());
  float* const x = input.data<float>();
  float* const weights = layer.values.data<float>();
  std::minstd_rand rng(1);
  std::uniform_real_distribution<float> uniform(-1, 1);
  for (int index = 0; index < pixels * channels; ++index) {
    const int pixel = index / int{channels};
    x[index] = pixel % 21 == 0 ? 0 : std::ldexp(std::abs(uniform(rng)), pixel - 110);
  }
  for (int index = 0; index < filters * channels; ++index) {
    weights[index] = std::ldexp(uniform(rng), index / int{channels} - 20);
  }

  const std::vector<double> y =
      run_plan(*layer.make_plan(make_large_cache_machine(), {Algorithm::fast_inner_product}),
               layer.problem, input);
  const auto compute_dot = [](const float* first, const float* second) {
    return std::inner_product(first, first + channels, second, 0.0, std::plus(),
                              std::multiplies<double>());
  };
  for (int64_t index = 0; index < pixels * filters; ++index) {
    const float* window = x + index / filters * channels;
    const float* filter = weights + index % filters * channels;
    const double exact = compute_dot(window, filter);
    // The error unit of docs/verdict.md. The tolerance is a quarter of the limit for a direct sum.
    const double error_unit =
        0x1p-24 * (std::sqrt(compute_dot(window, window) * compute_dot(filter, filter)) +
                   std::sqrt(channels) * std::abs(exact));
    ASSERT_NEAR(y[index], exact, 4 * error_unit)
        << "pixel " << index / filters << ", filter " << index % filters;
  }
}

TEST_P(EachLayout, DepthwiseProcessesBlocksOfRowsAndChannels) {
  for (const DType type : {DType::f32, DType::f16, DType::u8}) {
    expect_matches_direct({type, GetParam(), {2, 70, 23, 19}, {70, 1, 5, 5}, 2},
                          {Algorithm::depthwise});
    expect_matches_direct({type, GetParam(), {1, 200, 90}, {200, 1, 3}}, {Algorithm::depthwise});
  }
}

TEST_P(EachLayout, SplitUsesNontemporalStoresForLargeTensors) {
  for (const DType type : {DType::f32, DType::u8}) {
    for (const Shape& x : {Shape{3, 200, 7, 41}, Shape{1, 200, 1, 3000}}) {
      Problem problem{"split",
                      {{"x", type, x, GetParam(), 1}},
                      {},
                      {{"axis", Integers{1}}, {"sizes", Integers{3, 0, 69, 128}}}};
      for (const int64_t size : {3, 0, 69, 128}) {
        problem.outputs.push_back({"y", type, {x[0], size, x[2], x[3]}, GetParam(), 1});
      }
      const std::vector<double> expected =
          run_plan(*make_split_plan(make_large_cache_machine(), Split(problem)), problem);
      ASSERT_TRUE(has_nonzero_value(expected));
      for (const KernelTable& kernels : get_available_kernels()) {
        const std::unique_ptr<Plan> plan =
            make_split_plan(make_small_cache_machine(kernels), Split(problem));
        EXPECT_EQ(plan->declaration.algorithm, "streaming copy");
        EXPECT_TRUE(run_plan(*plan, problem) == expected) << kernels.name;
      }
    }
  }
}

TEST(CpuCostModel, ChoosesAlgorithmByShape) {
  const auto get_chosen_algorithm = [](Layout layout, const Shape& x, const Shape& weights) {
    return Layer(DType::f32, layout, x, weights)
        .make_plan(make_large_cache_machine(), {})
        ->declaration.algorithm;
  };
  EXPECT_TRUE(get_chosen_algorithm(Layout::channels_last, {1, 64, 40, 40}, {64, 64, 3, 3})
                  .starts_with("Winograd"));
  EXPECT_EQ(get_chosen_algorithm(Layout::channels_last, {1, 32, 40, 40}, {32, 32, 1, 1}),
            "direct, f32 products");
  EXPECT_EQ(get_chosen_algorithm(Layout::channels_last, {1, 64, 40, 40}, {64, 1, 3, 3}),
            "depthwise");
  EXPECT_EQ(get_chosen_algorithm(Layout::channels_first, {1, 64, 40, 40}, {2, 64, 1, 1}),
            "direct, pixels in lanes");
}

}  // namespace
}  // namespace kernelgold::cpu
