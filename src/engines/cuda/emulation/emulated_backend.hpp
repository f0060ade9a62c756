// The `cuda` engine's own source, run on the CPU. It exists for tests only.
#pragma once

#include "engines/cuda/emulation/host_device.hpp"
#include "engines/cuda/emulation/runtime.hpp"

namespace kernelgold::cuda::emulation {

class EmulatedBackend : public CudaBackend {
 public:
  explicit EmulatedBackend(int /*device_index*/ = 0) {}

  device::Device& get_device() override { return device_; }
  std::string get_library() const override { return "CUDA emulation"; }
  bool has_wgmma() const override { return true; }
  void load_kernel(const KernelLaunch& /*launch*/) override {}
  void launch_kernel(const KernelLaunch& launch, const void** arguments) override {
    run_grid(launch, arguments);
  }

 private:
  const device::Properties& get_properties() const override { return device_.properties(); }

  HostDevice device_;
};

}  // namespace kernelgold::cuda::emulation
