#include "verification/tolerance.hpp"

#include <cmath>

namespace kernelgold {
namespace {

constexpr double f32_roundoff = 0x1p-24;
constexpr double f16_roundoff = 0x1p-11;  // Also that of TF32.
constexpr double f32_smallest_normal = 0x1p-126;

// Each limit lies between the scores of correct and faulty kernels that docs/verdict.md lists.
constexpr ScoreLimits direct_limits{16, 2};
constexpr ScoreLimits transform_limits{256, 8};

}  // namespace

Tolerance::Tolerance(const SumBound& sum, const Tensor& y, Bound bound, const Declaration& plan)
    : sum_(sum), y_(y), bound_(bound), plan_(plan) {
  // plan.algorithm_class applies only to float sums of products. Others use the direct limits.
  algorithm = is_float(y.dtype) && sum.has_weights ? plan.algorithm_class : AlgorithmClass::direct;
  arithmetic = is_float(y.dtype) ? plan.arithmetic : Arithmetic::f32;
  limits = algorithm == AlgorithmClass::direct ? direct_limits : transform_limits;
}

// A transform that declares f16 has f16 intermediates, and sums in f32.
double Tolerance::get_sum_roundoff() const {
  const bool has_f16_sums = arithmetic == Arithmetic::f16 && algorithm == AlgorithmClass::direct;
  return has_f16_sums ? f16_roundoff : f32_roundoff;
}

BlockTolerance Tolerance::derive_block_tolerance(const OperandBlock& block) const {
  const bool has_float_output = is_float(y_.dtype);
  const auto quantize = [&](double value) {
    if (has_float_output) return value;
    return std::clamp(value / y_.scale() + y_.zero_point(), traits(y_.dtype).lowest,
                      traits(y_.dtype).highest);
  };
  BlockTolerance result{.low = quantize(sum_.activation.low),
                        .high = quantize(sum_.activation.high)};
  add_output_rounding(result, block);
  const bool is_sum_exact = bound_ == Bound::exact && algorithm == AlgorithmClass::direct &&
                            sum_.has_weights && has_float_output;
  if (!is_sum_exact) add_summation(result, block);
  if (!is_sum_exact && has_float_output) add_underflow(result, block);
  return result;
}

void Tolerance::add_output_rounding(BlockTolerance& result, const OperandBlock& block) const {
  if (!is_float(y_.dtype)) {
    // Requantization in f32 rounds up to four times, and may then miss the nearest integer.
    result.allowance_per_value = 4 * f32_roundoff;
    result.allowance = (plan_.integer_rounding == IntegerRounding::fixed_point ? 1.5 : 0.5) +
                       4 * f32_roundoff * std::abs(y_.zero_point());
    return;
  }
  const bool truncates = plan_.truncates_output && y_.dtype != DType::f32;
  const double rounding = std::ldexp(truncates ? 2.0 : 1.0, -traits(y_.dtype).precision);
  result.allowance_per_binade = rounding;
  result.smallest_normal = std::ldexp(1.0, traits(y_.dtype).min_exponent);
  if (plan_.rounds_before_bias && block.bias_magnitude > 0) {
    result.allowance_per_value = rounding;
    result.allowance = rounding * (block.bias_magnitude + result.smallest_normal);
  }
}

// Rounding errors with independent signs, as on random data.
void Tolerance::add_summation(BlockTolerance& result, const OperandBlock& block) const {
  const double roundoff = get_sum_roundoff();
  const double sqrt_terms = std::sqrt(sum_.term_count);
  result.unit_per_norm += roundoff * block.weight_norm;
  result.unit_per_value += roundoff * sqrt_terms;
  result.unit += roundoff * sqrt_terms * block.bias_magnitude;
  if (arithmetic != Arithmetic::f32 && roundoff == f32_roundoff) {
    // With narrow operands or intermediates, each term is rounded once and the sum stays in f32.
    result.unit_per_norm += f16_roundoff * block.weight_norm / sqrt_terms;
    result.unit_per_value += f16_roundoff;
    result.unit += f16_roundoff * block.bias_magnitude;
  }
}

void Tolerance::add_underflow(BlockTolerance& result, const OperandBlock& block) const {
  const double spacing = plan_.arithmetic == Arithmetic::f16 ? 0x1p-24 : 0x1p-149;
  const double sqrt_terms = std::sqrt(sum_.term_count);
  result.unit += sqrt_terms * spacing;
  const double loss = plan_.flushes_subnormals ? std::max(f32_smallest_normal, spacing) : spacing;
  if (sum_.squares_inputs) result.allowance += std::sqrt(sum_.term_count * loss);
  if (plan_.flushes_subnormals) {
    // Each product, input or weight may flush. A 1-norm is at most sqrt(length) times the 2-norm.
    result.unit += f32_smallest_normal * (sum_.term_count + sqrt_terms * block.weight_norm);
    result.unit_per_norm += f32_smallest_normal * sqrt_terms;
  }
}

}  // namespace kernelgold
