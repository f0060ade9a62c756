// From a block's accumulators to y. The tile passes through shared memory, which coalesces the
// stores in both layouts and lets the blocks of a cluster add their partial sums.
#pragma once

#include "engines/cuda/native/wgmma_gather.cuh"

namespace kernelgold::cuda {

struct Tile {
  int first_row, row_count;
  int group, first_filter, filter_count;  // filter_count leaves out the columns that pad the tile.
  int pitch;
  float* sums;  // In shared memory.
};

template <WgmmaKernel kernel>
DEVICE_FUNCTION void write_tile(const WgmmaConvParams& params, const Tile& tile,
                                const float (&sums)[kernel.tile_width / 2], const float* bias) {
  constexpr float scale = kernel.type == DType::f32 ? 1 / (operand_scale * operand_scale) : 1;
  const int row = threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4;
  const int column = threadIdx.x % 4 * 2;
  const auto for_each_pair = [&](auto write_pair) {
#pragma unroll
    for (int i = 0; i < kernel.tile_width / 2; i += 2) {
      const auto biases = *reinterpret_cast<const Vector<float, 2>*>(bias + column + i / 4 * 8);
      write_pair(row + i % 4 * 4, column + i / 4 * 8, fmaf(sums[i], scale, biases.elements[0]),
                 fmaf(sums[i + 1], scale, biases.elements[1]));
    }
  };
  if (kernel.vector_loads || params.channels_last) {
    constexpr int pitch = get_tile_pitch(0, kernel.tile_width, true);
    for_each_pair([&](int m, int n, float first, float second) {
      *reinterpret_cast<Vector<float, 2>*>(tile.sums + m * pitch + n) = {first, second};
    });
  } else {
    for_each_pair([&](int m, int n, float first, float second) {
      tile.sums[n * tile.pitch + m] = first;
      tile.sums[(n + 1) * tile.pitch + m] = second;
    });
  }
}

// Calls visit(line, position, y) for each of this thread's vectors of `count` outputs. A line of
// the tile is a pixel if channels are last, or else a filter. The cluster's blocks take turns.
template <WgmmaKernel kernel, int count>
DEVICE_FUNCTION void for_each_output(const WgmmaConvParams& params, const Tile& tile, auto visit) {
  const bool channels_last = kernel.vector_loads || params.channels_last;
  const int filters = params.groups.value * params.group_filters;
  const int line_count = channels_last ? tile.row_count : tile.filter_count;
  const int line_length = channels_last ? tile.filter_count : tile.row_count;
  const int line_stride = channels_last ? filters : params.output_pixels.value;
  // The threads on one line cover 32 outputs, which divides every tile.
  constexpr int line_threads = 32 / count;
  const int block_lines = blockDim.x / line_threads;
#pragma unroll 1
  for (int position = threadIdx.x % line_threads * count; position < line_length; position += 32) {
    unsigned image = tile.first_row + position;
    const int pixel = pop_coordinate(image, params.output_pixels);
    auto* y = static_cast<Bits<kernel.type>*>(params.y) +
              (channels_last ? tile.first_row * filters + tile.first_filter + position
                             : (image * filters + tile.first_filter) * line_stride + pixel);
    visit(blockIdx.z * block_lines + threadIdx.x / line_threads, line_count,
          gridDim.z * block_lines, position, y, line_stride);
  }
}

// One output with plain f32 arithmetic.
template <WgmmaKernel kernel>
DEVICE_FUNCTION float recompute_output(const WgmmaConvParams& params, int row_index, int filter) {
  const auto row = locate_row<DType::f32>(params, row_index, filter / params.group_filters);
  const int term_count = params.chunk_count * kernel.get_chunk_terms();
  const float* weights = params.table_weights + int64_t{filter} * term_count;
  float sum = 0;
#pragma unroll 1
  for (int term = 0; term < term_count; ++term) {
    const GatherEntry entry = params.gather_table[term / kernel.get_load_terms()];
    if (!row.contains(entry)) continue;
    const uint32_t bits =
        __ldg(offset_pointer(row.origin, entry.byte_offset) + term % kernel.get_load_terms());
    sum = fmaf(__uint_as_float(bits), weights[term], sum);
  }
  return sum + params.bias[filter];
}

template <WgmmaKernel kernel, int count>
DEVICE_FUNCTION void store_tile(const WgmmaConvParams& params, const Tile& tile) {
  using Sums = Vector<float, count>;
  const bool channels_last = kernel.vector_loads || params.channels_last;
  for_each_output<kernel, count>(
      params, tile,
      [&](int first_line, int line_count, int line_step, int position, auto* y, int line_stride) {
        float nan_if_not_finite = 0;
        const auto store_line = [&](int line, const Sums& sums) {
#pragma unroll
          for (const float sum : sums.elements) nan_if_not_finite = fmaf(sum, 0, nan_if_not_finite);
          store_outputs<kernel.type, count>(y + line * line_stride, sums.elements, params.clamp);
        };
        const auto get_sums = [&](int line) {
          return reinterpret_cast<const Sums*>(tile.sums + line * tile.pitch + position);
        };
        if (gridDim.z == 1) {
#pragma unroll 2
          for (int line = first_line; line < line_count; line += line_step) {
            store_line(line, Sums(*get_sums(line)));
          }
        } else {
#pragma unroll 1
          for (int line = first_line; line < line_count; line += line_step) {
            Sums total{};
#pragma unroll
            for (int rank = 0; rank < max_split_count; ++rank) {
              Sums part{};
              if (rank < static_cast<int>(gridDim.z)) part = *map_to_block(get_sums(line), rank);
#pragma unroll
              for (int i = 0; i < count; ++i) total.elements[i] += part.elements[i];
            }
            store_line(line, total);
          }
        }
        // Splitting an infinite operand gives NaN, and operand_scale may overflow a finite sum.
        if constexpr (kernel.type == DType::f32) {
          if (nan_if_not_finite == 0) return;
#pragma unroll 1
          for (int line = first_line; line < line_count; line += line_step) {
#pragma unroll 1
            for (int i = 0; i < count; ++i) {
              const float sum = recompute_output<kernel>(
                  params, tile.first_row + (channels_last ? line : position + i),
                  tile.first_filter + (channels_last ? position + i : line));
              store_outputs<kernel.type, 1>(y + line * line_stride + i, &sum, params.clamp);
            }
          }
        }
      });
}

}  // namespace kernelgold::cuda
