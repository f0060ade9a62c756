// Keeps a CUDA stream busy until the host releases it.
#pragma once

#include <cuda_runtime_api.h>

namespace kernelgold::device {

// In mapped host memory, so that both sides see it while the kernel runs.
struct HoldFlags {
  volatile int released;
  volatile int timed_out;
};

// Queues a kernel that spins until `released` is set, or sets `timed_out` after a second.
cudaError_t hold_stream(cudaStream_t stream, HoldFlags* flags_on_device);

}  // namespace kernelgold::device
