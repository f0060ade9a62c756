// A plan that is one launch of a native kernel.
#pragma once

#include "engines/cuda/backend.hpp"

namespace kernelgold::cuda {

template <class Params>
class NativePlan : public device::DevicePlan {
 public:
  NativePlan(CudaBackend& backend, const Problem& problem, const KernelLaunch& launch)
      : DevicePlan(backend.get_device(), problem), backend_(backend), launch_(launch) {
    backend.load_kernel(launch);
  }

  using DevicePlan::input;
  using DevicePlan::output;

  template <class Value>
  const Value* upload_array(std::string name, const std::vector<Value>& values) {
    return static_cast<const Value*>(add_constant(std::move(name), device::bytes_of(values)));
  }

  void run() override {
    const void* arguments[] = {&params};
    backend_.launch_kernel(launch_, arguments);
  }

  Params params{};

 private:
  CudaBackend& backend_;
  KernelLaunch launch_;
};

}  // namespace kernelgold::cuda
