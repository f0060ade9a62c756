#include "verification/integer_rounding.hpp"

#include <cmath>
#include <format>

namespace kernelgold {
namespace {

struct ErrorSum {
  double sum = 0;
  double count = 0;

  void add(double actual, double expected) {
    sum += actual - std::round(expected);
    ++count;
  }
};

double round_tie(double value, double zero_point, IntegerRounding rule) {
  switch (rule) {
    case IntegerRounding::ties_to_even:
      return std::nearbyint(value - zero_point) + zero_point;
    case IntegerRounding::ties_to_even_with_offset:
      return std::nearbyint(value);
    case IntegerRounding::ties_away:
      return std::round(value - zero_point) + zero_point;
    default:
      return std::ceil(value);
  }
}

// A fault in one lane or tail hardly changes the mean of the entire output. Values within a quarter
// step of an integer survive double rounding, and truncation misrounds half of them.
std::string find_biased_slice(const Golden& golden, size_t output_index, const std::byte* actual) {
  constexpr double min_count = 32;
  constexpr double max_bias = 0.35;
  const Tensor& y = golden.problem.outputs[output_index];
  const Shape strides = y.strides();
  for (int axis = 0; axis < y.rank(); ++axis) {
    std::vector<ErrorSum> slices(y.shape[axis]);
    for (int64_t index = 0, size = y.elements(); index < size; ++index) {
      const double value = golden.load_expected(output_index, index);
      const double distance = std::abs(value - std::round(value));
      if (distance == 0 || distance >= 0.25) continue;
      slices[index / strides[axis] % y.shape[axis]].add(load(y.dtype, actual, index), value);
    }
    for (size_t index = 0; index < slices.size(); ++index) {
      const auto [sum, count] = slices[index];
      if (count < min_count || std::abs(sum / count) <= max_bias) continue;
      return std::format("the rounding is biased by {:+.2f} steps at index {} of axis {}",
                         sum / count, index, axis);
    }
  }
  return "";
}

}  // namespace

std::vector<int64_t> find_misrounded_ties(const Golden& golden, size_t output_index,
                                          IntegerRounding rule, const std::byte* actual) {
  std::vector<int64_t> indices;
  if (golden.bound != Bound::exact) return indices;
  const Tensor& y = golden.problem.outputs[output_index];
  for (int64_t index = 0, size = y.elements(); index < size; ++index) {
    const double value = golden.load_expected(output_index, index);
    if (value - std::floor(value) == 0.5 &&
        load(y.dtype, actual, index) != round_tie(value, y.zero_point(), rule)) {
      indices.push_back(index);
    }
  }
  return indices;
}

std::string check_rounding_bias(const Golden& golden, size_t output_index,
                                const std::byte* actual) {
  const Tensor& y = golden.problem.outputs[output_index];
  // Errors are grouped by the value's sign, because truncation towards zero cancels across both.
  ErrorSum sides[2];
  for (int64_t index = 0, size = y.elements(); index < size; ++index) {
    const double value = golden.load_expected(output_index, index);
    const double fraction = value - std::floor(value);
    // An integer is saturated or needs no rounding, and a tie may round either way.
    if (fraction == 0 || fraction == 0.5) continue;
    sides[value > y.zero_point() ? 1 : 0].add(load(y.dtype, actual, index), value);
  }
  for (const auto& [sum, count] : sides) {
    // The mean error is at most 0.25 for double rounding, and 0.5 for truncation. A term's standard
    // deviation is at most 0.5, and the limit adds five standard errors.
    if (count > 0 && std::abs(sum / count) > 0.25 + 2.5 / std::sqrt(count)) {
      return std::format("the rounding is biased by {:+.2f} steps on average", sum / count);
    }
  }
  return find_biased_slice(golden, output_index, actual);
}

}  // namespace kernelgold
