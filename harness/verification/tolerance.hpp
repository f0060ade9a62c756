// The error that a plan may make on an output with a SumBound. docs/verdict.md derives it.
#pragma once

#include <cmath>

#include "cases/golden.hpp"

namespace kernelgold {

// The tolerance of one OperandBlock. With y the exact result, an element's score is
//
//   max(0, |actual - y| - allowance) / unit
//   allowance = allowance + allowance_per_value * |y| + allowance_per_binade * 2^exponent(y)
//   unit      = unit + unit_per_value * |y| + unit_per_norm * data_norm
struct BlockTolerance {
  double allowance = 0;
  double allowance_per_value = 0;
  double allowance_per_binade = 0;
  double smallest_normal = 0;  // Of the output's type; the lower limit of 2^exponent(y).
  double unit = 0;
  double unit_per_value = 0;
  double unit_per_norm = 0;
  // The saturation bounds. Saturated outputs are excluded from the root mean square.
  double low = 0;
  double high = 0;

  double compute_unit(double y, double data_norm) const {
    return unit + unit_per_value * std::abs(y) + unit_per_norm * data_norm;
  }
};

// With fewer elements, the root mean square of a correct kernel can exceed its limit.
inline constexpr int64_t min_elements_for_rms = 64;

struct ScoreLimits {
  double max;
  double rms;
};

class Tolerance {
 public:
  Tolerance(const SumBound& sum, const Tensor& y, Bound bound, const Declaration& plan);

  BlockTolerance derive_block_tolerance(const OperandBlock& block) const;
  double get_sum_roundoff() const;

  AlgorithmClass algorithm;  // The class whose limits apply.
  Arithmetic arithmetic;
  ScoreLimits limits;

 private:
  void add_output_rounding(BlockTolerance& result, const OperandBlock& block) const;
  void add_summation(BlockTolerance& result, const OperandBlock& block) const;
  void add_underflow(BlockTolerance& result, const OperandBlock& block) const;

  const SumBound& sum_;
  const Tensor& y_;
  Bound bound_;
  const Declaration& plan_;
};

}  // namespace kernelgold
