// A problem in cuDNN's terms. Nothing here needs a GPU, or cuDNN itself.
#pragma once

#include <optional>

#include "kernelgold/operators/window.hpp"

namespace kernelgold::cudnn {

enum class MainOperation { convolution, max, average_with_padding, average_without_padding };

// Tensors have two or three spatial axes. Constants too have the layout of x.
struct Layer {
  MainOperation main_operation = MainOperation::convolution;
  Tensor x;
  Tensor y;
  std::optional<Tensor> weights;
  Shape window, strides, dilations, pads_begin, pads_end;

  // The epilogue, in execution order.
  std::optional<Tensor> bias;
  std::optional<Tensor> scales;  // Of an 8-bit output, one per filter.
  Activation activation;         // In units of y's scale.

  Arithmetic precision = Arithmetic::f32;
  std::vector<float> scale_values;

  bool has_epilogue() const { return bias || scales || activation.present(); }
  Layer remove_epilogue() const;
};

// Throws Invalid, or Unsupported with what cuDNN lacks.
Layer make_layer(const Problem& problem);

// The weights' bytes, in their layout.
std::vector<std::byte> arrange_weights(const Layer& layer);

}  // namespace kernelgold::cudnn
