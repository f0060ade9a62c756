#include "engines/cuda/native/common.cuh"
#include "engines/cuda/native/row_split.hpp"

namespace kernelgold::cuda {
namespace {

template <class Unit>
__global__ void __launch_bounds__(block_threads)
    split_rows(const __grid_constant__ RowSplitParams params) {
  constexpr int vector_units = 16 / sizeof(Unit);
  const int first_row = blockIdx.x * params.block_rows;
  const int row_count = min(params.block_rows, params.row_count - first_row);
  const auto* rows = reinterpret_cast<const Unit*>(
      load_to_shared(static_cast<const Unit*>(params.x) + first_row * params.row_length,
                     row_count * params.row_length * sizeof(Unit)));
#pragma unroll 1
  for (int part_index = 0; part_index < params.part_count; ++part_index) {
    const RowSplitPart& part = params.parts[part_index];
    const int length = part.length.value;
    const auto read_unit = [&](unsigned index) {
      const int column = pop_coordinate(index, part.length);
      return rows[index * params.row_length + part.start + column];
    };
    Unit* output = static_cast<Unit*>(part.output) + first_row * length;
    const int vector_end = row_count * length / vector_units * vector_units;
#pragma unroll 1
    for (int first = threadIdx.x * vector_units; first < vector_end;
         first += block_threads * vector_units) {
      Vector<Unit, vector_units> units;
#pragma unroll
      for (int i = 0; i < vector_units; ++i) units.elements[i] = read_unit(first + i);
      uint4 words;
      memcpy(&words, &units, sizeof(words));
      *reinterpret_cast<uint4*>(output + first) = words;
    }
    const int tail = vector_end + threadIdx.x;
    if (tail < row_count * length) output[tail] = read_unit(tail);
  }
}

}  // namespace

const void* find_row_split_kernel(int unit_bytes) {
  return unit_bytes == 1   ? get_kernel_handle<split_rows<uint8_t>>()
         : unit_bytes == 2 ? get_kernel_handle<split_rows<uint16_t>>()
         : unit_bytes == 4 ? get_kernel_handle<split_rows<uint32_t>>()
                           : get_kernel_handle<split_rows<uint64_t>>();
}

}  // namespace kernelgold::cuda
