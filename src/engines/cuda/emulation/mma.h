// The warp matrix functions that prelude.cuh uses. A fragment's layout is unspecified, so here the
// warp's first lane holds the whole 16 x 16 matrix.
#pragma once

#include "engines/cuda/emulation/builtins.hpp"

struct __half {
  static constexpr auto type = kernelgold::DType::f16;
  uint16_t bits;
};
struct __nv_bfloat16 {
  static constexpr auto type = kernelgold::DType::bf16;
  uint16_t bits;
};

namespace nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum layout_t { mem_row_major, mem_col_major };

// A's rows and B's columns are both `values[index]`.
template <class Use, int m, int n, int k, class Element, class Layout = void>
struct fragment {
  float values[16][16];
};

void for_each_element(auto visit) {
  for (int index = 0; threadIdx.x % 32 == 0 && index < 256; ++index) visit(index / 16, index % 16);
}

void fill_fragment(auto& matrix, float value) {
  for_each_element([&](int row, int column) { matrix.values[row][column] = value; });
}

template <class Element>
void load_matrix_sync(auto& matrix, const Element* source, unsigned pitch) {
  for_each_element([&](int line, int term) {
    matrix.values[line][term] = kernelgold::load(Element::type, source, line * pitch + term);
  });
}

void mma_sync(auto& d, const auto& a, const auto& b, const auto& c) {
  for_each_element([&](int row, int column) {
    double sum = c.values[row][column];
    for (int term = 0; term < 16; ++term)
      sum += double{a.values[row][term]} * b.values[column][term];
    d.values[row][column] = static_cast<float>(sum);
  });
}

void store_matrix_sync(float* destination, const auto& matrix, unsigned pitch, layout_t layout) {
  for_each_element([&](int row, int column) {
    destination[layout == mem_row_major ? row * pitch + column : column * pitch + row] =
        matrix.values[row][column];
  });
}

}  // namespace nvcuda::wmma
