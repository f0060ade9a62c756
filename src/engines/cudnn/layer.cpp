#include "engines/cudnn/layer.hpp"

#include "kernelgold/conversions.hpp"
#include "kernelgold/errors.hpp"
#include "kernelgold/operators/conv.hpp"
#include "kernelgold/operators/pool.hpp"
#include "kernelgold/operators/split.hpp"

namespace kernelgold::cudnn {
namespace {

// cuDNN has no operations on one axis, so a 1-D tensor gets a height of 1.
Tensor expand_to_2d(Tensor tensor, const Tensor& x) {
  if (tensor.rank() == 3) tensor.shape.insert(tensor.shape.begin() + 2, 1);
  tensor.layout = x.channels_last() ? Layout::channels_last : Layout::channels_first;
  tensor.channel_axis = 1;
  return tensor;
}

Tensor make_per_filter_tensor(Tensor tensor, const Tensor& y) {
  tensor.shape = Shape(y.rank(), 1);
  tensor.shape[1] = y.shape[1];
  return expand_to_2d(tensor, y);
}

Layer make_window_layer(const Tensor& x, const Tensor& y, Window window) {
  decline_unless(x.dtype != DType::u8 && y.dtype != DType::u8, "cuDNN has no u8 arithmetic");
  decline_unless(x.channels_last() == y.channels_last(), "x and y differ in layout");
  window.rank = std::max(window.rank, 2);
  return {.x = expand_to_2d(x, x),
          .y = expand_to_2d(y, x),
          .window = window.list(&Axis::window),
          .strides = window.list(&Axis::stride),
          .dilations = window.list(&Axis::dilation),
          .pads_begin = window.list(&Axis::pad_begin),
          .pads_end = window.list(&Axis::pad_end)};
}

void require_int8_convolution(const Conv& conv) {
  decline_unless(conv.weights.dtype == DType::s8, "cuDNN has no u8 arithmetic");
  for (const Tensor* tensor : {&conv.x, &conv.weights, &conv.y}) {
    decline_unless(std::ranges::count(tensor->zero_points, 0) == std::ssize(tensor->zero_points),
                   "cuDNN has no zero points");
  }
  decline_unless(
      conv.x.channels_last() && conv.group_channels() % 4 == 0 && conv.group_filters() % 4 == 0,
      "cuDNN's 8-bit convolution needs channels last, with multiples of 4 channels and filters");
}

Layer make_conv_layer(const Conv& conv) {
  Layer layer = make_window_layer(conv.x, conv.y, conv.window);
  layer.weights = expand_to_2d(conv.weights, conv.x);
  if (conv.bias) layer.bias = make_per_filter_tensor(*conv.bias, layer.y);
  layer.activation = conv.activation;
  layer.precision = conv.precision;
  if (is_float(conv.x.dtype)) return layer;

  require_int8_convolution(conv);
  if (conv.y.dtype == DType::s32) return layer;
  layer.scales = make_per_filter_tensor({.name = "scales"}, layer.y);
  for (int64_t filter = 0; filter < conv.filters; ++filter) {
    layer.scale_values.push_back(
        static_cast<float>(double{conv.x.scale()} * conv.weights.scale(filter) / conv.y.scale()));
  }
  layer.activation = {conv.activation.low / conv.y.scale(), conv.activation.high / conv.y.scale()};
  return layer;
}

Layer make_pool_layer(const Pool& pool) {
  const bool maximum = pool.kind == PoolKind::max;
  decline_unless(maximum || pool.kind == PoolKind::average, "cuDNN has no L2 or rms pooling");
  decline_unless(!pool.has_empty_window(), "cuDNN does not define a window that holds no input");
  Window window = pool.window;
  for (Axis& axis : window.axes) {
    decline_unless(!axis.adaptive, "cuDNN has no adaptive pooling with uneven bins");
    decline_unless(axis.span() == axis.window, "cuDNN has no dilated pooling");
    // cuDNN always rounds the output's extent down. Trailing padding that ends with the last window
    // emulates the other modes.
    const int64_t overhang = axis.overhang();
    decline_unless(overhang <= 0 || maximum || !pool.count_padding,
                   "cuDNN has no ceil mode, and more padding would change the divisor");
    if (overhang > 0 || overhang <= -axis.stride) {
      axis.pad_end = std::max<int64_t>(axis.pad_end + overhang, 0);
    }
    // With channels first, cuDNN is documented to take the leading padding for both ends.
    if (!pool.x.channels_last()) {
      axis.pad_end = axis.pad_begin;
      decline_unless(axis.overhang() <= 0 && axis.overhang() > -axis.stride,
                     "cuDNN's pooling needs channels last for uneven padding or a ceil mode");
    }
  }
  Layer layer = make_window_layer(pool.x, pool.y, window);
  layer.main_operation = maximum              ? MainOperation::max
                         : pool.count_padding ? MainOperation::average_with_padding
                                              : MainOperation::average_without_padding;
  layer.activation = pool.activation;
  layer.precision = pool.precision;
  if (is_quantized(pool.x.dtype)) {
    decline_unless(maximum, "cuDNN does not specify the rounding of an 8-bit average");
    decline_unless(pool.x.scale() == pool.y.scale() && pool.x.zero_point() == pool.y.zero_point() &&
                       !pool.activation.present(),
                   "cuDNN's pooling cannot requantize");
  }
  return layer;
}

}  // namespace

Layer Layer::remove_epilogue() const {
  Layer main_layer = *this;
  main_layer.bias = main_layer.scales = std::nullopt;
  main_layer.activation = {};
  return main_layer;
}

Layer make_layer(const Problem& problem) {
  if (problem.op == Split::name) {
    const Split validated_split(problem);
    throw Unsupported("cuDNN has no split");
  }
  return problem.op == Pool::name ? make_pool_layer(Pool(problem)) : make_conv_layer(Conv(problem));
}

std::vector<std::byte> arrange_weights(const Layer& layer) {
  const Tensor& weights = layer.weights.value();
  const auto* source = static_cast<const std::byte*>(weights.data);
  if (weights.channels_last()) return channels_last_copy(weights);
  return {source, source + weights.bytes()};
}

}  // namespace kernelgold::cudnn
