// Loads the rows of the implicit matrix from x straight into wgmma's register fragments. A table
// of offsets and a mask of valid taps give every stride, dilation, padding and layout one path.
#pragma once

#include "engines/cuda/native/common.cuh"
#include "engines/cuda/native/wgmma_conv.hpp"

namespace kernelgold::cuda {

template <DType type>
struct Row {
  const Bits<type>* origin;  // Of the window. It may lie in the padding, outside x.
  uint32_t tap_mask;

  DEVICE_FUNCTION bool contains(GatherEntry entry) const {
    return (~tap_mask & entry.tap_bits) == 0;
  }
};

// A row beyond row_count contains no entry.
template <DType type>
DEVICE_FUNCTION Row<type> locate_row(const WgmmaConvParams& params, int row, int group) {
  unsigned index = min(row, params.row_count - 1);
  int offset = group * params.x_group_stride;
  uint32_t tap_mask = 0;
#pragma unroll
  for (const ConvAxis& axis : params.axes) {
    const int start = pop_coordinate(index, axis.output) * axis.stride - axis.pad_begin;
    offset += start * axis.x_stride;
#pragma unroll 1
    for (int tap = 0; tap < axis.window; ++tap) {
      tap_mask |= uint32_t{is_in_range(start + tap * axis.dilation, axis.input)}
                  << (axis.first_tap_bit + tap);
    }
  }
  offset += static_cast<int>(index) * params.x_image_stride;
  return {static_cast<const Bits<type>*>(params.x) + offset, row < params.row_count ? tap_mask : 0};
}

// Fills loaded[2 * i + r] with this thread's value i (0 to 7) of row r: a word of a vector, or one
// element. A thread's entries come in pairs, so that one instruction reads two.
template <WgmmaKernel kernel>
DEVICE_FUNCTION void gather_chunk(uint32_t (&loaded)[16], const Row<kernel.type> (&rows)[2],
                                  const void* entries) {
  const auto* pairs = static_cast<const Vector<GatherEntry, 2>*>(entries) + threadIdx.x % 4;
#pragma unroll
  for (int pair_index = 0; pair_index < kernel.get_chunk_loads() / 2; ++pair_index) {
    const auto pair = pairs[4 * pair_index];
#pragma unroll
    for (int slot = 0; slot < 4; ++slot) {
      const int load = 2 * pair_index + slot / 2;
      const int r = slot % 2;
      const GatherEntry entry = pair.elements[slot / 2];
      const auto* source = offset_pointer(rows[r].origin, entry.byte_offset);
      if constexpr (kernel.vector_loads) {
        uint4 words{};
        if (rows[r].contains(entry)) words = __ldg(reinterpret_cast<const uint4*>(source));
        loaded[8 * load + r] = words.x;
        loaded[8 * load + 2 + r] = words.y;
        loaded[8 * load + 4 + r] = words.z;
        loaded[8 * load + 6 + r] = words.w;
      } else {
        loaded[2 * load + r] = rows[r].contains(entry) ? __ldg(source) : 0;
      }
    }
  }
}

// The A operands of one chunk: four registers per step. `low` is set for f32 only.
template <WgmmaKernel kernel>
struct Fragments {
  uint32_t high[4 * kernel.get_chunk_steps()];
  uint32_t low[4 * kernel.get_chunk_steps()];
};

template <WgmmaKernel kernel>
DEVICE_FUNCTION Fragments<kernel> make_fragments(const uint32_t (&loaded)[16]) {
  Fragments<kernel> fragments;
#pragma unroll
  for (int i = 0; i < 4 * kernel.get_chunk_steps(); ++i) {
    if constexpr (kernel.type == DType::f32) {
      // Veltkamp's splitting, with operand_scale folded into its constants. `high` has 11
      // significant bits, and high + low is exactly value * operand_scale.
      const float value = __uint_as_float(loaded[i]);
      const float shifted = __fmul_rn(value, 8193 * operand_scale);
      fragments.high[i] = __float_as_uint(fmaf(value, -8192 * operand_scale, shifted));
      fragments.low[i] = __float_as_uint(fmaf(value, 8193 * operand_scale, -shifted));
    } else if constexpr (kernel.vector_loads) {
      fragments.high[i] = loaded[i];
    } else {
      fragments.high[i] = loaded[i / 2 * 4 + i % 2] | loaded[i / 2 * 4 + i % 2 + 2] << 16;
    }
  }
  return fragments;
}

}  // namespace kernelgold::cuda
