#include "diagnosis/error_pattern.hpp"

#include <format>

#include "support/poison.hpp"

namespace kernelgold {
namespace {

bool holds_poison(const OutputDiff& diff, int64_t index, Poison poison) {
  const size_t size = size_of(diff.tensor().dtype);
  return std::ranges::all_of(std::span(diff.bytes + index * size, size),
                             [&](std::byte byte) { return byte == std::byte(poison); });
}

struct PatternRule {
  const char* text;
  // The probability that a mismatch with another cause matches the rule.
  double probability;
  std::function<bool(double actual, double expected)> matches;
  std::function<bool(double expected)> can_occur_at;
};

std::vector<PatternRule> list_pattern_rules(const Tensor& y) {
  const double zero = y.zero_point();
  const bool has_float_type = is_float(y.dtype);
  const double smallest_normal = has_float_type ? std::ldexp(1.0, traits(y.dtype).min_exponent) : 0;
  const auto is_nan = [](double value) { return std::isnan(value); };
  const auto is_infinite = [](double value) { return std::isinf(value); };
  const auto is_finite = [](double value) { return std::isfinite(value); };
  const auto is_subnormal = [=](double value) { return std::abs(value) < smallest_normal; };
  const auto is_negative = [=](double value) { return value < zero; };
  const auto is_tie = [=](double value) {
    return !has_float_type && value - std::floor(value) == 0.5;
  };
  return {
      {"a NaN's bits are changed", 0,
       [=](double actual, double expected) { return is_nan(actual) && is_nan(expected); }, is_nan},
      {"NaN is lost", 0, [=](double, double expected) { return is_nan(expected); }, is_nan},
      {"an unexpected NaN", 0, [=](double actual, double) { return is_nan(actual); }, is_finite},
      {"an infinity is lost", 0,
       [=](double actual, double expected) { return is_infinite(expected) && is_finite(actual); },
       is_infinite},
      {"an unexpected infinity", 0, [=](double actual, double) { return is_infinite(actual); },
       is_finite},
      {"subnormal results are flushed to zero", 0.01,
       [=](double actual, double expected) { return actual == 0 && is_subnormal(expected); },
       is_subnormal},
      {"zero in place of negative results", 0.25,
       [=](double actual, double expected) { return actual == zero && is_negative(expected); },
       is_negative},
      {"zero in place of the results", 0.1, [=](double actual, double) { return actual == zero; }},
      {"the opposite sign", 0.01,
       [=](double actual, double expected) {
         return std::abs(actual + expected - 2 * zero) <= 0x1p-8 * std::abs(expected - zero);
       }},
      {"ties are rounded against the declared rule", 0.1,
       [=](double actual, double expected) {
         return is_tie(expected) && std::abs(actual - expected) == 0.5;
       },
       is_tie},
      {"always too low", 0.5, [](double actual, double expected) { return actual < expected; }},
      {"always too high", 0.5, [](double actual, double expected) { return actual > expected; }},
      {"always rounded towards zero", 0.5,
       [=](double actual, double expected) {
         const double lost = std::abs(expected - zero) - std::abs(actual - zero);
         const double step =
             has_float_type ? std::ldexp(std::abs(expected), 1 - traits(y.dtype).precision) : 1;
         return lost > 0 && lost <= step;
       }},
  };
}

}  // namespace

ErrorPattern find_error_pattern(const OutputDiff& diff) {
  std::vector<int64_t> mismatches;
  for (int64_t index = 0; index < diff.size(); ++index) {
    if (diff.is_mismatch(index)) mismatches.push_back(index);
  }
  if (mismatches.empty()) return {};
  const Tensor& y = diff.tensor();
  for (const Poison poison : {Poison::nan, Poison::finite}) {
    const auto is_poisoned = [&](int64_t index) { return holds_poison(diff, index, poison); };
    if (!std::ranges::all_of(mismatches, is_poisoned)) continue;
    // Arithmetic propagates a NaN's payload, so the two causes are indistinguishable.
    if (is_float(y.dtype) && poison == Poison::nan) {
      return {"never written, or computed from uninitialised memory"};
    }
    const double probability = std::ldexp(1.0, -8 * static_cast<int>(size_of(y.dtype)));
    if (!is_significant(probability, std::ssize(mismatches))) continue;
    const bool highest = diff.load_actual(mismatches[0]) == traits(y.dtype).highest;
    return {highest ? "never written, or saturated" : "never written"};
  }
  for (const PatternRule& rule : list_pattern_rules(y)) {
    const auto matches = [&](int64_t index) {
      return rule.matches(diff.load_actual(index), diff.load_expected(index));
    };
    if (is_significant(rule.probability, std::ssize(mismatches)) &&
        std::ranges::all_of(mismatches, matches)) {
      return {rule.text, rule.can_occur_at};
    }
  }
  return {};
}

std::string find_lost_precision(const OutputDiff& diff) {
  // One lost term of K looks like log2(K) / 2 - 1 bits, which stays below this up to K = 32768.
  constexpr int min_bits = 7;
  constexpr int64_t min_element_count = 32;
  if (!is_float(diff.tensor().dtype) || !diff.golden.find_sum_bound(diff.output_index)) return "";
  double signal = 0;
  double squares = 0;
  double fourth_powers = 0;
  int64_t count = 0;
  for (int64_t index = 0; index < diff.size(); ++index) {
    const double expected = diff.load_expected(index);
    const double error = diff.load_actual(index) - expected;
    if (!std::isfinite(expected) || (error == 0 && expected == 0)) continue;
    signal += expected * expected;
    squares += error * error;
    fourth_powers += error * error * error * error;
    ++count;
  }
  // The kurtosis of rounding noise is near 3, and that of errors in a fraction s of the elements
  // 3/s.
  const bool is_uniform = static_cast<double>(count) * fourth_powers < 12 * squares * squares;
  // Operands of p bits leave a relative error of about 2^-(p + 1).
  const double bits = std::round(std::log2(signal / squares) / 2 - 1);
  if (count < min_element_count || !is_uniform || !(bits >= min_bits)) return "";
  return std::format("everywhere, at about {:.0f} bits of precision", bits);
}

}  // namespace kernelgold
