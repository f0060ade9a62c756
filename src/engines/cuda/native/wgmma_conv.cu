// The main loop of the wgmma convolution. wgmma_conv.hpp defines its terms.
#include <wgmma.cuh>

#include "engines/cuda/native/wgmma_epilogue.cuh"

namespace kernelgold::cuda {
namespace {

struct SharedHeader {
  Barrier full[max_stage_count];   // The stage's copy has ended.
  Barrier empty[max_stage_count];  // Every warp has finished with the stage.
  alignas(128) float bias[256];
};
static_assert(sizeof(SharedHeader) == shared_header_bytes);

// A position in the ring of stages.
struct StageCursor {
  int stage = 0;
  int parity = 0;

  DEVICE_FUNCTION void advance(int stage_count) {
    if (++stage < stage_count) return;
    stage = 0;
    parity ^= 1;
  }
};

// For a step of weights without swizzling: core matrices of 8 columns by 16 bytes, 128 bytes apart
// along the terms and 256 along the columns. Every field is in units of 16 bytes.
DEVICE_FUNCTION uint64_t make_descriptor(const std::byte* weights) {
  return (get_shared_address(weights) & 0x3ffff) / 16 | uint64_t{128 / 16} << 16 |
         uint64_t{256 / 16} << 32;
}

// Adds one chunk's products to `sums`.
template <WgmmaKernel kernel>
DEVICE_FUNCTION void multiply_chunk(float (&sums)[kernel.tile_width / 2], Fragments<kernel>& a,
                                    const std::byte* weights) {
  const uint64_t b_high = make_descriptor(weights);
  const auto multiply_part = [](auto& d, const uint32_t* a_part, uint64_t b_part, bool accumulate) {
#pragma unroll
    for (int step = 0; step < kernel.get_chunk_steps(); ++step) {
      issue_wgmma<kernel.type, kernel.tile_width>(d, a_part + 4 * step,
                                                  b_part + step * kernel.get_step_bytes() / 16,
                                                  accumulate || step > 0);
    }
  };
  if constexpr (kernel.splits_operands) {
    // Tensor cores round their sums toward zero. To bound that bias, they sum one chunk only, and
    // take the small products first. The product of the two low parts is below f32's roundoff.
    float chunk_sums[kernel.tile_width / 2];
    pin_registers(chunk_sums);
    fence_wgmma();
    multiply_part(chunk_sums, a.low, b_high, false);
    multiply_part(chunk_sums, a.high, b_high + kernel.get_part_bytes() / 16, true);
    multiply_part(chunk_sums, a.high, b_high, true);
    wait_for_wgmma();
    pin_registers(chunk_sums);
#pragma unroll
    for (int i = 0; i < kernel.tile_width / 2; ++i) sums[i] += chunk_sums[i];
  } else {
    pin_registers(sums);
    fence_wgmma();
    multiply_part(sums, a.high, b_high, true);
    wait_for_wgmma();
    pin_registers(sums);
  }
}

template <WgmmaKernel kernel>
DEVICE_FUNCTION Tile locate_tile(const WgmmaConvParams& params, std::byte* shared) {
  unsigned index = blockIdx.x;
  const int first_column = pop_coordinate(index, params.column_tiles) * kernel.tile_width;
  const int group = pop_coordinate(index, params.groups);
  const int tile_rows = blockDim.x / warpgroup_threads * warpgroup_rows;
  const int first_row = index * tile_rows;
  return {.first_row = first_row,
          .row_count = min(tile_rows, params.row_count - first_row),
          .group = group,
          .first_filter = group * params.group_filters + first_column,
          .filter_count = min(kernel.tile_width, params.group_filters - first_column),
          .pitch = get_tile_pitch(tile_rows, kernel.tile_width,
                                  kernel.vector_loads || params.channels_last),
          .sums = reinterpret_cast<float*>(shared)};
}

// The options are scalars because nvcc cannot name a kernel that has a class as template argument.
template <DType type, bool splits_operands, int tile_width, bool vector_loads>
__global__ void __launch_bounds__(
    2 * warpgroup_threads,
    (WgmmaKernel{type, splits_operands, tile_width, vector_loads}.get_max_warpgroups() / 2))
    compute_wgmma_conv(const __grid_constant__ WgmmaConvParams params) {
  constexpr WgmmaKernel kernel{type, splits_operands, tile_width, vector_loads};
  constexpr int stage_bytes = kernel.get_stage_bytes();
  auto& header = *reinterpret_cast<SharedHeader*>(get_shared_memory());
  std::byte* stages = get_shared_memory() + shared_header_bytes;

  const int first_chunk = params.chunk_count * blockIdx.z / gridDim.z;
  const int chunk_count = params.chunk_count * (blockIdx.z + 1) / gridDim.z - first_chunk;
  const int weight_tile = blockIdx.x % (params.column_tiles.value * params.groups.value);
  const std::byte* global_stages =
      params.stages + (int64_t{weight_tile} * params.chunk_count + first_chunk) * stage_bytes;
  const auto load_stage = [&](int stage, int chunk) {
    copy_bulk(stages + stage * stage_bytes, global_stages + int64_t{chunk} * stage_bytes,
              stage_bytes, &header.full[stage]);
  };
  if (threadIdx.x == 0) {
#pragma unroll
    for (int stage = 0; stage < max_stage_count; ++stage) {
      init_barrier(&header.full[stage], 1);
      init_barrier(&header.empty[stage], blockDim.x / 32);
    }
    fence_barrier_init();
#pragma unroll 1
    for (int chunk = 0; chunk < min(chunk_count, params.stage_count); ++chunk) {
      load_stage(chunk, chunk);
    }
  }

  const Tile tile = locate_tile<kernel>(params, stages);
  const int row = tile.first_row + threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4;
  const Row<type> rows[2] = {locate_row<type>(params, row, tile.group),
                             locate_row<type>(params, row + 8, tile.group)};
  uint32_t loaded[16];
  gather_chunk<kernel>(loaded, rows,
                       params.gather_table + first_chunk * kernel.get_chunk_entries());
#pragma unroll 1
  for (int column = threadIdx.x; column < tile_width; column += blockDim.x) {
    const bool adds_bias = blockIdx.z == 0 && column < tile.filter_count;
    header.bias[column] = adds_bias ? __ldg(params.bias + tile.first_filter + column) : 0;
  }
  __syncthreads();

  float sums[tile_width / 2] = {};
  StageCursor current;
  StageCursor previous;
#pragma unroll 1
  for (int chunk = 0; chunk < chunk_count; ++chunk) {
    Fragments<kernel> fragments = make_fragments<kernel>(loaded);
    pin_registers(fragments.high);
    if constexpr (splits_operands) pin_registers(fragments.low);
    const std::byte* weights = stages + current.stage * stage_bytes;
    wait_for_barrier(&header.full[current.stage], current.parity);
    if (chunk + 1 < chunk_count) {
      gather_chunk<kernel>(loaded, rows, weights + kernel.get_weight_bytes());
    }
    multiply_chunk<kernel>(sums, fragments, weights);
    __syncwarp();
    if (threadIdx.x % 32 == 0) arrive_at_barrier(&header.empty[current.stage]);
    // Refilling the previous stage lets one warpgroup run a chunk ahead of the other, so that one
    // of them keeps the tensor cores busy.
    const int next_chunk = chunk - 1 + params.stage_count;
    if (threadIdx.x == 0 && chunk > 0 && next_chunk < chunk_count) {
      wait_for_barrier(&header.empty[previous.stage], previous.parity);
      load_stage(previous.stage, next_chunk);
    }
    __syncwarp();
    previous = current;
    current.advance(params.stage_count);
  }

  __syncthreads();
  write_tile<kernel>(params, tile, sums, header.bias);
  gridDim.z > 1 ? sync_cluster() : __syncthreads();
  params.vector_stores ? store_tile<kernel, 4>(params, tile) : store_tile<kernel, 1>(params, tile);
  // A block's shared memory must outlive the other blocks' reads.
  if (gridDim.z > 1) sync_cluster_relaxed();
}

template <DType type, bool splits_operands, int... tile_widths>
const void* select_tile_width(const WgmmaKernel& kernel) {
  return select_kernel<tile_widths...>(kernel.tile_width, [&](auto width) {
    return kernel.vector_loads
               ? get_kernel_handle<compute_wgmma_conv<type, splits_operands, width(), true>>()
               : get_kernel_handle<compute_wgmma_conv<type, splits_operands, width(), false>>();
  });
}

}  // namespace

const void* find_wgmma_kernel(const WgmmaKernel& kernel) {
  if (kernel.splits_operands) return select_tile_width<DType::f32, true, 32, 64, 96, 128>(kernel);
  if (kernel.type == DType::f32) return select_tile_width<DType::f32, false, 64, 128>(kernel);
  return kernel.type == DType::f16 ? select_tile_width<DType::f16, false, 64, 128, 256>(kernel)
                                   : select_tile_width<DType::bf16, false, 64, 128, 256>(kernel);
}

}  // namespace kernelgold::cuda
