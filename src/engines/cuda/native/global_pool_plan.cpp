// Launches global_pool.cu.
#include <bit>

#include "engines/cuda/native/candidates.hpp"
#include "engines/cuda/native/global_pool.hpp"
#include "gpu/estimate.hpp"
#include "gpu/narrow.hpp"

namespace kernelgold::cuda {
namespace {

// Seven blocks of this size fit a multiprocessor, and keep enough loads in flight.
constexpr int64_t max_block_bytes = 32 << 10;
constexpr int64_t max_pixel_count = 1024;  // Eight f32 planes fill such a block.

bool covers_input(const Axis& axis) {
  return !axis.adaptive && axis.output == 1 && axis.window == axis.input && axis.pad_begin == 0 &&
         axis.span() == axis.window;
}

}  // namespace

PlanCandidates list_global_pool_candidates(const Problem& problem, const Pool& pool,
                                           CudaBackend& backend) {
  const int64_t pixel_count = pool.window.inputs();
  const bool channels_last = pool.x.channels_last() && pool.channels > 1;
  if ((pool.kind != PoolKind::max && pool.kind != PoolKind::average) ||
      !std::ranges::all_of(pool.window.axes, covers_input) || pixel_count > max_pixel_count ||
      (channels_last && pool.channels % 4 != 0)) {
    return {};
  }
  GlobalPoolParams params{.pixel_count = static_cast<int>(pixel_count),
                          .is_max = pool.kind == PoolKind::max,
                          .clamp = {pool.activation.low, pool.activation.high}};
  KernelLaunch launch{.kernel = find_global_pool_kernel(pool.x.dtype, channels_last),
                      .thread_count = block_threads};
  if (channels_last) {
    params.channel_vectors = static_cast<int>(pool.channels / 4);
    params.image_blocks = gpu::make_divisor(ceil_div(params.channel_vectors, global_pool_vectors));
    launch.cluster_count = pool.batch * params.image_blocks.value;
    launch.shared_bytes = block_threads * sizeof(float[4]);
  } else {
    const int64_t plane_bytes = pixel_count * static_cast<int64_t>(size_of(pool.x.dtype));
    params.plane_count = static_cast<int>(pool.batch * pool.channels);
    // Fewer planes per block, if the grid would otherwise leave multiprocessors idle.
    const int64_t plane_limit = std::min(max_block_bytes / plane_bytes,
                                         int64_t{params.plane_count / backend.get_target().units});
    params.block_planes =
        std::bit_floor<unsigned>(std::clamp<int64_t>(plane_limit, 8, block_threads));
    params.plane_threads = gpu::make_divisor(block_threads / params.block_planes);
    launch.cluster_count = ceil_div(params.plane_count, params.block_planes);
    launch.shared_bytes = static_cast<int>(params.block_planes * plane_bytes);
  }
  const auto make_plan = [=, &problem, &backend] {
    auto plan = std::make_unique<NativePlan<GlobalPoolParams>>(backend, problem, launch);
    plan->params = params;
    plan->params.x = plan->input(0);
    plan->params.y = plan->output(0);
    return plan;
  };
  const gpu::Work work{
      .instructions = 3.0 * pool.x.elements() + 60.0 * block_threads * launch.cluster_count,
      .dependent_loads = channels_last ? pixel_count / 56.0 : 1};
  return {
      {"global_pool", "global_pool", gpu::estimate_cycles(work, backend.get_target()), make_plan}};
}

}  // namespace kernelgold::cuda
