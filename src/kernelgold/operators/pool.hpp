// Pooling: windowed, global or adaptive.
#pragma once

#include "kernelgold/operators/registry.hpp"

namespace kernelgold {

enum class PoolKind { max, average, l2, rms };

struct Pool {
  static constexpr std::string_view name = "pool";
  static const OperatorDef& get_definition();

  // Throws Invalid, or Unsupported for another operator or an unknown attribute.
  explicit Pool(const Problem& problem);

  Tensor x;
  Tensor y;
  int64_t batch;
  int64_t channels;
  PoolKind kind;
  Window window;
  bool count_padding;
  Activation activation;
  Arithmetic precision;

  // Returns one axis's factor in the divisor of an average or a root mean square. It is at least 1,
  // so that a window entirely in the overhang gives zero.
  int64_t divisor(const Taps& taps) const {
    return std::max<int64_t>(count_padding ? taps.padded_count : taps.count, 1);
  }
  // Whether some window contains no input element. Its result is then zero.
  bool has_empty_window() const;
  Description describe() const;
  // `x_data` is in x's layout. It and the constants must outlive the result.
  ExactValue make_exact_value(const void* x_data) const;
};

}  // namespace kernelgold
