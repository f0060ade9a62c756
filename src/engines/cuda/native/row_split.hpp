// The interface of row_split.cu: a split of short rows into parts that are not multiples of 16
// bytes. A block copies its rows to shared memory. Each part of those rows is one range of its
// output, which the block writes 16 bytes at a time.
#pragma once

#include "engines/cuda/native/kernel_types.hpp"

namespace kernelgold::cuda {

inline constexpr int max_row_split_parts = 16;

// Lengths are in units of 1, 2, 4 or 8 bytes.
struct RowSplitPart {
  void* output;  // Aligned to 16 bytes.
  gpu::Divisor length;
  int start;
};

struct RowSplitParams {
  const void* x;
  int row_count, row_length;
  int block_rows;  // A multiple of 16, which aligns every block's range of every tensor.
  int part_count;
  RowSplitPart parts[max_row_split_parts];
};

const void* find_row_split_kernel(int unit_bytes);

}  // namespace kernelgold::cuda
