// Element types, tensors and operator descriptions. Shapes come from ONNX's operator examples.
#include <gtest/gtest.h>

#include <cmath>

#include "kernelgold/errors.hpp"
#include "kernelgold/operators/conv.hpp"
#include "kernelgold/operators/pool.hpp"
#include "kernelgold/operators/split.hpp"

namespace kernelgold {
namespace {

TEST(DType, Every16BitFloatRoundTrips) {
  for (const DType type : {DType::f16, DType::bf16}) {
    int nans = 0;
    for (uint32_t pattern = 0; pattern <= 0xffff; ++pattern) {
      const auto bits = static_cast<uint16_t>(pattern);
      const double value = load(type, &bits, 0);
      uint16_t stored = 0;
      store(type, &stored, 0, value);
      nans += int(std::isnan(value));
      ASSERT_TRUE(std::isnan(value) ? std::isnan(load(type, &stored, 0)) : stored == bits) << bits;
    }
    EXPECT_EQ(nans, (1 << traits(type).precision) - 2);
  }
  EXPECT_EQ(from_f16(0xc100), -2.5F);
  EXPECT_EQ(from_f16(0x0001), 0x1p-24F);
  EXPECT_EQ(from_bf16(0x3fc0), 1.5F);
}

TEST(DType, RoundsOnceToNearestEven) {
  const struct {
    DType type;
    double value;
    double rounded;
  } rows[] = {
      {DType::f16, 2049, 2048},
      {DType::f16, 2051, 2052},
      {DType::f16, 2049 + 0x1p-30, 2050},  // Through f32, this would become a tie.
      {DType::f16, 65519.9, 65504},
      {DType::f16, -65520, -INFINITY},
      {DType::f16, 0x1p-25, 0},
      {DType::f16, 0x3p-25, 0x1p-23},
      {DType::bf16, 257, 256},
      {DType::bf16, 0x3p-134, 0x1p-132},
      {DType::f32, 0x1p24 + 1, 0x1p24},
      {DType::u8, 2.5, 2},
      {DType::u8, -3, 0},
      {DType::s8, -3.5, -4},
      {DType::s8, 300, 127},
      {DType::s32, 1e10, 0x1p31 - 1},
  };
  for (const auto& row : rows) {
    EXPECT_EQ(round_to(row.type, row.value), row.rounded) << name(row.type) << ' ' << row.value;
  }
}

Tensor make_image(const Shape& shape, DType type = DType::f32) {
  return {.name = "image", .dtype = type, .shape = shape, .channel_axis = 1};
}

Tensor make_constant(const Shape& shape, DType type = DType::f32) {
  return {.name = "constant", .dtype = type, .shape = shape, .constant = true};
}

// Returns "valid", or the kind of rejection and its message.
std::string validate_problem(const Problem& problem) {
  try {
    describe(problem);
    return "valid";
  } catch (const Invalid& error) {
    return concat("invalid: ", error.what());
  } catch (const Unsupported& error) {
    return concat("unsupported: ", error.what());
  }
}

using Mutation = void (*)(Problem&);

void expect_rejections(const Problem& valid,
                       std::initializer_list<std::pair<Mutation, std::string_view>> rows) {
  EXPECT_EQ(validate_problem(valid), "valid");
  for (const auto& [mutate, expected] : rows) {
    Problem problem = valid;
    mutate(problem);
    const std::string actual = validate_problem(problem);
    EXPECT_TRUE(actual.find(expected) != std::string::npos) << actual << " lacks " << expected;
  }
}

TEST(Tensor, StridesFollowTheLayout) {
  Tensor tensor = make_image({2, 3, 4, 5}, DType::f16);
  EXPECT_EQ(tensor.bytes(), 240U);
  EXPECT_EQ(to_string(tensor.strides()), "60x20x5x1");
  tensor.layout = Layout::channels_last;
  EXPECT_EQ(to_string(tensor.strides()), "60x1x15x3");
  tensor.channel_axis = -1;
  EXPECT_EQ(to_string(tensor.strides()), "60x20x5x1");
}

Problem make_pool_problem(const Shape& x, const Shape& y, Attributes attributes) {
  attributes.emplace("kind", "average");
  return {"pool", {make_image(x)}, {make_image(y)}, attributes};
}

TEST(Window, OutputExtentsFollowTheRounding) {
  const struct {
    int64_t input, window, stride, pad;
    std::array<int64_t, 4> outputs;
  } rows[] = {
      {4, 3, 2, 0, {1, 2, 2, 2}},
      {5, 2, 2, 1, {3, 3, 3, 4}},  // The last window would start in the padding.
      {2, 1, 2, 0, {1, 1, 2, 2}},  // Caffe keeps it where nothing is padded.
      {7, 3, 2, 0, {3, 3, 3, 3}},
  };
  const std::array roundings{"floor", "ceil", "ceil_caffe", "ceil_keep"};
  for (const auto& row : rows) {
    for (size_t mode = 0; mode < roundings.size(); ++mode) {
      EXPECT_EQ(validate_problem(make_pool_problem({1, 1, row.input}, {1, 1, row.outputs[mode]},
                                                   {{"window", Integers{row.window}},
                                                    {"strides", Integers{row.stride}},
                                                    {"pads_begin", Integers{row.pad}},
                                                    {"pads_end", Integers{row.pad}},
                                                    {"count_padding", Integers{1}},
                                                    {"rounding", roundings[mode]}})),
                "valid")
          << row.input << ' ' << roundings[mode];
    }
  }
}

TEST(Window, SamePaddingPutsTheOddElementLastOrFirstAndIsNeverNegative) {
  const auto format_pads = [](const char* mode) {
    const Pool pool(make_pool_problem(
        {1, 1, 5, 8}, {1, 1, 5, 2},
        {{"window", Integers{4, 2}}, {"strides", Integers{1, 4}}, {"auto_pad", mode}}));
    return to_string(pool.window.list(&Axis::pad_begin)) + " " +
           to_string(pool.window.list(&Axis::pad_end));
  };
  EXPECT_EQ(format_pads("same_upper"), "1x0 2x0");
  EXPECT_EQ(format_pads("same_lower"), "2x0 1x0");
}

Shape count_taps(const Axis& axis, int64_t position) {
  Shape taps{0, 0, 0, 0};
  for (int64_t tap = axis.window - 1; tap >= 0; --tap) {
    const int64_t index = position * axis.stride - axis.pad_begin + tap * axis.dilation;
    taps[3] += int(index < axis.input + axis.pad_end);
    if (index >= 0 && index < axis.input) taps = {index, tap, taps[2] + 1, taps[3]};
  }
  return taps;
}

TEST(Window, TapsAndEmptyWindowsAgreeWithCounting) {
  int problems = 0;
  for (int64_t code = 0; code < 4096; ++code) {
    const auto get_digit = [code](int position) { return (code >> (2 * position)) & 3; };
    Axis axis{get_digit(0) + 1, 0,           get_digit(1) + 1, get_digit(2) + 1, get_digit(3) + 1,
              get_digit(4),     get_digit(5)};
    const int64_t last_start = axis.pad_begin + axis.input + axis.pad_end - axis.span();
    if (last_start < 0) continue;
    axis.output = ceil_div(last_start, axis.stride) + 1;
    const Pool pool(make_pool_problem({1, 1, axis.input}, {1, 1, axis.output},
                                      {{"window", Integers{axis.window}},
                                       {"strides", Integers{axis.stride}},
                                       {"dilations", Integers{axis.dilation}},
                                       {"pads_begin", Integers{axis.pad_begin}},
                                       {"pads_end", Integers{axis.pad_end}},
                                       {"count_padding", Integers{1}},
                                       {"rounding", "ceil_keep"}}));
    bool empty = false;
    for (int64_t position = 0; position < axis.output; ++position) {
      Taps taps = pool.window.width().taps(position);
      if (taps.count == 0) taps.first_input = taps.first_tap = 0;
      empty |= taps.count == 0;
      ASSERT_EQ(to_string({taps.first_input, taps.first_tap, taps.count, taps.padded_count}),
                to_string(count_taps(axis, position)))
          << code;
    }
    ASSERT_EQ(pool.has_empty_window(), empty) << code;
    ++problems;
  }
  EXPECT_GT(problems, 2000);
}

TEST(Pool, AdaptiveBinsOverlap) {
  const Pool pool(make_pool_problem({1, 1, 6, 10}, {1, 1, 2, 4}, {{"adaptive", Integers{2, 4}}}));
  EXPECT_EQ(pool.window.height().stride, 3);
  std::string bins;
  for (int64_t bin = 0; bin < 4; ++bin) {
    const Taps taps = pool.window.width().taps(bin);
    bins += concat(taps.first_input, '+', taps.count, ' ');
  }
  EXPECT_EQ(bins, "0+3 2+3 5+3 7+3 ");
}

TEST(Pool, DistinguishesInvalidFromUnsupported) {
  expect_rejections(
      make_pool_problem({1, 2, 5, 5}, {1, 2, 4, 4}, {{"window", Integers{2, 2}}}),
      {{[](Problem& pool) { pool.outputs[0].shape[3] = 5; }, "invalid: image must have the shape"},
       {[](Problem& pool) { pool.outputs[0].dtype = DType::f16; }, "must have the type f32"},
       {[](Problem& pool) { pool.inputs[0].shape[0] = 0; }, "invalid: image is empty"},
       {[](Problem& pool) { pool.inputs[0].shape[0] = 1LL << 62; }, "more than 2^40"},
       {[](Problem& pool) { pool.inputs[0].scales = {2}; }, "float tensor with quantization"},
       {[](Problem& pool) { pool.attributes.emplace("global", Integers{1}); }, "exactly one"},
       {[](Problem& pool) { pool.attributes.emplace("strides", Integers{1}); }, "2 entries"},
       {[](Problem& pool) { pool.attributes.emplace("strides", Integers{0, 1}); }, "cannot be 0"},
       {[](Problem& pool) { pool.attributes.emplace("strides", Reals{1, 1}); }, "integers"},
       {[](Problem& pool) { pool.attributes.emplace("dilations", Integers{5, 1}); }, "not fit"},
       {[](Problem& pool) { pool.attributes.emplace("clamp", Reals{0, 1}); }, "go together"},
       {[](Problem& pool) {
          pool.attributes.emplace("pads_end", Integers{0, 2});
          pool.outputs[0].shape[3] = 6;
        },
        "invalid: a window holds no input"},
       {[](Problem& pool) { pool.attributes.emplace("p", Integers{3}); }, "unsupported: unknown"},
       {[](Problem& pool) { pool.attributes.emplace("rounding", "up"); }, "unsupported: unknown"},
       {[](Problem& pool) { pool.op = "softmax"; }, "unsupported: unknown operator"},
       {[](Problem& pool) { pool.inputs.push_back(pool.inputs[0]); }, "cannot have 2 inputs"},
       {[](Problem& pool) { pool.outputs.clear(); }, "invalid: pool needs the output y"}});
}

Problem make_grouped_conv(DType x, DType weights, DType bias, DType y) {
  return {
      "conv",
      {make_image({2, 6, 7, 5}, x), make_constant({4, 3, 3, 2}, weights), make_constant({4}, bias)},
      {make_image({2, 4, 2, 4}, y)},
      {{"groups", Integers{2}}, {"strides", Integers{2, 1}}, {"dilations", Integers{2, 1}}}};
}

TEST(Conv, CountsOperationsAndBytes) {
  const Description conv =
      describe(make_grouped_conv(DType::u8, DType::s8, DType::s32, DType::s32));
  EXPECT_EQ(conv.operations, 2 * 64 * 18);
  EXPECT_EQ(conv.bytes, 420 + 72 + 16 + 256);
  EXPECT_EQ(
      describe(make_pool_problem({1, 2, 5, 5}, {1, 2, 1, 1}, {{"global", Integers{1}}})).operations,
      50);
}

TEST(Conv, ChecksGroupsTypesAndQuantization) {
  expect_rejections(
      make_grouped_conv(DType::u8, DType::s8, DType::s32, DType::s8),
      {{[](Problem& conv) { conv.attributes["groups"] = Integers{3}; }, "do not divide"},
       {[](Problem& conv) { conv.attributes["groups"] = Integers{0}; }, "do not divide"},
       {[](Problem& conv) { conv.attributes.erase("groups"); }, "channels per group"},
       {[](Problem& conv) { conv.inputs[2].constant = false; }, "bias must be a constant"},
       {[](Problem& conv) { conv.inputs[1].dtype = DType::f32; }, "are incompatible with"},
       {[](Problem& conv) { conv.inputs[1].shape = {4}; }, "are incompatible with"},
       {[](Problem& conv) { conv.inputs[1].scales = {1, 2}; }, "2 scales"},
       {[](Problem& conv) { conv.inputs[0].scales = {0}; }, "the scale 0"},
       {[](Problem& conv) { conv.inputs[0].zero_points = {-1}; }, "outside its type"},
       {[](Problem& conv) { conv.inputs[2].dtype = DType::s8; }, "bias must be s32"},
       {[](Problem& conv) { conv.inputs[2].shape = {2}; }, "one value per filter"},
       {[](Problem& conv) { conv.outputs[0].dtype = DType::f32; }, "must have the type"},
       {[](Problem& conv) {
          conv.outputs[0].dtype = DType::s32;
          conv.attributes.emplace("activation", "relu");
        },
        "takes no activation"}});
}

Problem make_uneven_split() {
  return {
      "split",
      {make_image({2, 7, 5})},
      {make_image({2, 2, 5}), make_image({2, 2, 5}), make_image({2, 2, 5}), make_image({2, 1, 5})},
      {{"axis", Integers{-2}}, {"parts", Integers{4}}, {"uneven", Integers{1}}}};
}

// An engine relies on this when its last branch constructs a typed operator.
TEST(Operators, ATypedOperatorRejectsAnotherNameAsUnsupported) {
  EXPECT_THROW(Conv{make_uneven_split()}, Unsupported);
  EXPECT_THROW(Pool{make_uneven_split()}, Unsupported);
  EXPECT_THROW(Split{Problem{"softmax"}}, Unsupported);
}

TEST(Split, RowsFollowTheLayout) {
  Problem problem = make_uneven_split();
  const auto rows = [&] {
    const Split split(problem);
    return to_string({split.outer(), split.length(), split.inner()});
  };
  EXPECT_EQ(rows(), "2x7x5");
  problem.inputs[0].layout = Layout::channels_last;
  EXPECT_EQ(rows(), "10x7x1");
}

TEST(Split, ChecksItsParts) {
  expect_rejections(
      make_uneven_split(),
      {{[](Problem& split) { split.attributes.erase("uneven"); }, "does not split"},
       {[](Problem& split) { split.attributes["parts"] = Integers{6}; }, "does not split"},
       {[](Problem& split) { split.attributes["axis"] = Integers{-4}; }, "no axis -4"},
       {[](Problem& split) { split.attributes.emplace("sizes", Integers{7}); }, "either"},
       {[](Problem& split) { split.attributes = {{"sizes", Integers{3, -1}}}; }, "do not fit"},
       {[](Problem& split) { split.attributes = {{"sizes", Integers{1}}}; }, "do not sum"},
       {[](Problem& split) { split.outputs.pop_back(); }, "has 4 outputs"},
       {[](Problem& split) {
          split.attributes.emplace("stacked", Integers{1});
          split.outputs.resize(1);
        },
        "must be equal"}});
}

}  // namespace
}  // namespace kernelgold
