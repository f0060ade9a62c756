#include "verification/correlation.hpp"

#include <cmath>
#include <map>
#include <set>

namespace kernelgold {
namespace {

// Equal terms are rounded equally, however a kernel scales or transforms them. Terms count as equal
// within one `ulp`, and the errors of different values are independent.
double estimate_repeated_term_error(std::span<const double> terms, double ulp) {
  struct Bin {
    double sum = 0;
    double square_sum = 0;
  };
  std::map<double, Bin> bins;
  for (const double term : terms) {
    const double error = std::min(std::abs(term), ulp / 2);
    Bin& bin = bins[std::floor(term / ulp)];
    bin.sum += error;
    bin.square_sum += error * error;
  }
  double covariance = 0;
  for (const auto& [key, bin] : bins) covariance += bin.sum * bin.sum - bin.square_sum;
  return std::sqrt(std::max(covariance, 0.0));
}

// Adding a term to a multiple of `ulp` has an error that depends only on the term's remainder. The
// errors cancel in every order if the remainders are uniform, which Kuiper's statistic measures.
double estimate_remainder_error(std::span<const double> terms, double ulp) {
  constexpr double margin = 1.0 / 64;  // Remainders this near 0 or 1 have almost no error.
  std::vector<double> remainders;
  std::array<double, 2> small_errors{};
  for (const double term : terms) {
    const double remainder = term / ulp - std::floor(term / ulp);
    if (remainder > margin && remainder < 1 - margin) {
      remainders.push_back((remainder - margin) / (1 - 2 * margin));
    } else {
      small_errors[remainder > margin ? 1 : 0] += std::min(remainder, 1 - remainder);
    }
  }
  std::ranges::sort(remainders);
  const auto count = static_cast<double>(remainders.size());
  double low = 0;
  double high = 0;
  for (double rank = 0; const double remainder : remainders) {
    low = std::min(low, rank - count * remainder);
    high = std::max(high, ++rank - count * remainder);
  }
  const double excess = std::max(high - low - 1.5 * std::sqrt(count), 0.0);
  return (excess / 2 + std::ranges::max(small_errors)) * ulp;
}

// The error of the sum in its least favourable order.
double estimate_summation_error(const ElementTerms& element, double roundoff) {
  std::vector<double> terms;
  std::array<double, 2> sums_by_sign{};
  for (const auto& [data, weight] : element.operands) {
    const double term = data * weight;
    if (term != 0) terms.push_back(term);
    sums_by_sign[term > 0 ? 1 : 0] += std::abs(term);
  }
  const double max_partial_sum = std::ranges::max(sums_by_sign);
  if (!std::isnormal(max_partial_sum)) return 0;
  const double ulp = std::ldexp(2 * roundoff, std::ilogb(max_partial_sum));
  const double independent = 0.25 * std::sqrt(terms.size()) * ulp;
  return independent +
         std::max(estimate_repeated_term_error(terms, ulp), estimate_remainder_error(terms, ulp));
}

// The error of reducing the operands to 11 bits, by rounding or by truncation.
double compute_operand_error(const ElementTerms& element) {
  double largest = 0;
  for (const double offset : {0.0, 0.5}) {
    const auto reduce = [&](double value) {
      int exponent = 0;
      const double mantissa = std::ldexp(std::frexp(value, &exponent), 11);
      return std::ldexp(std::trunc(mantissa + std::copysign(offset, value)), exponent - 11);
    };
    double error = 0;
    for (const auto& [data, weight] : element.operands) {
      error += reduce(data) * reduce(weight) - data * weight;
    }
    largest = std::max(largest, std::abs(error));
  }
  return largest;
}

// Equal outputs have equal errors, so their root mean square can be near the maximum.
bool has_enough_distinct_values(const Golden& golden, size_t output_index) {
  std::set<double> values;
  for (int64_t index = 0, count = golden.problem.outputs[output_index].elements();
       index < count && std::ssize(values) < min_elements_for_rms; ++index) {
    const double value = golden.load_expected(output_index, index);
    if (std::isfinite(value)) values.insert(value);
  }
  return std::ssize(values) == min_elements_for_rms;
}

}  // namespace

ScoreLimits derive_correlated_limits(const Golden& golden, size_t output_index,
                                     const Tolerance& tolerance, int64_t index, double unit) {
  const ElementTerms element =
      golden.find_sum_bound(output_index)->list_terms(golden.list_input_pointers(), index);
  double error = estimate_summation_error(element, tolerance.get_sum_roundoff());
  if (tolerance.arithmetic != Arithmetic::f32) error += compute_operand_error(element);
  const double score = error * element.output_scale / unit;
  if (!std::isfinite(score)) return tolerance.limits;
  const double max_limit = std::max(tolerance.limits.max, 4 * score);
  return {max_limit, has_enough_distinct_values(golden, output_index)
                         ? std::max(tolerance.limits.rms, score)
                         : 0.75 * max_limit};
}

}  // namespace kernelgold
