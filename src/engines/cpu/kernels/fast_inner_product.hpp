// Winograd's fast inner product (1968) computes two terms with one multiplication:
//
//     (x0 + w1) (x1 + w0) = x0 w0 + x1 w1 + x0 x1 + w0 w1
//
// The correction terms x0 x1 and w0 w1 depend only on the row or only on the column, so each is
// summed once. Applying the identity to the first two of every four words keeps both the adders and
// the multipliers busy on a processor that has separate ports for them.
//
// The additions are accurate only between values of similar magnitude. Rows and columns are
// therefore normalized first: a power of two scales each to a norm near 1. Every eighth word is
// also negated in both operands, so that the correction terms of same-signed data cancel instead of
// accumulating.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "kernelgold/operators/window.hpp"

namespace kernelgold::cpu {

struct FastInnerProductArgs {
  // Receives the normalized rows, and may alias lhs. It advances by GemmArgs::lhs_batch_stride.
  std::byte* normalized_rows;
  int64_t normalized_rows_stride;
  bool rows_normalized;  // An earlier call has filled normalized_rows and row_terms.
  // For each GEMM of the batch and each row: the normalization factor and the correction term.
  float* row_terms;
  // For each GEMM of the batch: the columns' normalization factors, then their negated corrections.
  const float* column_terms;
};

inline constexpr int64_t row_term_floats = 4;  // Two are unused.

// Includes padding, because the last tile may read the terms of rows beyond `rows`.
constexpr int64_t get_row_terms_bytes(int64_t rows) {
  return (rows + 8) * row_term_floats * int64_t{sizeof(float)};
}

constexpr bool is_pair_start(int64_t word) { return word % 4 == 0; }
constexpr float get_normalization_sign(int64_t word) { return word % 8 == 0 ? -1 : 1; }

// Returns the power of two nearest to the norm, within the range of f32, or 0 for a norm of 0.
inline double get_normalization_factor(double sum_of_squares) {
  if (sum_of_squares == 0 || !std::isfinite(sum_of_squares)) return sum_of_squares;
  return std::ldexp(1.0, std::clamp((std::ilogb(sum_of_squares) + 1) >> 1, -149, 127));
}

// A step of the fast inner product holds twice as many operands, which leaves registers for 20
// accumulators. Combining two tile heights covers almost any row count without padding.
struct FastInnerProductTiles {
  constexpr explicit FastInnerProductTiles(int64_t vectors)
      : large_rows(vectors > 2 ? 5 : 8), small_rows(vectors > 2 ? 4 : 6) {}

  constexpr int64_t get_tile_count(int64_t rows) const { return ceil_div(rows, large_rows); }
  constexpr int64_t get_large_tile_count(int64_t rows) const {
    return ceil_div(std::max<int64_t>(rows - get_tile_count(rows) * small_rows, 0),
                    large_rows - small_rows);
  }
  constexpr int64_t get_padded_row_count(int64_t rows) const {
    return get_tile_count(rows) * small_rows +
           get_large_tile_count(rows) * (large_rows - small_rows);
  }

  int64_t large_rows;
  int64_t small_rows;
};

}  // namespace kernelgold::cpu
