#include <cmath>

#include "engines/cuda/native/common.cuh"
#include "engines/cuda/native/global_pool.hpp"

namespace kernelgold::cuda {
namespace {

template <bool is_max>
struct Reducer {
  static constexpr float identity = is_max ? -INFINITY : 0;

  DEVICE_FUNCTION static float combine(float first, float second) {
    return is_max ? max_nan(first, second) : first + second;
  }
  DEVICE_FUNCTION static float finalize(float total, int count) {
    return is_max ? total : total / static_cast<float>(count);
  }
};

// A warp cannot load short planes one by one without wasting most of each transaction, so the block
// loads all of its planes as one range.
template <DType type, class Operation>
DEVICE_FUNCTION void reduce_planes(const GlobalPoolParams& params) {
  const int first_plane = blockIdx.x * params.block_planes;
  const int plane_count = min(params.block_planes, params.plane_count - first_plane);
  const auto* planes = reinterpret_cast<const Bits<type>*>(
      load_to_shared(static_cast<const Bits<type>*>(params.x) + first_plane * params.pixel_count,
                     plane_count * params.pixel_count * sizeof(Bits<type>)));
  unsigned index = threadIdx.x;
  const int member = pop_coordinate(index, params.plane_threads);
  const int plane = min(static_cast<int>(index), plane_count - 1);
  const int step = params.plane_threads.value;
  float total = Operation::identity;
#pragma unroll 8
  for (int pixel = member; pixel < params.pixel_count; pixel += step) {
    total = Operation::combine(total,
                               convert_to_float<type>(planes[plane * params.pixel_count + pixel]));
  }
#pragma unroll 1
  for (int distance = step / 2; distance > 0; distance /= 2) {
    total = Operation::combine(total, __shfl_xor_sync(~0U, total, distance));
  }
  if (member > 0 || static_cast<int>(index) >= plane_count) return;
  total = Operation::finalize(total, params.pixel_count);
  store_outputs<type, 1>(static_cast<Bits<type>*>(params.y) + (first_plane + plane), &total,
                         params.clamp);
}

// Each warp takes every eighth pixel, and the first adds the warps' totals.
template <DType type, class Operation>
DEVICE_FUNCTION void reduce_pixels(const GlobalPoolParams& params) {
  constexpr int warp_count = block_threads / global_pool_vectors;
  constexpr int loads_in_flight = 7;  // All of a 7 x 7 plane.
  unsigned image = blockIdx.x;
  const int vector = pop_coordinate(image, params.image_blocks) * global_pool_vectors +
                     threadIdx.x % global_pool_vectors;
  const int warp = threadIdx.x / global_pool_vectors;
  const auto* x = static_cast<const Packed4<type>*>(params.x) +
                  (image * params.pixel_count * params.channel_vectors +
                   min(vector, params.channel_vectors - 1));
  constexpr float identity = Operation::identity;
  Vector<float, 4> totals{identity, identity, identity, identity};
#pragma unroll 1
  for (int first = warp; first < params.pixel_count; first += loads_in_flight * warp_count) {
    Packed4<type> loaded[loads_in_flight];
#pragma unroll
    for (int i = 0; i < loads_in_flight; ++i) {
      const int pixel = min(first + i * warp_count, params.pixel_count - 1);
      loaded[i] = load_read_only(x + pixel * params.channel_vectors);
    }
#pragma unroll
    for (int i = 0; i < 4 * loads_in_flight; ++i) {
      const bool exists = first + i / 4 * warp_count < params.pixel_count;
      float& total = totals.elements[i % 4];
      total =
          Operation::combine(total, exists ? unpack_element<type>(loaded[i / 4], i % 4) : identity);
    }
  }
  auto* partials = reinterpret_cast<Vector<float, 4>*>(get_shared_memory()) + threadIdx.x;
  *partials = totals;
  __syncthreads();
  if (warp > 0 || vector >= params.channel_vectors) return;
#pragma unroll
  for (int lane = 0; lane < 4; ++lane) {
    float& total = totals.elements[lane];
#pragma unroll
    for (int other = 1; other < warp_count; ++other) {
      total = Operation::combine(total, partials[other * global_pool_vectors].elements[lane]);
    }
    total = Operation::finalize(total, params.pixel_count);
  }
  store_outputs<type, 4>(
      static_cast<Bits<type>*>(params.y) + 4 * (image * params.channel_vectors + vector),
      totals.elements, params.clamp);
}

template <DType type, bool channels_last>
__global__ void __launch_bounds__(block_threads)
    compute_global_pool(const __grid_constant__ GlobalPoolParams params) {
  if constexpr (channels_last) {
    params.is_max ? reduce_pixels<type, Reducer<true>>(params)
                  : reduce_pixels<type, Reducer<false>>(params);
  } else {
    params.is_max ? reduce_planes<type, Reducer<true>>(params)
                  : reduce_planes<type, Reducer<false>>(params);
  }
}

}  // namespace

const void* find_global_pool_kernel(DType type, bool channels_last) {
  return select_float_kernel(type, [&](auto selected) {
    return channels_last ? get_kernel_handle<compute_global_pool<selected(), true>>()
                         : get_kernel_handle<compute_global_pool<selected(), false>>();
  });
}

}  // namespace kernelgold::cuda
