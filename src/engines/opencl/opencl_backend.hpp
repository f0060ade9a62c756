// Builds the shared kernels with an OpenCL driver, each when it is first needed.
#pragma once

#include "device/opencl_device.hpp"
#include "gpu/backend.hpp"

namespace kernelgold::opencl {

class OpenClBackend : public gpu::Backend {
 public:
  // `warp_tiles` is source for the three functions of conv_tensor_core.cl that OpenCL lacks. Tests
  // supply it, to run the rest of that kernel.
  explicit OpenClBackend(int device_index, std::string warp_tiles = "");

  device::Device& get_device() override { return device_; }
  gpu::Target get_target() const override;
  std::string get_library() const override;
  void load(size_t kernel) override;
  void launch(const gpu::Launch& launch) override;

 private:
  device::OpenClDevice device_;
  cl_device_fp_config fp_config_;
  std::string warp_tiles_;
  std::array<cl::Kernel, gpu::kernel_count> kernels_;
};

}  // namespace kernelgold::opencl
