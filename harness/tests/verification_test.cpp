// Runs simulated kernels through verification. The printed scores are the margins in
// docs/verdict.md. Each allowance is tested with a kernel that needs it and with one that must
// fail.
#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "diagnosis/error_pattern.hpp"
#include "diagnosis/missing_declaration.hpp"
#include "simulated_kernels.hpp"

namespace kernelgold::simulated {
namespace {

Accuracy get_accuracy(const Verification& verification) {
  return verification.accuracy.value_or(Accuracy{});
}

bool print_and_check(const std::string& label, const Verification& verification) {
  const Accuracy accuracy = get_accuracy(verification);
  std::printf("  %-52s %9.3g / %-9.3g of %g / %g\n", label.c_str(), accuracy.max, accuracy.rms,
              accuracy.max_limit, accuracy.rms_limit);
  return verification.passed();
}

const Attributes f16_allowed{{"precision", "f16"}};

TEST(Margins, CorrectAndFaultyKernelsAreSeparatedAtEverySize) {
  for (const int64_t channels : {3, 16, 64, 512}) {
    const Convolution conv({.channels = channels, .filters = channels > 64 ? 4 : 16, .side = 14});
    const std::string size = concat("K = ", conv.terms(), ", ");
    EXPECT_TRUE(print_and_check(size + "sequential", conv.verify_output(run_direct(conv))));
    for (const int tile : {2, 4, 6}) {
      EXPECT_TRUE(print_and_check(
          concat(size, "F(", tile, ", 3)"),
          conv.verify_output(run_winograd(conv, tile), make_winograd_declaration(tile))));
    }
    const Values tf32 = run_direct(conv, {.operands = to_tf32});
    EXPECT_FALSE(print_and_check(size + "TF32", conv.verify_output(tf32)));
    EXPECT_FALSE(print_and_check(size + "TF32 that claims F(6, 3)",
                                 conv.verify_output(tf32, make_winograd_declaration(6))));
    EXPECT_FALSE(print_and_check(size + "bf16 operands",
                                 conv.verify_output(run_direct(conv, {.operands = to_bf16}))));
    EXPECT_FALSE(print_and_check(size + "f16 sums",
                                 conv.verify_output(run_direct(conv, {.partial_sums = to_f16}))));
    EXPECT_FALSE(print_and_check(size + "one lost term",
                                 conv.verify_output(run_direct(conv, {.lost_terms = 1}))));
  }
}

TEST(Margins, TF32PassesOnlyWhereTheCaseAllowsIt) {
  const Declaration tf32{.arithmetic = Arithmetic::tf32};
  const Convolution conv({.channels = 64, .attributes = {{"precision", "tf32"}}});
  EXPECT_TRUE(print_and_check("allowed TF32",
                              conv.verify_output(run_direct(conv, {.operands = to_tf32}), tf32)));
  EXPECT_FALSE(print_and_check("bf16 as TF32",
                               conv.verify_output(run_direct(conv, {.operands = to_bf16}), tf32)));
  const auto is_forbidden = [&](const Problem& problem) {
    const Golden golden{
        .problem = problem, .description = describe(problem), .expected = {{.is_unrounded = true}}};
    return check_precision(golden, tf32).has_value();
  };
  EXPECT_FALSE(is_forbidden(conv.make_problem()));
  EXPECT_TRUE(is_forbidden(Convolution({}).make_problem()));
}

TEST(CorrectKernels, DepthwiseWinogradNearPadding) {
  const Convolution conv({.channels = 256, .filters = 256, .pad = 2, .depthwise = true});
  const Values y = run_winograd(conv, 6);
  EXPECT_TRUE(
      print_and_check("depthwise F(6, 3)", conv.verify_output(y, make_winograd_declaration(6))));
  EXPECT_FALSE(print_and_check("the same, by each window's own norm",
                               conv.verify_output(y, make_winograd_declaration(1))));
  EXPECT_FALSE(print_and_check(
      "TF32 that claims it",
      conv.verify_output(run_direct(conv, {.operands = to_tf32}), make_winograd_declaration(6))));
}

TEST(CorrectKernels, WindowsOfZeros) {
  Convolution conv({.channels = 1, .side = 16});
  std::fill_n(conv.x.begin(), 8 * 16, 0);
  conv.bias.assign(conv.filters, 0);
  Values y = run_direct(conv);
  EXPECT_TRUE(print_and_check("direct", conv.verify_output(y)));
  y[0] = 1e-30F;
  EXPECT_FALSE(conv.verify_output(y).passed());
  const Declaration transform{.algorithm_class = AlgorithmClass::fft};
  EXPECT_TRUE(print_and_check("FFT", conv.verify_output(run_fft(conv), transform)));
  EXPECT_FALSE(conv.verify_output(run_fft(conv)).passed());
  EXPECT_FALSE(
      print_and_check("TF32 that claims FFT",
                      conv.verify_output(run_direct(conv, {.operands = to_tf32}), transform)));
}

TEST(CorrectKernels, OutputsOfAFewElements) {
  for (unsigned seed = 0; seed < 150; ++seed) {
    const Convolution few({.filters = 1, .side = 3 + seed % 6, .seed = seed});
    ASSERT_TRUE(few.verify_output(run_winograd(few, 6), make_winograd_declaration(6)).passed())
        << seed;
    const Convolution enough({.filters = 1, .side = 10, .seed = seed});
    ASSERT_TRUE(
        enough.verify_output(run_winograd(enough, 6), make_winograd_declaration(6)).passed())
        << seed;
    ASSERT_FALSE(
        enough
            .verify_output(run_direct(enough, {.operands = to_tf32}), make_winograd_declaration(6))
            .passed());
  }
}

TEST(CorrectKernels, SixteenBitOutputs) {
  const Rounding truncate_f16 = [](float value) {
    const float step = std::ldexp(1.0F, std::max(std::ilogb(value), -14) - 10);
    return std::trunc(value / step) * step;
  };
  const Rounding truncate_bf16 = [](float value) {
    return from_bf16(std::bit_cast<uint32_t>(value) >> 16);
  };
  for (const DType type : {DType::f16, DType::bf16}) {
    const Convolution conv({.type = type});
    const bool half = type == DType::f16;
    const Values truncated = run_direct(conv, {.output = half ? truncate_f16 : truncate_bf16});
    const Values twice = run_direct(conv, {.before_bias = half ? to_f16 : to_bf16});
    const std::string title(name(type));
    EXPECT_TRUE(print_and_check(title + ", nearest", conv.verify_output(run_direct(conv))));
    EXPECT_FALSE(print_and_check(title + ", truncated", conv.verify_output(truncated)));
    EXPECT_TRUE(conv.verify_output(truncated, {.truncates_output = true}).passed());
    EXPECT_FALSE(print_and_check(title + ", rounded before the bias", conv.verify_output(twice)));
    EXPECT_TRUE(conv.verify_output(twice, {.rounds_before_bias = true}).passed());
    EXPECT_FALSE(conv.verify_output(run_direct(conv, {.partial_sums = to_f16}),
                                    {.truncates_output = true, .rounds_before_bias = true})
                     .passed());
  }
}

TEST(CorrectKernels, WinogradWithF16Intermediates) {
  for (const int64_t channels : {8, 512}) {
    const Convolution conv(
        {.channels = channels, .filters = 4, .type = DType::f16, .attributes = f16_allowed});
    const Values y = run_winograd(conv, 4, to_f16);
    const Declaration plan = make_winograd_declaration(4, Arithmetic::f16);
    const std::string size = concat("K = ", conv.terms(), ", ");
    EXPECT_TRUE(print_and_check(size + "F(4, 3) in f16", conv.verify_output(y, plan)));
    EXPECT_FALSE(conv.verify_output(y, make_winograd_declaration(4)).passed());
    EXPECT_FALSE(print_and_check(size + "zeros", conv.verify_output(Values(y.size()), plan)));
  }
}

TEST(CorrectKernels, CorrelatedRounding) {
  Convolution conv({.channels = 512, .filters = 1, .side = 10});
  conv.x.assign(conv.x.size(), 0.7F);
  conv.weights.assign(conv.weights.size(), 0.3F);
  EXPECT_FALSE(
      print_and_check("constants, by the statistical bound", conv.verify_output(run_direct(conv))));
  conv.bound = Bound::worst_case;
  EXPECT_TRUE(
      print_and_check("constants, by the worst case", conv.verify_output(run_direct(conv))));
  EXPECT_FALSE(
      print_and_check("one lost channel", conv.verify_output(run_direct(conv, {.lost_terms = 9}))));
}

// Each pair fills x and the weights so that rounding errors do not cancel.
TEST(CorrectKernels, DataWithoutIndependentRoundingErrors) {
  using Fill = float (*)(float uniform, int64_t index);
  const Fill constant = [](float, int64_t) { return 0.3F; };
  const Fill narrow = [](float uniform, int64_t) { return 0.7F + uniform * 0x1p-12F; };
  const Fill positive = [](float uniform, int64_t) { return std::abs(uniform); };
  const Fill sorted_signs = [](float uniform, int64_t index) {
    return std::abs(uniform) * (index % 4608 < 2304 ? 1.0F : -1.0F);
  };
  const Fill one_fraction = [](float uniform, int64_t) { return std::round(uniform * 99) + 99.1F; };
  const Fill one_outlier = [](float uniform, int64_t index) {
    return index % 4608 == 0 ? 1 : std::abs(uniform) * 0x1p-24F;
  };
  const Fill one = [](float, int64_t) { return 1.0F; };
  const std::tuple<const char*, Fill, Fill> fills[] = {{"constants", constant, constant},
                                                       {"narrow range", narrow, narrow},
                                                       {"sorted signs", positive, sorted_signs},
                                                       {"one fraction", one_fraction, one},
                                                       {"one outlier", positive, one_outlier}};
  for (const auto& [label, fill_x, fill_weights] : fills) {
    Convolution conv({.channels = 512, .filters = 2, .side = 10});
    conv.bound = Bound::worst_case;
    for (int64_t index = 0; float& value : conv.x) value = fill_x(value, index++);
    for (int64_t index = 0; float& value : conv.weights) value = fill_weights(value, index++);
    EXPECT_TRUE(print_and_check(label, conv.verify_output(run_direct(conv))));
    EXPECT_TRUE(print_and_check(
        "  by F(6, 3)", conv.verify_output(run_winograd(conv, 6), make_winograd_declaration(6))));
  }
}

TEST(FaultyKernels, CapturedDataDoNotHideTF32) {
  for (const int64_t channels : {3, 64, 512}) {
    Convolution conv({.channels = channels, .filters = 4, .side = 10});
    conv.bound = Bound::worst_case;
    // Like a trained layer after ReLU: half zeros, heavy tails and some dead channels.
    for (float& value : conv.x) value = std::max(value * value * value, 0.0F);
    for (int64_t index = 0; float& value : conv.weights) {
      value *= std::abs(value) * (index++ / 9 % 8 == 7 ? 1e-10F : 0.1F);
    }
    std::ranges::fill(conv.bias, 0.01F);
    const Values tf32 = run_direct(conv, {.operands = to_tf32});
    EXPECT_TRUE(print_and_check("captured, in f32", conv.verify_output(run_direct(conv))));
    EXPECT_FALSE(print_and_check("captured, in TF32", conv.verify_output(tf32)));
    EXPECT_FALSE(
        print_and_check("  as Winograd", conv.verify_output(tf32, make_winograd_declaration(4))));
  }
}

TEST(Diagnosis, NamesTheDeclarationWithWhichAnOutputPasses) {
  const auto find_declaration = [](const Convolution& conv, const Values& y) {
    std::string text;
    visit_golden(conv.make_problem(), {conv.x, conv.weights, conv.bias}, conv.bound, y,
                 [&](const Golden& golden, const std::byte* actual) {
                   text = find_missing_declaration(golden, {}, std::array{actual}, 0);
                 });
    return text;
  };
  const Convolution half({.type = DType::f16});
  EXPECT_EQ(find_declaration(half, run_direct(half, {.before_bias = to_f16})),
            "rounds_before_bias = true");
  const Convolution depthwise({.side = 20, .pad = 1, .depthwise = true});
  EXPECT_TRUE(find_declaration(depthwise, run_winograd(depthwise, 6)).contains("winograd"));
  Convolution conv({});
  EXPECT_EQ(find_declaration(conv, run_direct(conv, {.operands = to_tf32})), "");
  const Values without_nan = run_direct(conv);
  conv.x[0] = NAN;
  EXPECT_EQ(find_declaration(conv, without_nan), "drops_nan = true");
}

TEST(CorrectKernels, AnFftMixesInTheElementsThatAStrideSkips) {
  const Problem problem{
      "conv",
      {{.name = "x", .shape = {1, 1, 2}}, {.name = "w", .shape = {1, 1, 1}, .constant = true}},
      {{.name = "y", .shape = {1, 1, 1}}},
      {{"strides", Integers{2}}}};
  const std::vector<Values> inputs{{1e-4F, 1}, {1}};
  const Declaration fft{.algorithm_class = AlgorithmClass::fft};
  EXPECT_TRUE(verify_output(problem, inputs, {1e-4F + 0x1p-24F}, fft).passed());
  EXPECT_FALSE(verify_output(problem, inputs, {1e-4F + 0x1p-24F}).passed());
  EXPECT_FALSE(verify_output(problem, inputs, {2e-4F}, fft).passed());
}

TEST(CorrectKernels, OnlyTruncationKeepsAnOverflowFinite) {
  Convolution conv({.type = DType::f16});
  conv.x.assign(conv.x.size(), 0x1p15F);
  conv.weights.assign(conv.weights.size(), 1);
  Values y = run_direct(conv);
  EXPECT_TRUE(conv.verify_output(y).passed());
  y.assign(y.size(), 65504);
  EXPECT_FALSE(conv.verify_output(y).passed());
  EXPECT_TRUE(conv.verify_output(y, {.truncates_output = true}).passed());
}

TEST(CorrectKernels, Subnormals) {
  Convolution conv({});
  for (Values* values : {&conv.x, &conv.bias}) {
    for (float& value : *values) value *= 0x1p-126F;
  }
  const Values flushed = run_direct(
      conv,
      {.operands = flush_subnormal, .partial_sums = flush_subnormal, .output = flush_subnormal});
  EXPECT_TRUE(print_and_check("gradual underflow", conv.verify_output(run_direct(conv))));
  EXPECT_FALSE(print_and_check("flushed", conv.verify_output(flushed)));
  EXPECT_TRUE(print_and_check("flushed, as declared",
                              conv.verify_output(flushed, {.flushes_subnormals = true})));
  const Convolution normal({});
  EXPECT_FALSE(
      normal.verify_output(run_direct(normal, {.operands = to_tf32}), {.flushes_subnormals = true})
          .passed());
}

TEST(CorrectKernels, SpecialValuesThroughATransform) {
  for (const float special : {NAN, INFINITY}) {
    Convolution conv({.side = 26});
    conv.x[2 * 26 + 2] = special;
    Values y = run_winograd(conv, 4);
    EXPECT_TRUE(conv.verify_output(run_direct(conv)).passed());
    EXPECT_TRUE(conv.verify_output(y, make_winograd_declaration(4)).passed());
    EXPECT_FALSE(conv.verify_output(y, make_winograd_declaration(1)).passed());
    y.back() = NAN;  // Far beyond that tile.
    EXPECT_EQ(conv.verify_output(y, make_winograd_declaration(4)).mismatch_count, 1);
    visit_golden(conv.make_problem(), {conv.x, conv.weights, conv.bias}, conv.bound, y,
                 [](const Golden& golden, const std::byte*) {
                   EXPECT_TRUE(check_verifiable(golden, {.algorithm_class = AlgorithmClass::fft}));
                   EXPECT_FALSE(check_verifiable(golden, make_winograd_declaration(4)));
                 });
  }
}

// y = x * ratio + 100, as a pooling with a window of 1, for every u8 value in 16 channels.
Verification verify_requantization(float x_scale, float y_scale,
                                   const std::function<float(float)>& kernel,
                                   IntegerRounding rounding, Bound bound = Bound::statistical) {
  const Shape shape{1, 16, 256};
  const Problem problem{"pool",
                        {{.name = "x",
                          .dtype = DType::u8,
                          .shape = shape,
                          .scales = {x_scale},
                          .zero_points = {128}}},
                        {{.name = "y",
                          .dtype = DType::u8,
                          .shape = shape,
                          .scales = {y_scale},
                          .zero_points = {100}}},
                        {{"kind", "average"}, {"window", Integers{1}}}};
  Values x;
  Values y;
  for (int index = 0; index < 16 * 256; ++index) {
    x.push_back(float(index % 256));
    y.push_back(kernel(x.back() - 128) + 100);
  }
  return verify_output(problem, {x}, y, {.integer_rounding = rounding}, bound);
}

TEST(CorrectKernels, RequantizationInF32NearTies) {
  using enum IntegerRounding;
  int missed_nearest = 0;
  for (int step = 1; step < 60; ++step) {
    const float x_scale = 0.01F * float(step);
    const float y_scale = 0.06F * float(step);  // Every sixth value is almost a tie.
    const auto kernel = [&](float x) {
      const float rounded = std::nearbyint(x * x_scale * (1 / y_scale));
      missed_nearest += int{std::abs(rounded - double{x} * x_scale / y_scale) > 0.5};
      return rounded;
    };
    ASSERT_TRUE(verify_requantization(x_scale, y_scale, kernel, ties_to_even).passed()) << step;
  }
  EXPECT_GT(missed_nearest, 0);
  const auto nudged = [](float x) { return std::nearbyint(x * 0.37F + 0.02F); };
  EXPECT_FALSE(verify_requantization(0.37F, 1, nudged, ties_to_even).passed());
}

TEST(CorrectKernels, TiesAndFixedPointFollowTheDeclaration) {
  using enum IntegerRounding;
  const auto away = [](float x) { return std::round(x / 2); };
  EXPECT_TRUE(verify_requantization(1, 2, away, ties_away, Bound::exact).passed());
  EXPECT_FALSE(verify_requantization(1, 2, away, ties_to_even, Bound::exact).passed());
  EXPECT_FALSE(verify_requantization(1, 2, away, ties_up, Bound::exact).passed());

  // A rounded multiplication, then a rounded shift by one: the largest bias that is correct.
  const auto twice = [](float x) { return std::round(std::floor(x * 0.7391F + 0.5F) / 2); };
  EXPECT_FALSE(verify_requantization(0.7391F, 2, twice, ties_away).passed());
  EXPECT_TRUE(verify_requantization(0.7391F, 2, twice, fixed_point).passed());
  EXPECT_FALSE(verify_requantization(
                   0.7391F, 2, [](float x) { return std::floor(x * 0.36955F); }, fixed_point)
                   .passed());
  EXPECT_FALSE(verify_requantization(
                   0.7391F, 2, [](float x) { return std::trunc(x * 0.36955F); }, fixed_point)
                   .passed());
}

// Global pooling of one plane.
Verification verify_global_pool(const char* kind, const Values& x, float y,
                                Bound bound = Bound::statistical) {
  return verify_output({"pool",
                        {{"x", DType::f32, {1, 1, std::ssize(x)}}},
                        {{"y", DType::f32, {1, 1, 1}}},
                        {{"kind", kind}, {"global", Integers{1}}}},
                       {x}, {y}, {}, bound);
}

float sum_values(const Values& x) { return std::accumulate(x.begin(), x.end(), 0.0F); }

TEST(CorrectKernels, LongPoolingWindows) {
  for (const int length : {49, 10'000, 1'000'000}) {
    const Values x = make_uniform_values(length, -1, 1, length);
    const float squares = std::inner_product(x.begin(), x.end(), x.begin(), 0.0F);
    const float reciprocal = 1 / float(length);
    const std::string size = concat("K = ", length, ", ");
    EXPECT_TRUE(print_and_check(size + "l2", verify_global_pool("l2", x, std::sqrt(squares))));
    EXPECT_TRUE(print_and_check(size + "rms",
                                verify_global_pool("rms", x, std::sqrt(squares * reciprocal))));
    EXPECT_TRUE(print_and_check(size + "average",
                                verify_global_pool("average", x, sum_values(x) * reciprocal)));
  }
}

TEST(FaultyKernels, ALargeBiasHidesTF32) {
  Convolution conv({.channels = 64});
  EXPECT_FALSE(print_and_check("TF32, bias within 1",
                               conv.verify_output(run_direct(conv, {.operands = to_tf32}))));
  for (float& value : conv.bias) value += 10000;
  EXPECT_TRUE(print_and_check("TF32, bias of 10000",
                              conv.verify_output(run_direct(conv, {.operands = to_tf32}))));
}

TEST(FaultyKernels, SaturatedOutputsDoNotDiluteTheRootMeanSquare) {
  const auto verify_clamped = [](float limit, const DirectVariant& variant,
                                 const Declaration& plan) {
    const Convolution conv(
        {.channels = 64,
         .filters = 64,
         .attributes = {{"activation", "clamp"}, {"clamp", Reals{-limit, limit}}}});
    Values y = run_direct(conv, variant);
    for (float& value : y) value = std::clamp(value, -limit, limit);
    return conv.verify_output(y, plan);
  };
  // One output in 64 is unsaturated, and none of them exceeds a transform's limit.
  const Verification tf32 =
      verify_clamped(0.16F, {.operands = to_tf32}, make_winograd_declaration(6));
  EXPECT_FALSE(print_and_check("TF32 that claims F(6, 3), clamped", tf32));
  EXPECT_EQ(tf32.mismatch_count, 0);
  EXPECT_LT(get_accuracy(tf32).rms / std::sqrt(64), get_accuracy(tf32).rms_limit);
  EXPECT_TRUE(verify_clamped(0.16F, {}, {}).passed());
  // If all outputs saturate, no fault is visible, so the generators reject such a case.
  EXPECT_TRUE(verify_clamped(0, {.lost_terms = 288}, {}).passed());
}

TEST(FaultyKernels, WhereF16SumsAreAllowedExactDataShowALostTerm) {
  Convolution conv({.channels = 64, .type = DType::f16, .attributes = f16_allowed});
  const Declaration plan{.arithmetic = Arithmetic::f16};
  const DirectVariant correct{.partial_sums = to_f16};
  const DirectVariant faulty{.partial_sums = to_f16, .lost_terms = 1};
  EXPECT_TRUE(print_and_check("f16 sums", conv.verify_output(run_direct(conv, correct), plan)));
  EXPECT_TRUE(print_and_check("a lost term, on uniform data",
                              conv.verify_output(run_direct(conv, faulty), plan)));
  for (Values* values : {&conv.x, &conv.weights, &conv.bias}) {
    for (float& value : *values) value = std::round(value);
  }
  conv.bound = Bound::exact;
  EXPECT_TRUE(conv.verify_output(run_direct(conv, correct), plan).passed());
  EXPECT_FALSE(print_and_check("a lost term, on exact data",
                               conv.verify_output(run_direct(conv, faulty), plan)));
}

TEST(FaultyKernels, SparseDataShowALostElementOfALongWindow) {
  constexpr int length = 100'000;
  const auto average_without_last = [](const Values& x) {
    return (sum_values(x) - x.back()) / length;
  };
  const Values dense = make_uniform_values(length, 0, 1, 1);
  EXPECT_TRUE(print_and_check("a lost element, dense",
                              verify_global_pool("average", dense, average_without_last(dense))));
  Values sparse(length);
  sparse.front() = sparse[length / 3] = sparse.back() = 1;
  EXPECT_TRUE(verify_global_pool("average", sparse, sum_values(sparse) / length).passed());
  EXPECT_FALSE(
      print_and_check("a lost element, sparse",
                      verify_global_pool("average", sparse, average_without_last(sparse))));
}

TEST(FaultyKernels, ADivisorThatIsOneOffShowsUpToAWindowOf10000) {
  constexpr int length = 10'000;
  const Problem problem{"pool",
                        {{"x", DType::f32, {1, 64, length}}},
                        {{"y", DType::f32, {1, 64, 1}}},
                        {{"kind", "average"}, {"global", Integers{1}}}};
  const Values x = make_uniform_values(64 * length, 0, 1, 1);
  const auto verify_with_divisor = [&](float divisor) {
    Values y;
    for (auto plane = x.begin(); plane != x.end(); plane += length) {
      y.push_back(sum_values({plane, plane + length}) / divisor);
    }
    return verify_output(problem, {x}, y);
  };
  EXPECT_TRUE(print_and_check("the correct divisor", verify_with_divisor(length)));
  EXPECT_FALSE(print_and_check("one more", verify_with_divisor(length + 1)));
}

// A copy, then two sums of which only the later one is faulty.
TEST(SeveralOutputs, EachHasItsOwnErrorModel) {
  const Convolution conv({});
  const Values faulty = run_direct(conv, {.operands = to_tf32});
  const Values correct = run_direct(conv);
  const auto verify = [&](const Golden& single, const std::byte* y) {
    Golden golden{single.problem, {}, single.description, single.bound, single.inputs};
    const Tensor output = single.problem.outputs[0];
    const OutputSpec spec = single.description.outputs[0];
    golden.problem.outputs = {single.problem.inputs[0], output, output};
    golden.description.outputs = {{BitExact{}}, spec, spec};
    golden.expected = {{single.inputs[0]}, single.expected[0], single.expected[0]};
    std::array outputs{single.inputs[0].data(), y, y};
    EXPECT_TRUE(verify_outputs(golden, {}, outputs).passed());
    outputs[2] = reinterpret_cast<const std::byte*>(faulty.data());
    const Declaration plan;
    ErrorRatios error_ratios;
    const Verification verification = verify_outputs(golden, plan, outputs, &error_ratios);
    EXPECT_EQ(verification.worst.value().output_index, 2U);
    EXPECT_GT(verification.accuracy.value().rms, 100);
    const OutputDiff diff{golden, plan, 2, outputs[2], error_ratios[2], 1};
    EXPECT_TRUE(find_lost_precision(diff).contains("bits of precision"));
  };
  visit_golden(conv.make_problem(), {conv.x, conv.weights, conv.bias}, conv.bound, correct, verify);
}

TEST(FaultyKernels, SpecialValuesAreComparedByKindAndZerosByValue) {
  EXPECT_TRUE(verify_global_pool("average", {1, NAN}, -NAN).passed());
  EXPECT_TRUE(verify_global_pool("average", {1, -1}, -0.0F).passed());
  EXPECT_FALSE(verify_global_pool("average", {1, NAN}, 1).passed());
  EXPECT_FALSE(verify_global_pool("average", {1, 1}, NAN).passed());
  EXPECT_FALSE(verify_global_pool("average", {1, INFINITY}, -INFINITY).passed());
  EXPECT_FALSE(verify_global_pool("average", {1, 1}, INFINITY).passed());
}

}  // namespace
}  // namespace kernelgold::simulated
