#include "engines/cudnn/legacy.hpp"

#include <cmath>
#include <utility>

namespace kernelgold::cudnn {
namespace {

// The scaling factors are floats for every type but double.
constexpr float one = 1;
constexpr float zero = 0;

void throw_unsupported_on_error(cudnnStatus_t status, std::string_view call) {
  decline_unless(status == CUDNN_STATUS_SUCCESS, call, ": ", cudnnGetErrorString(status));
}

std::vector<int> narrow_to_int(const Shape& values) {
  decline_unless(std::in_range<int>(std::ranges::max(values)), "legacy cuDNN has 32-bit indices");
  return {values.begin(), values.end()};
}

template <class Owner, class Descriptor>
void create_descriptor(Owner& owner, cudnnStatus_t (*creator)(Descriptor*)) {
  Descriptor descriptor = nullptr;
  check_cudnn(creator(&descriptor), "creating a descriptor");
  owner.reset(descriptor);
}

TensorDescriptor make_tensor_descriptor(const Tensor& tensor) {
  constexpr std::array types{CUDNN_DATA_FLOAT, CUDNN_DATA_HALF, CUDNN_DATA_BFLOAT16,
                             CUDNN_DATA_UINT8, CUDNN_DATA_INT8, CUDNN_DATA_INT32};
  TensorDescriptor descriptor;
  create_descriptor(descriptor, cudnnCreateTensorDescriptor);
  throw_unsupported_on_error(
      cudnnSetTensorNdDescriptor(descriptor.get(), types.at(static_cast<size_t>(tensor.dtype)),
                                 tensor.rank(), narrow_to_int(tensor.shape).data(),
                                 narrow_to_int(tensor.strides()).data()),
      "cudnnSetTensorNdDescriptor");
  return descriptor;
}

}  // namespace

void check_cudnn(cudnnStatus_t status, std::string_view call) {
  if (status != CUDNN_STATUS_SUCCESS) {
    throw std::runtime_error(concat(call, ": ", cudnnGetErrorString(status)));
  }
}

LegacyPooling::LegacyPooling(const Layer& layer)
    : x_(make_tensor_descriptor(layer.x)), y_(make_tensor_descriptor(layer.y)) {
  const cudnnPoolingMode_t mode = layer.main_operation == MainOperation::max ? CUDNN_POOLING_MAX
                                  : layer.main_operation == MainOperation::average_with_padding
                                      ? CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING
                                      : CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING;
  create_descriptor(pooling_, cudnnCreatePoolingDescriptor);
  throw_unsupported_on_error(cudnnSetPoolingNdDescriptor(pooling_.get(), mode, CUDNN_PROPAGATE_NAN,
                                                         static_cast<int>(layer.window.size()),
                                                         narrow_to_int(layer.window).data(),
                                                         narrow_to_int(layer.pads_begin).data(),
                                                         narrow_to_int(layer.strides).data()),
                             "cudnnSetPoolingNdDescriptor");

  // Its padding is the same at both ends. That is equivalent if the output shape is unchanged.
  std::vector<int> shape(layer.y.rank());
  throw_unsupported_on_error(
      cudnnGetPoolingNdForwardOutputDim(pooling_.get(), x_.get(), layer.y.rank(), shape.data()),
      "cudnnGetPoolingNdForwardOutputDim");
  decline_unless(shape == narrow_to_int(layer.y.shape),
                 "cuDNN has no engine for this uneven padding or ceil mode");
}

void LegacyPooling::run(cudnnHandle_t handle, const Addresses& addresses) const {
  check_cudnn(cudnnPoolingForward(handle, pooling_.get(), &one, x_.get(), addresses.x, &zero,
                                  y_.get(), addresses.y),
              "cudnnPoolingForward");
}

LegacyEpilogue::LegacyEpilogue(const Layer& layer) : y_(make_tensor_descriptor(layer.y)) {
  decline_unless(is_float(layer.y.dtype), "cuDNN has no engine for this 8-bit convolution");
  if (layer.bias) bias_ = make_tensor_descriptor(*layer.bias);
  if (!layer.activation.present()) return;
  const auto [low, high] = layer.activation;
  decline_unless(low == 0, "cuDNN has no engine for this clamp");
  const bool clipped = std::isfinite(high);
  create_descriptor(activation_, cudnnCreateActivationDescriptor);
  throw_unsupported_on_error(
      cudnnSetActivationDescriptor(activation_.get(),
                                   clipped ? CUDNN_ACTIVATION_CLIPPED_RELU : CUDNN_ACTIVATION_RELU,
                                   CUDNN_PROPAGATE_NAN, clipped ? high : 0),
      "cudnnSetActivationDescriptor");
}

void LegacyEpilogue::run(cudnnHandle_t handle, const Addresses& addresses) const {
  if (bias_) {
    check_cudnn(
        cudnnAddTensor(handle, &one, bias_.get(), addresses.bias, &one, y_.get(), addresses.y),
        "cudnnAddTensor");
  }
  if (activation_) {
    check_cudnn(cudnnActivationForward(handle, activation_.get(), &one, y_.get(), addresses.y,
                                       &zero, y_.get(), addresses.y),
                "cudnnActivationForward");
  }
}

}  // namespace kernelgold::cudnn
