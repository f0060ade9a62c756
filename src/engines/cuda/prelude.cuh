// CUDA's definitions of the macros that the shared kernels use. Each source is included as the body
// of a class template, whose parameters stand where OpenCL has -D flags.
#pragma once

#include <mma.h>

#include <ptx.cuh>
#include <type_traits>

#include "gpu/kernel_list.hpp"

#define FUNCTION static __device__ __forceinline__
#define GLOBAL
#define LOCAL
#define THREAD threadIdx.x
#define GROUP blockIdx.x
#define BARRIER __syncthreads()
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")

// Opens the class's body. Elements are kept as bits, so that moving one cannot change a NaN.
#define ELEMENT_TYPES                                                    \
  using Element = BySize<TYPE, unsigned char, unsigned short, unsigned>; \
  using Element4 = BySize<TYPE, uchar4, ushort4, uint4>;                 \
  using Sum = BySize<TYPE, int, float, float>;                           \
  using Sum4 = BySize<TYPE, int4, float4, float4>;                       \
  using Total = BySize<TYPE, long, float, float>;                        \
  using WarpTile = WarpTileOf<TYPE>;                                     \
  FUNCTION Sum4 splat(Sum value) { return {value, value, value, value}; }

namespace kernelgold::gpu {

template <int type, class OneByte, class TwoBytes, class FourBytes>
using BySize =
    std::conditional_t<type == BYTE, OneByte, std::conditional_t<type == F32, FourBytes, TwoBytes>>;

template <class Sum, class Sum4>
FUNCTION Sum4 multiply_add(Sum factor, Sum4 factors, Sum4 sums) {
  return {factor * factors.x + sums.x, factor * factors.y + sums.y, factor * factors.z + sums.z,
          factor * factors.w + sums.w};
}

FUNCTION unsigned multiply_high(unsigned first, unsigned second) { return __umulhi(first, second); }
FUNCTION int round_to_int(float value) { return __float2int_rn(value); }
FUNCTION unsigned get_f32_bits(float value) { return __float_as_uint(value); }
FUNCTION float from_f32_bits(unsigned bits) { return __uint_as_float(bits); }
FUNCTION float from_f16_bits(unsigned short bits) { return cuda::convert_from_f16(bits); }
FUNCTION unsigned short get_f16_bits(float value) { return cuda::convert_to_f16x2(value, 0); }

namespace wmma = nvcuda::wmma;

// The 32 x 32 sums of one warp. All of the warp must make each call, with the same arguments.
// engines/opencl/tests/warp_tiles.cl spells out what the three functions do.
template <int type>
struct WarpTileOf {
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> quarters[2][2];
};

template <int type>
FUNCTION void clear_warp_tile(WarpTileOf<type>* tile) {
  UNROLL
  for (int quarter = 0; quarter < 4; ++quarter) {
    wmma::fill_fragment(tile->quarters[quarter / 2][quarter % 2], 0.0F);
  }
}

// Adds the products of 32 rows and 32 columns. Each is 16 adjacent terms, `pitch` from the next.
template <int type>
FUNCTION void multiply_warp_tile(WarpTileOf<type>* tile, const unsigned short* rows,
                                 const unsigned short* columns, unsigned pitch) {
  using Half = std::conditional_t<type == F16, __half, __nv_bfloat16>;
  wmma::fragment<wmma::matrix_a, 16, 16, 16, Half, wmma::row_major> left[2];
  wmma::fragment<wmma::matrix_b, 16, 16, 16, Half, wmma::col_major> right[2];
  UNROLL
  for (int side = 0; side < 2; ++side) {
    const unsigned start = 16 * side * pitch;
    wmma::load_matrix_sync(left[side], reinterpret_cast<const Half*>(rows + start), pitch);
    wmma::load_matrix_sync(right[side], reinterpret_cast<const Half*>(columns + start), pitch);
  }
  UNROLL
  for (int quarter = 0; quarter < 4; ++quarter) {
    auto& sums = tile->quarters[quarter / 2][quarter % 2];
    wmma::mma_sync(sums, left[quarter / 2], right[quarter % 2], sums);
  }
}

template <int type>
FUNCTION void store_warp_tile(const WarpTileOf<type>* tile, float* target, unsigned pitch,
                              bool by_rows) {
  UNROLL
  for (int quarter = 0; quarter < 4; ++quarter) {
    const unsigned row = 16 * (quarter / 2);
    const unsigned column = 16 * (quarter % 2);
    wmma::store_matrix_sync(target + (by_rows ? row * pitch + column : column * pitch + row),
                            tile->quarters[quarter / 2][quarter % 2], pitch,
                            by_rows ? wmma::mem_row_major : wmma::mem_col_major);
  }
}

}  // namespace kernelgold::gpu
