#include "engines/cuda/native/wgmma_tiling.hpp"

#include <cmath>

#include "gpu/estimate.hpp"

namespace kernelgold::cuda {
namespace {

// Of one multiprocessor, and what CUDA reserves of it for each block.
constexpr int unit_shared_bytes = 228 << 10;
constexpr int reserved_shared_bytes = 1 << 10;

int get_shared_bytes(const Conv& conv, const WgmmaTiling& tiling) {
  const int width = tiling.kernel.tile_width;
  const bool channels_last = conv.x.channels_last();
  const int tile_floats = (channels_last ? tiling.tile_rows : width) *
                          get_tile_pitch(tiling.tile_rows, width, channels_last);
  return shared_header_bytes + std::max(tiling.stage_count * tiling.kernel.get_stage_bytes(),
                                        tile_floats * int{sizeof(float)});
}

double estimate_cycles(const WgmmaTiling& tiling, const gpu::Target& target) {
  const WgmmaKernel& kernel = tiling.kernel;
  const int warpgroups = tiling.tile_rows / warpgroup_rows;
  const double chunks = ceil_div(tiling.chunk_count, tiling.split_count);
  const double blocks = ceil_div(tiling.launch.cluster_count * tiling.split_count,
                                 tiling.split_count > 2 ? 120 : target.units);
  const double resident =
      std::min(kernel.get_max_warpgroups() / warpgroups,
               unit_shared_bytes / (tiling.launch.shared_bytes + reserved_shared_bytes));
  const double tensor =
      kernel.get_chunk_steps() * (kernel.splits_operands ? 3 : 1) * kernel.tile_width / 2.0;
  const double chunk =
      std::max(warpgroups * std::max(tensor, 250.0), kernel.get_stage_bytes() / 32.0);
  const double waves = std::ceil(blocks / resident);
  return gpu::launch_cycles + chunks * std::max(blocks * chunk, waves * (tensor + 500)) +
         waves * 2000 + blocks * 6.0 * kernel.tile_width * warpgroups +
         (tiling.split_count > 1 ? 1000 : 0);
}

// Up to the first width that covers a group's filters.
std::vector<WgmmaKernel> list_kernels(const Conv& conv) {
  const DType type = conv.x.dtype;
  const bool splits_operands = type == DType::f32 && conv.precision == Arithmetic::f32;
  const bool vector_loads =
      conv.x.channels_last() && conv.group_channels() * size_of(type) % 16 == 0;
  std::vector<WgmmaKernel> kernels;
  for (const int width : {32, 64, 96, 128, 256}) {
    const WgmmaKernel kernel{type, splits_operands, width, vector_loads};
    if (find_wgmma_kernel(kernel) == nullptr) continue;
    kernels.push_back(kernel);
    if (width >= conv.group_filters()) break;
  }
  return kernels;
}

}  // namespace

std::string WgmmaTiling::get_name() const {
  return concat("wgmma_", tile_rows, "x", kernel.tile_width,
                split_count > 1 ? concat("_split_", split_count) : "");
}

std::vector<WgmmaTiling> list_tilings(const Conv& conv, const gpu::Target& target) {
  std::vector<WgmmaTiling> tilings;
  for (const WgmmaKernel& kernel : list_kernels(conv)) {
    const int64_t chunk_count = ceil_div(conv.terms(), kernel.get_chunk_terms());
    const int64_t weight_tiles = conv.groups * ceil_div(conv.group_filters(), kernel.tile_width);
    if (weight_tiles * chunk_count > target.index_limit / kernel.get_stage_bytes()) continue;
    for (const int tile_rows : {warpgroup_rows, 2 * warpgroup_rows}) {
      const int64_t tile_count =
          weight_tiles * ceil_div(conv.batch * conv.window.outputs(), tile_rows);
      for (const int split_count : {1, 2, 3, 4, 6, max_split_count}) {
        if (split_count > chunk_count) break;
        if (!kernel.splits_operands && conv.terms() > split_count * gpu::max_tensor_core_terms)
          continue;
        WgmmaTiling tiling{
            .kernel = kernel,
            .tile_rows = tile_rows,
            .split_count = split_count,
            .stage_count = std::min<int>(ceil_div(chunk_count, split_count), max_stage_count),
            .chunk_count = static_cast<int>(chunk_count)};
        tiling.launch = {.kernel = find_wgmma_kernel(kernel),
                         .cluster_count = tile_count,
                         .cluster_size = split_count,
                         .thread_count = tile_rows / warpgroup_rows * warpgroup_threads,
                         .shared_bytes = get_shared_bytes(conv, tiling)};
        tiling.cycles = estimate_cycles(tiling, target);
        tilings.push_back(tiling);
        // A split only serves to fill the device.
        if (tile_count * split_count >= 4 * target.units) break;
      }
    }
  }
  return tilings;
}

}  // namespace kernelgold::cuda
