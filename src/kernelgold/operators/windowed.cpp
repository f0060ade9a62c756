#include "kernelgold/operators/windowed.hpp"

#include <cmath>

namespace kernelgold::windowed {

ImageReader::ImageReader(const Tensor& tensor, const void* data)
    : dtype_(tensor.dtype), data_(data), strides_(tensor.strides()) {
  strides_.insert(strides_.begin() + 2, 5 - tensor.rank(), 0);
}

OutputElement::OutputElement(const Tensor& y, const Window& window, int64_t index) {
  for (int axis = 2; axis >= 0; --axis) {
    taps[axis] = window.axes[axis].taps(index % window.axes[axis].output);
    index /= window.axes[axis].output;
  }
  channel = index % y.shape[1];
  image = index / y.shape[1];
}

std::vector<AxisSpec> list_axes(const Window& window) {
  constexpr const char* names[3][4] = {{"depth", "planes", "front", "back"},
                                       {"height", "rows", "top", "bottom"},
                                       {"width", "columns", "left", "right"}};
  std::vector<AxisSpec> specs{{"batch", "images", "images", 1}, {"channel", "channels"}};
  for (int index = 3 - window.rank; index < 3; ++index) {
    const Axis& axis = window.axes[index];
    const auto& [name, index_name, leading, trailing] = names[index];
    BorderRanges borders{{leading, trailing}, 0, axis.output};
    if (!axis.adaptive) {
      const int64_t last_interior_start = axis.pad_begin + axis.input - axis.span();
      borders.leading_end = ceil_div(axis.pad_begin, axis.stride);
      borders.trailing_begin = last_interior_start < 0 ? 0 : last_interior_start / axis.stride + 1;
    }
    specs.push_back({.name = name, .index_name = index_name, .borders = borders});
  }
  return specs;
}

void store_output(const Tensor& y, const ExactValue& exact_value, void* data) {
  const int64_t channels = y.shape[1];
  const int64_t plane_size = y.elements() / y.shape[0] / channels;
  for (int64_t image = 0, index = 0; image < y.shape[0]; ++image) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      for (int64_t position = 0; position < plane_size; ++position, ++index) {
        double value = exact_value(index);
        // ONNX rounds before it adds the zero point.
        if (is_quantized(y.dtype)) value = std::nearbyint(value - y.zero_point()) + y.zero_point();
        const int64_t channels_last_index = (image * plane_size + position) * channels + channel;
        store(y.dtype, data, y.channels_last() ? channels_last_index : index, value);
      }
    }
  }
}

}  // namespace kernelgold::windowed
