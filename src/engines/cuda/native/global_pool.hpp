// The interface of global_pool.cu: the maximum or average of each whole plane, for small planes.
#pragma once

#include "engines/cuda/native/kernel_types.hpp"

namespace kernelgold::cuda {

// With channels last, a block takes one image and this many vectors of four channels.
inline constexpr int global_pool_vectors = 32;

struct GlobalPoolParams {
  const void* x;
  void* y;
  int pixel_count;
  bool is_max;
  Clamp clamp;
  // Channels first: a block copies block_planes (a multiple of 8) planes to shared memory, and
  // plane_threads (a power of two up to 32) adjacent threads reduce each.
  int plane_count, block_planes;
  gpu::Divisor plane_threads;
  // Channels last.
  int channel_vectors;
  gpu::Divisor image_blocks;
};

const void* find_global_pool_kernel(DType type, bool channels_last);

}  // namespace kernelgold::cuda
