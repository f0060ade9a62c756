// The harness verifies the plan that each variant picks for the bundled cases. These tests run
// every compiled native kernel in the emulator, on shapes with several blocks and with tails.
#include "engines/cuda/emulation/emulated_backend.hpp"
#include "gpu/tests/sample.hpp"

namespace kernelgold::cuda {
namespace {

using gpu::Sample;

class NativeKernels : public testing::TestWithParam<std::tuple<DType, Layout>> {
 protected:
  Sample make_sample(std::string op, Attributes attributes) {
    const auto [type, layout] = GetParam();
    return {backend_, std::move(op), type, layout, std::move(attributes)};
  }

  std::set<std::string> run_variant(Sample& sample, std::string_view variant) {
    const std::set<std::string> algorithms =
        sample.expect_to_match_direct(variant, backend_.get_target());
    EXPECT_FALSE(algorithms.empty()) << variant;
    return algorithms;
  }

 private:
  emulation::EmulatedBackend backend_;
};

TEST_P(NativeKernels, EveryWgmmaTileMatches) {
  const bool is_f32 = std::get<DType>(GetParam()) == DType::f32;
  // Channels last, 8 channels give vector loads and 136 filters vector stores.
  for (const auto& [channels, filters] : {std::pair{8, 136}, {3, 131}}) {
    for (const char* precision : {"f32", "tf32"}) {
      if (!is_f32 && precision == std::string_view("tf32")) continue;
      Sample sample =
          make_sample("conv", {{"pads_begin", Integers{0, 1}}, {"precision", precision}});
      sample.add_conv_tensors({2, channels, 11, 7}, {filters, channels, 1, 2}, {2, filters, 11, 7});
      const std::set<std::string> algorithms = run_variant(sample, "wgmma");
      EXPECT_TRUE(algorithms.contains("wgmma_64x64"));
      EXPECT_TRUE(algorithms.contains(is_f32 ? "wgmma_128x128" : "wgmma_128x256"));
    }
  }
}

TEST_P(NativeKernels, EverySplitOfALongSumMatches) {
  Sample sample = make_sample("conv", {{"groups", Integers{2}}, {"activation", "relu"}});
  sample.add_conv_tensors({1, 176, 4, 5}, {10, 88, 3, 2}, {1, 10, 2, 4});
  EXPECT_TRUE(gpu::any_contains(run_variant(sample, "wgmma"), "split_8"));
}

TEST_P(NativeKernels, EveryStencilMatches) {
  for (const auto& [window, stride] : {std::pair{2, 2}, {3, 1}, {3, 2}}) {
    // Rows of 16 are aligned.
    for (const int64_t width : {16, 13}) {
      const int64_t pad = (window - 1) / 2;
      const Shape x{2, 12, 19, width};
      const Shape y{2, 12, (19 + 2 * pad - window) / stride + 1,
                    (width + 2 * pad - window) / stride + 1};
      Attributes attributes{{"strides", Integers{stride, stride}},
                            {"pads_begin", Integers{pad, pad}},
                            {"pads_end", Integers{pad, pad}}};
      for (const char* kind : {"max", "average"}) {
        Sample pool = make_sample("pool", attributes);
        pool.problem.attributes.insert({{"kind", kind}, {"window", Integers{window, window}}});
        pool.add_input(x);
        pool.add_output(y);
        run_variant(pool, "stencil");
      }
      if (window == 2) continue;
      attributes["groups"] = Integers{12};
      Sample conv = make_sample("conv", attributes);
      conv.add_conv_tensors(x, {12, 1, 3, 3}, y);
      run_variant(conv, "stencil");
    }
  }
}

TEST_P(NativeKernels, GlobalPoolingOfManyPlanesMatches) {
  for (const char* kind : {"max", "average"}) {
    Sample sample = make_sample("pool", {{"kind", kind}, {"window", Integers{9, 7}}});
    sample.add_input({17, 132, 9, 7});
    sample.add_output({17, 132, 1, 1});
    run_variant(sample, "global_pool");
  }
}

TEST_P(NativeKernels, ARowSplitOfSeveralBlocksMatches) {
  const Integers sizes{3, 0, 14, 6};
  const bool channels_last = std::get<Layout>(GetParam()) == Layout::channels_last;
  const auto make_shape = [&](int64_t size) {
    return channels_last ? Shape{3, size, 267} : Shape{3, 267, size};
  };
  Sample sample =
      make_sample("split", {{"axis", Integers{channels_last ? 1 : 2}}, {"sizes", sizes}});
  sample.add_input(make_shape(23));
  for (const int64_t size : sizes) sample.add_output(make_shape(size));
  run_variant(sample, "row_split");
}

INSTANTIATE_TEST_SUITE_P(Emulated, NativeKernels,
                         testing::Combine(testing::Values(DType::f32, DType::f16, DType::bf16),
                                          testing::Values(Layout::channels_first,
                                                          Layout::channels_last)));

}  // namespace
}  // namespace kernelgold::cuda
