// A placeholder for your library. It does not depend on kernelgold.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

struct PoolShape {
  struct Axis {
    int64_t input, output, window, stride, dilation, padding;
  };
  int64_t planes;  // Images times channels.
  Axis height, width;
};

// Queues the work on the stream. Both tensors are f32, channels first, in device memory.
cudaError_t max_pool(const PoolShape& shape, const void* x, void* y, cudaStream_t stream);
