// A CUDA device, with one stream.
#pragma once

#include <cuda_runtime_api.h>

#include <string_view>

#include "device/device.hpp"
#include "device/hold_stream.hpp"

namespace kernelgold::device {

// Throws std::runtime_error, with the call and the cause, unless `status` is cudaSuccess.
void check_cuda(cudaError_t status, std::string_view call);

// Owns a handle that `release` frees. Its status is dropped: after a fault every call fails.
template <auto release>
struct Release {
  void operator()(auto* handle) const { release(handle); }
};
template <class Handle, auto release>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release<release>>;

class CudaDevice : public Device {
 public:
  // Makes the device this thread's current one. Throws Unsupported if there is no driver, or no
  // such device.
  explicit CudaDevice(int index);

  cudaStream_t stream() const { return stream_.get(); }
  // Such as "9.0".
  const std::string& compute_capability() const { return compute_capability_; }

  std::unique_ptr<Memory> allocate(size_t bytes) override;
  void copy(Address from, Address to, size_t bytes) override;
  void synchronize() override;

 private:
  double time_between_events(const std::function<void()>& queue_work, bool hold) override;
  void flush_cache(Memory& buffer, size_t bytes) override;

  std::string compute_capability_;
  Owned<cudaStream_t, cudaStreamDestroy> stream_;
  Owned<cudaEvent_t, cudaEventDestroy> start_;
  Owned<cudaEvent_t, cudaEventDestroy> stop_;
  Owned<HoldFlags*, cudaFreeHost> flags_;
};

// "13.0" for CUDA's 13000.
std::string format_cuda_version(int version);

}  // namespace kernelgold::device
