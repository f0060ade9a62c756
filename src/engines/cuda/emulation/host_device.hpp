// A device whose memory is the host's, and whose work is done when it is queued.
#pragma once

#include "device/device.hpp"

namespace kernelgold::cuda::emulation {

class HostDevice : public device::Device {
 public:
  // It has an H100's properties, so that it gets the same plans.
  HostDevice();

  std::unique_ptr<device::Memory> allocate(size_t bytes) override;
  void copy(device::Address from, device::Address to, size_t bytes) override;
  void synchronize() override {}

 private:
  double time_between_events(const std::function<void()>& queue_work, bool hold) override;
};

// Throws std::runtime_error unless the range lies in one buffer that a plan has an address for, and
// starts at a multiple of `alignment`.
void check_global_read(const void* address, size_t byte_count, size_t alignment);

}  // namespace kernelgold::cuda::emulation
