// Tests of the cuDNN engine's logic that needs no GPU.
#include <gtest/gtest.h>

#include "engines/cudnn/plan_config.hpp"

namespace kernelgold::cudnn {
namespace {

Tensor make_image(const Shape& shape, DType type = DType::f32) {
  return {.name = "x",
          .dtype = type,
          .shape = shape,
          .layout = Layout::channels_last,
          .channel_axis = 1};
}

Layer make_conv(DType type = DType::f32, Attributes attributes = {}) {
  const Tensor weights{.name = "weights", .dtype = type, .shape = {4, 4, 3, 3}, .constant = true};
  return make_layer({"conv",
                     {make_image({1, 4, 8, 8}, type), weights},
                     {make_image({1, 4, 6, 6}, type)},
                     std::move(attributes)});
}

Layer make_pool(int64_t input, int64_t output, Attributes attributes) {
  attributes.insert({{"window", Integers{3}}, {"strides", Integers{2}}, {"kind", "average"}});
  return make_layer(
      {"pool", {make_image({1, 2, input})}, {make_image({1, 2, output})}, attributes});
}

TEST(Precision, Tf32IsOffUnlessTheCaseAllowsIt) {
  EXPECT_FALSE(make_declaration({.tensor_core = true}, make_conv()));
  const Layer tf32_layer = make_conv(DType::f32, {{"precision", "tf32"}});
  EXPECT_EQ(make_declaration({.tensor_core = true}, tf32_layer).value().arithmetic,
            Arithmetic::tf32);
  EXPECT_EQ(make_declaration({}, tf32_layer).value().arithmetic, Arithmetic::f32);
  EXPECT_FALSE(make_declaration({.tensor_core = true, .converts_inputs_down = true}, tf32_layer));
}

TEST(Precision, FullPrecisionMathOnTensorCoresIsF32) {
  Notes notes{.tensor_core = true, .full_precision_math = true};
  EXPECT_EQ(make_declaration(notes, make_conv()).value().arithmetic, Arithmetic::f32);
  notes.converts_inputs_down = true;
  EXPECT_EQ(make_declaration(notes, make_conv()).value().arithmetic, Arithmetic::f32);
  notes.reduced_precision_sums = true;
  EXPECT_FALSE(make_declaration(notes, make_conv()));
}

TEST(Precision, HalfPrecisionAllowsTensorCoresButNotReducedPrecisionSums) {
  EXPECT_EQ(make_declaration({.tensor_core = true}, make_conv(DType::f16)).value().arithmetic,
            Arithmetic::f32);
  const Notes narrow{.reduced_precision_sums = true};
  EXPECT_FALSE(make_declaration(narrow, make_conv(DType::f16)));
  EXPECT_TRUE(make_declaration(narrow, make_conv(DType::f16, {{"precision", "f16"}})));
  EXPECT_FALSE(make_declaration(narrow, make_conv(DType::bf16, {{"precision", "f16"}})));
}

TEST(Precision, WinogradDeclaresTheOutputsOfItsTile) {
  const Declaration declared =
      make_declaration({.winograd = true, .winograd_inputs = 6}, make_conv()).value();
  EXPECT_EQ(declared.algorithm_class, AlgorithmClass::winograd);
  EXPECT_EQ(declared.tile, (std::array{1, 4, 4}));
}

TEST(Layer, EmulatesCeilModeOnlyIfTheDivisorIsUnchanged) {
  const Layer layer = make_pool(8, 4, {{"rounding", "ceil"}});
  EXPECT_EQ(layer.pads_end, (Shape{0, 1}));
  EXPECT_EQ(layer.x.shape, (Shape{1, 2, 1, 8}));
  EXPECT_THROW(make_pool(8, 4, {{"rounding", "ceil"}, {"count_padding", Integers{1}}}),
               Unsupported);
}

TEST(Layer, PadsEvenlyWithChannelsFirst) {
  const auto make_padded_pool = [](const char* end) {
    const Attributes attributes{
        {"kind", "max"}, {"window", Integers{3}}, {"strides", Integers{2}}, {end, Integers{1}}};
    return make_layer({"pool", {{.shape = {1, 2, 8}}}, {{.shape = {1, 2, 4}}}, attributes});
  };
  EXPECT_EQ(make_padded_pool("pads_begin").pads_end, (Shape{0, 1}));
  EXPECT_THROW(make_padded_pool("pads_end"), Unsupported);
}

TEST(Layer, PutsTheChannelsOfWeightsLast) {
  const std::vector<float> source{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
  const Tensor weights{.shape = {2, 2, 3}, .constant = true, .data = source.data()};
  const Layer layer =
      make_layer({"conv", {make_image({1, 2, 5}), weights}, {make_image({1, 2, 3})}});
  const std::vector<std::byte> bytes = arrange_weights(layer);
  const auto* arranged = reinterpret_cast<const float*>(bytes.data());
  EXPECT_EQ(std::vector(arranged, arranged + 12),
            (std::vector<float>{0, 3, 1, 4, 2, 5, 6, 9, 7, 10, 8, 11}));
  EXPECT_EQ(layer.weights.value().strides(), (Shape{6, 1, 6, 2}));
}

// tests/graphs_finalize is meaningful only if finalization can fail without a GPU.
TEST(Graph, TheLibraryRejectsAnInvalidShapeWithoutAGpu) {
  for (Layer layer : {make_conv(), make_pool(9, 4, {})}) {
    EXPECT_NO_THROW(Graph(layer, nullptr));
    layer.y.shape.back() += 2;
    EXPECT_THROW(Graph(layer, nullptr), Unsupported);
  }
}

TEST(Legacy, TakesUnevenPaddingOnlyIfTheWindowsAreTheSame) {
  EXPECT_NO_THROW(LegacyPooling(make_pool(8, 4, {{"pads_begin", Integers{1}}})));
  EXPECT_THROW(LegacyPooling(make_pool(8, 4, {{"pads_end", Integers{1}}})), Unsupported);
}

TEST(Legacy, ClampsOnlyFromZero) {
  const auto make_clamped_conv = [](double low) {
    return make_conv(DType::f32, {{"activation", "clamp"}, {"clamp", Reals{low, 6}}});
  };
  EXPECT_NO_THROW(LegacyEpilogue{make_clamped_conv(0)});
  EXPECT_THROW(LegacyEpilogue{make_clamped_conv(-1)}, Unsupported);
}

TEST(Shortlist, TimesEveryPrecompiledEngineAndAvoidsTheCompilerOtherwise) {
  std::vector<PlanConfig> configs(20);
  for (size_t index = 0; index < configs.size(); ++index) configs[index].configuration = index;
  for (size_t index = 0; index < 5; ++index) configs[index].notes.compiles_at_run_time = true;
  configs[19].declaration.algorithm_class = AlgorithmClass::winograd;

  std::vector<PlanConfig> timed = configs;
  ASSERT_EQ(shortlist_configs(timed, true), 18);
  EXPECT_EQ(timed[0].configuration, 0);
  EXPECT_EQ(timed[17].configuration, 19);
  EXPECT_EQ(shortlist_configs(configs, false), 1);
  EXPECT_EQ(configs[0].configuration, 5);
}

}  // namespace
}  // namespace kernelgold::cudnn
