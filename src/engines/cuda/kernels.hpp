// The shared kernels, as nvcc compiled them.
#pragma once

#include <cstddef>

namespace kernelgold::gpu {

// The CUDA runtime's handle of all_kernels[kernel].
const void* get_portable_kernel(size_t kernel);

}  // namespace kernelgold::gpu
