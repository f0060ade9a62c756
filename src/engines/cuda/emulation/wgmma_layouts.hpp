// Where wgmma keeps the elements of a warp's 16 rows. tests/cute_layouts.cpp compares these
// functions with CUTLASS's.
#pragma once

namespace kernelgold::cuda::emulation {

struct FragmentSlot {
  int lane;
  int index;  // Of the lane's register.
};

// `word` is one of the eight 32-bit words in a row of A.
constexpr FragmentSlot locate_a_word(int row, int word) {
  return {row % 8 * 4 + word % 4, word / 4 * 2 + row / 8};
}

constexpr FragmentSlot locate_sum(int row, int column) {
  return {row % 8 * 4 + column % 8 / 2, column / 8 * 4 + row / 8 * 2 + column % 2};
}

}  // namespace kernelgold::cuda::emulation
