#include "device/hold_stream.hpp"

namespace kernelgold::device {
namespace {

// Far above the time that queueing takes, and below the two seconds of a display's watchdog.
constexpr unsigned long long timeout_ns = 1000000000;

__device__ unsigned long long read_clock_ns() {
  unsigned long long time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

__global__ void spin_until_released(HoldFlags* flags) {
  const unsigned long long start = read_clock_ns();
  while (flags->released == 0) {
    if (read_clock_ns() - start > timeout_ns) {
      flags->timed_out = 1;
      return;
    }
  }
}

}  // namespace

cudaError_t hold_stream(cudaStream_t stream, HoldFlags* flags_on_device) {
  void* arguments[] = {&flags_on_device};
  return cudaLaunchKernel(spin_until_released, dim3(1), dim3(1), arguments, 0, stream);
}

}  // namespace kernelgold::device
