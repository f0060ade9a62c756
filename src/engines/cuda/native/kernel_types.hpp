// Types and constants that the parameters of several native kernels use.
#pragma once

#include "gpu/kernel_list.hpp"
#include "kernelgold/dtype.hpp"

namespace kernelgold::cuda {

// Of every kernel but the wgmma convolution, whose plan chooses.
inline constexpr int block_threads = 256;

// The fused activation. Its bounds are infinite if there is none.
struct Clamp {
  float low, high;
};

}  // namespace kernelgold::cuda
