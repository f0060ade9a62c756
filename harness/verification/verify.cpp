#include "verification/verify.hpp"

#include <cmath>
#include <cstring>
#include <format>

#include "verification/correlation.hpp"
#include "verification/integer_rounding.hpp"
#include "verification/score.hpp"

namespace kernelgold {
namespace {

constexpr int64_t chunk_size = 1024;

// The payload of a computed NaN and the sign of a computed zero depend on the algorithm.
bool is_same_value(double actual, double expected, const Declaration& plan) {
  const auto is_subnormal = [](double value) { return std::abs(value) < 0x1p-126; };
  if (std::isnan(expected)) return std::isnan(actual) || plan.drops_nan;
  return actual == expected ||
         (plan.flushes_subnormals && is_subnormal(actual) && is_subnormal(expected));
}

class OutputVerifier {
 public:
  OutputVerifier(const Golden& golden, const Declaration& plan, size_t output_index,
                 const std::byte* actual, float* error_ratios)
      : golden_(golden),
        plan_(plan),
        output_index_(output_index),
        y_(golden.problem.outputs[output_index]),
        actual_(actual),
        expected_(golden.expected[output_index].bytes.data()),
        error_ratios_(error_ratios) {}

  // Sets the result's `error_message` only for an error of the output as a whole.
  Verification verify() {
    const SumBound* bound = golden_.find_sum_bound(output_index_);
    bound != nullptr ? compare_within_bound(*bound) : compare_exactly();
    if (result_.mismatch_count == 0 && result_.passed()) return result_;
    Shape index = y_.strides();
    for (int axis = 0; axis < y_.rank(); ++axis) {
      index[axis] = worst_index_ / index[axis] % y_.shape[axis];
    }
    const double expected = golden_.load_expected(output_index_, worst_index_);
    const double actual = load(y_.dtype, actual_, worst_index_);
    result_.worst = {output_index_, y_.name, index, expected, actual, worst_score_};
    return result_;
  }

 private:
  void record_score(int64_t index, double score) {
    if (error_ratios_ != nullptr) error_ratios_[index] = static_cast<float>(score / score_limit_);
    if (score > score_limit_) ++result_.mismatch_count;
    if (score > worst_score_) {
      worst_score_ = score;
      worst_index_ = index;
    }
  }

  void compare_exactly() {
    const bool by_value =
        !std::holds_alternative<BitExact>(golden_.description.outputs[output_index_].error_model);
    const auto size = static_cast<int64_t>(size_of(y_.dtype));
    const auto has_same_bits = [&](int64_t first, int64_t count) {
      return !golden_.expected[output_index_].is_unrounded &&
             std::memcmp(actual_ + first * size, expected_ + first * size, count * size) == 0;
    };
    for (int64_t first = 0, count = y_.elements(); first < count; first += chunk_size) {
      const int64_t end = std::min(first + chunk_size, count);
      if (has_same_bits(first, end - first)) continue;
      for (int64_t index = first; index < end; ++index) {
        if (has_same_bits(index, 1)) continue;
        const double expected = round_to(y_.dtype, golden_.load_expected(output_index_, index));
        if (by_value && is_same_value(load(y_.dtype, actual_, index), expected, plan_)) continue;
        record_score(index, INFINITY);
      }
    }
  }

  void compare_within_bound(const SumBound& bound) {
    const Tolerance tolerance(bound, y_, golden_.bound, plan_);
    ScoreLimits limits = tolerance.limits;
    const double rms = score_output(bound, tolerance, limits.max);
    const auto exceeds_rms_limit = [&] {
      return unsaturated_count_ >= min_elements_for_rms && rms > limits.rms;
    };
    if (golden_.bound == Bound::worst_case && std::isfinite(worst_score_) &&
        (result_.mismatch_count > 0 || exceeds_rms_limit())) {
      limits =
          derive_correlated_limits(golden_, output_index_, tolerance, worst_index_, worst_unit_);
      if (limits.max > score_limit_) score_output(bound, tolerance, limits.max);
    }
    result_.accuracy = {worst_score_, rms, limits.max, limits.rms};
    if (exceeds_rms_limit()) {
      result_.error_message = std::format(
          "the root mean square error is {:.3g} units, and the limit is {:.3g}", rms, limits.rms);
    } else if (is_quantized(y_.dtype) && result_.mismatch_count == 0) {
      check_integer_rounding(plan_.integer_rounding);
    }
  }

  void check_integer_rounding(IntegerRounding rule) {
    if (rule == IntegerRounding::fixed_point) {
      result_.error_message = check_rounding_bias(golden_, output_index_, actual_);
      return;
    }
    for (const int64_t index : find_misrounded_ties(golden_, output_index_, rule, actual_)) {
      record_score(index, INFINITY);
    }
  }

  // Counts the scores above `limit` as mismatches, and returns the root mean square score.
  double score_output(const SumBound& bound, const Tolerance& tolerance, double limit) {
    score_limit_ = limit;
    worst_score_ = square_sum_ = 0;
    result_.mismatch_count = unsaturated_count_ = 0;
    const auto norms =
        bound.make_norms(golden_.list_input_pointers(), tolerance.algorithm, plan_.tile);
    OperandBlock block{NAN, NAN};
    BlockTolerance block_tolerance;
    for (int64_t first = 0, count = y_.elements(); first < count;) {
      const OperandBlock previous = std::exchange(block, norms->compute_next_block());
      // A block of global pooling is one element, so the derivation would dominate the time.
      if (block.weight_norm != previous.weight_norm ||
          block.bias_magnitude != previous.bias_magnitude) {
        block_tolerance = tolerance.derive_block_tolerance(block);
      }
      for (std::span rest = block.data_norms; !rest.empty();) {
        const int64_t size = std::min(chunk_size, std::ssize(rest));
        score_chunk(block_tolerance, first, rest.first(size));
        rest = rest.subspan(size);
        first += size;
      }
    }
    return std::sqrt(square_sum_ / double(std::max(unsaturated_count_, min_elements_for_rms)));
  }

  const float* convert_to_floats(int64_t first, size_t count) {
    if (y_.dtype == DType::f32) return reinterpret_cast<const float*>(actual_) + first;
    with_reader(y_.dtype, actual_, [&](auto read) {
      for (size_t index = 0; index < count; ++index) floats_[index] = float(read(first + index));
    });
    return floats_.data();
  }

  double score_non_finite(const BlockTolerance& tolerance, float actual, double expected,
                          double norm) const {
    if (std::isinf(norm) || is_same_value(actual, expected, plan_)) return 0;
    // An infinity is correct if an error within the limit makes the result overflow.
    const bool may_overflow =
        std::isinf(actual) && std::isfinite(expected) && actual * expected > 0 &&
        std::abs(expected) >= traits(y_.dtype).highest &&
        std::isinf(round_to(y_.dtype, expected * (1 + score_limit_ * tolerance.unit_per_value)));
    return may_overflow ? 0 : INFINITY;
  }

  // Rounding towards zero never gives an infinity.
  bool is_truncated_overflow(double actual, double expected) const {
    return plan_.truncates_output && is_float(y_.dtype) && std::isfinite(expected) &&
           std::abs(actual) == traits(y_.dtype).highest && expected / actual > 1;
  }

  void score_chunk(const BlockTolerance& tolerance, int64_t first, std::span<const double> norms) {
    const float* actual = convert_to_floats(first, norms.size());
    const double* expected = reinterpret_cast<const double*>(expected_) + first;
    const ScoreSummary summary =
        score_elements(tolerance, actual, expected, norms.data(), norms.size(), scores_.data());
    unsaturated_count_ += summary.unsaturated_count;
    if (std::isfinite(summary.square_sum) && error_ratios_ == nullptr &&
        summary.max <= std::min(worst_score_, score_limit_)) {
      square_sum_ += summary.square_sum;
      return;
    }
    for (size_t index = 0; index < norms.size(); ++index) {
      double score = scores_[index];
      if (!std::isfinite(score)) {
        score = score_non_finite(tolerance, actual[index], expected[index], norms[index]);
      }
      if (score > score_limit_ && is_truncated_overflow(actual[index], expected[index])) score = 0;
      if (score > worst_score_) worst_unit_ = tolerance.compute_unit(expected[index], norms[index]);
      record_score(first + static_cast<int64_t>(index), score);
      square_sum_ += score * score;
    }
  }

  const Golden& golden_;
  const Declaration& plan_;
  size_t output_index_;
  const Tensor& y_;
  const std::byte* actual_;
  const std::byte* expected_;
  float* error_ratios_;
  Verification result_;
  double score_limit_ = 1;
  double worst_score_ = 0;
  double worst_unit_ = 0;
  int64_t worst_index_ = 0;
  double square_sum_ = 0;
  int64_t unsaturated_count_ = 0;
  std::array<float, chunk_size> floats_;
  std::array<double, chunk_size> scores_;
};

double get_max_error_ratio(const Verification& verification) {
  return verification.accuracy ? verification.accuracy->max / verification.accuracy->max_limit : -1;
}

}  // namespace

Verification verify_outputs(const Golden& golden, const Declaration& plan,
                            std::span<const std::byte* const> outputs, ErrorRatios* error_ratios) {
  Verification result;
  int64_t mismatch_count = 0;
  int64_t element_count = 0;
  if (error_ratios != nullptr) error_ratios->clear();
  for (size_t index = 0; index < outputs.size(); ++index) {
    const int64_t size = golden.problem.outputs[index].elements();
    float* ratios = error_ratios != nullptr ? error_ratios->emplace_back(size).data() : nullptr;
    const auto output = OutputVerifier(golden, plan, index, outputs[index], ratios).verify();
    mismatch_count += output.mismatch_count;
    element_count += size;
    if (result.worst) continue;
    if (output.worst || get_max_error_ratio(output) > get_max_error_ratio(result)) result = output;
  }
  result.mismatch_count = mismatch_count;
  result.element_count = element_count;
  if (mismatch_count > 0) {
    result.error_message = std::format("{} of {} elements {} not match", mismatch_count,
                                       element_count, mismatch_count == 1 ? "does" : "do");
  }
  return result;
}

std::optional<std::string> check_precision(const Golden& golden, const Declaration& plan) {
  for (size_t index = 0; index < golden.expected.size(); ++index) {
    const SumBound* bound = golden.find_sum_bound(index);
    if (bound == nullptr || plan.arithmetic <= bound->min_precision) continue;
    // TF32 represents f16 and bf16 operands exactly.
    if (plan.arithmetic == Arithmetic::tf32 && bound->operand_dtype != DType::f32) continue;
    return std::format("the plan declares {} arithmetic, and the case allows no less than {}",
                       name(plan.arithmetic), name(bound->min_precision));
  }
  return std::nullopt;
}

std::optional<std::string> check_verifiable(const Golden& golden, const Declaration& plan) {
  const bool only_copies = std::ranges::all_of(golden.description.outputs, [](const auto& output) {
    return std::holds_alternative<BitExact>(output.error_model);
  });
  if (plan.algorithm_class != AlgorithmClass::fft || only_copies) return std::nullopt;
  for (size_t input = 0; input < golden.inputs.size(); ++input) {
    const Tensor& x = golden.problem.inputs[input];
    for (int64_t index = 0, count = x.constant ? 0 : x.elements(); index < count; ++index) {
      if (!std::isfinite(load(x.dtype, golden.inputs[input].data(), index))) {
        return "an FFT spreads NaN and infinity over the entire output";
      }
    }
  }
  return std::nullopt;
}

}  // namespace kernelgold
