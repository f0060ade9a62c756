// cuDNN's deprecated calls, for the parts of a layer that no engine of the graph interface takes.
#pragma once

#include "device/cuda_device.hpp"
#include "engines/cudnn/graph.hpp"

namespace kernelgold::cudnn {

// Throws std::runtime_error, with the call and the cause, unless `status` is success.
void check_cudnn(cudnnStatus_t status, std::string_view call);

using TensorDescriptor = device::Owned<cudnnTensorDescriptor_t, cudnnDestroyTensorDescriptor>;

// Both constructors need no GPU, and throw Unsupported for what the calls cannot express.

// A layer's pooling operation.
class LegacyPooling {
 public:
  explicit LegacyPooling(const Layer& layer);
  void run(cudnnHandle_t handle, const Addresses& addresses) const;

 private:
  TensorDescriptor x_;
  TensorDescriptor y_;
  device::Owned<cudnnPoolingDescriptor_t, cudnnDestroyPoolingDescriptor> pooling_;
};

// A layer's bias and activation, in place. Few engines can fuse them, and in f32 fewer still.
class LegacyEpilogue {
 public:
  explicit LegacyEpilogue(const Layer& layer);
  void run(cudnnHandle_t handle, const Addresses& addresses) const;

 private:
  TensorDescriptor y_;
  TensorDescriptor bias_;
  device::Owned<cudnnActivationDescriptor_t, cudnnDestroyActivationDescriptor> activation_;
};

}  // namespace kernelgold::cudnn
