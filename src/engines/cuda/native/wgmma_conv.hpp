// The interface of wgmma_conv.cu: convolution as an implicit matrix product on Hopper's tensor
// cores. A row of the product is an output pixel, a column is a filter, and a term is one product
// of an output's sum. The main loop takes one chunk of terms per iteration.
#pragma once

#include "engines/cuda/native/kernel_types.hpp"

namespace kernelgold::cuda {

inline constexpr int warpgroup_threads = 128;
inline constexpr int warpgroup_rows = 64;
inline constexpr int max_stage_count = 3;
inline constexpr int max_split_count = 8;  // The largest portable cluster.

// f32 operands are multiplied by this before they are split into TF32 parts, so that no part of a
// subnormal operand underflows. Outputs that overflow as a result (beyond 2^80) are recomputed.
inline constexpr float operand_scale = 0x1p24F;

// One load of x, relative to the origin of a row's window.
struct GatherEntry {
  uint32_t byte_offset;
  // The load's tap on each axis, as bits of ConvAxis::first_tap_bit + tap. It is in bounds for a
  // row whose tap mask has them all. No mask has bit 31, which marks a load that pads the chunk.
  uint32_t tap_bits;
};

// The choices that are compiled into a kernel.
struct WgmmaKernel {
  DType type;
  bool splits_operands;  // Reaches f32 accuracy with three TF32 products per term.
  int tile_width;        // Columns per block.
  bool vector_loads;     // 16 bytes of adjacent channels per load, or else one element.

  constexpr int get_element_bytes() const { return type == DType::f32 ? 4 : 2; }
  constexpr int get_load_terms() const { return vector_loads ? 16 / get_element_bytes() : 1; }
  // Per row and thread. Four threads share a row, and each has two rows in 16 registers.
  constexpr int get_chunk_loads() const { return vector_loads ? 2 : 8; }
  constexpr int get_chunk_entries() const { return 4 * get_chunk_loads(); }
  constexpr int get_chunk_terms() const { return get_chunk_entries() * get_load_terms(); }
  // A step is one wgmma, which takes 32 bytes of each row and column.
  constexpr int get_chunk_steps() const { return get_chunk_terms() * get_element_bytes() / 32; }
  constexpr int get_step_bytes() const { return 32 * tile_width; }
  constexpr int get_part_bytes() const { return get_chunk_steps() * get_step_bytes(); }
  // A stage holds a chunk's weights (the high part, then any low part), and then the gather entries
  // of the next chunk.
  constexpr int get_weight_bytes() const { return (splits_operands ? 2 : 1) * get_part_bytes(); }
  constexpr int get_stage_bytes() const { return get_weight_bytes() + 32 * sizeof(GatherEntry); }
  // Per multiprocessor, as limited by registers.
  constexpr int get_max_warpgroups() const {
    return (splits_operands ? 2 : 1) * tile_width > 128 ? 2 : 4;
  }
};

// Shared memory holds barriers and biases in this many bytes, and then the stages. After the main
// loop, the output tile replaces the stages.
inline constexpr int shared_header_bytes = 128 + 256 * sizeof(float);

// The distance in floats between the output tile's lines, which run along y's contiguous axis. The
// padding avoids bank conflicts when the accumulators are written.
constexpr int get_tile_pitch(int row_count, int tile_width, bool channels_last) {
  return channels_last ? tile_width + 8 : row_count + 4;
}

struct ConvAxis {
  gpu::Divisor output;
  int input, window, stride, dilation, pad_begin;
  int x_stride;
  int first_tap_bit;
};

// The grid is (tiles, 1, splits). The blocks of one tile form a cluster, and share its chunks.
struct WgmmaConvParams {
  const void* x;
  void* y;
  const std::byte* stages;          // [group][column tile][chunk]
  const GatherEntry* gather_table;  // [chunk][entry]
  const float* table_weights;       // f32 only: [filter][chunk][entry][term of the load], unsplit.
  const float* bias;                // [filter]
  ConvAxis axes[3];                 // Width, height, depth.
  gpu::Divisor column_tiles, groups, output_pixels;
  int x_image_stride, x_group_stride;
  int row_count, group_filters, chunk_count, stage_count;
  Clamp clamp;
  bool channels_last;
  bool vector_stores;  // The extent of y's contiguous axis is a multiple of 4.
};

// Null for a combination that is not compiled.
const void* find_wgmma_kernel(const WgmmaKernel& kernel);

}  // namespace kernelgold::cuda
