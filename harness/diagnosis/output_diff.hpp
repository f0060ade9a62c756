// One actual output together with its expected values and its errors.
#pragma once

#include <cmath>

#include "cases/golden.hpp"

namespace kernelgold {

// Indices are channels first.
struct OutputDiff {
  const Golden& golden;
  const Declaration& plan;
  size_t output_index;
  const std::byte* bytes;
  std::span<const float> error_ratios;
  float threshold;  // A larger error ratio counts as a mismatch.

  const Tensor& tensor() const { return golden.problem.outputs[output_index]; }
  int64_t size() const { return std::ssize(error_ratios); }
  bool is_mismatch(int64_t index) const { return error_ratios[index] > threshold; }
  double load_actual(int64_t index) const { return load(tensor().dtype, bytes, index); }
  double load_expected(int64_t index) const { return golden.load_expected(output_index, index); }
};

// A pattern is reported only if random errors would produce it with a lower probability.
inline constexpr double significance_level = 1e-4;

// `probability` is that of one random mismatch fitting the pattern.
inline bool is_significant(double probability, int64_t mismatch_count) {
  return std::pow(probability, static_cast<double>(mismatch_count)) < significance_level;
}

}  // namespace kernelgold
