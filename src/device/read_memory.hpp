// Reads device memory only to bring it into the cache.
#pragma once

#include <cuda_runtime_api.h>

namespace kernelgold::device {

// Queues a kernel that reads `bytes` bytes, a multiple of 16. `memory` must hold zeros.
cudaError_t read_memory(cudaStream_t stream, void* memory, size_t bytes);

}  // namespace kernelgold::device
