// An OpenCL device, with a context and one in-order queue.
#pragma once

#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#include <CL/opencl.hpp>
#include <string_view>

#include "device/device.hpp"

namespace kernelgold::device {

// Throws std::runtime_error, with the call and the code, unless `status` is CL_SUCCESS.
void check_opencl(cl_int status, std::string_view call);

class OpenClDevice : public Device {
 public:
  // Devices are counted over all platforms, GPUs first. Throws Unsupported if there is none such.
  explicit OpenClDevice(int index);

  const cl::Device& handle() const { return device_; }
  const cl::Context& context() const { return context_; }
  const cl::CommandQueue& queue() const { return queue_; }
  // Throws with the compiler's log if `source` fails to compile.
  cl::Program build(const std::string& source, const std::string& options) const;

  std::unique_ptr<Memory> allocate(size_t bytes) override;
  void copy(Address from, Address to, size_t bytes) override;
  void synchronize() override;

 private:
  double time_between_events(const std::function<void()>& queue_work, bool hold) override;

  cl::Device device_;
  cl::Context context_;
  cl::CommandQueue queue_;
};

}  // namespace kernelgold::device
