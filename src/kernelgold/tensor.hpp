// The description of one dense tensor.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "kernelgold/dtype.hpp"

namespace kernelgold {

enum class Layout { channels_first = KG_CHANNELS_FIRST, channels_last };

using Shape = std::vector<int64_t>;

// "1x3x224x224"
std::string to_string(const Shape& shape);

struct Tensor {
  std::string name;
  DType dtype = DType::f32;
  Shape shape;  // Channels first, whatever the layout.
  Layout layout = Layout::channels_first;
  int channel_axis = -1;
  std::vector<float> scales;
  std::vector<int32_t> zero_points;
  bool constant = false;
  const void* data = nullptr;  // Constants only; valid for the life of the plan.

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t elements() const;
  size_t bytes() const { return elements() * size_of(dtype); }
  bool channels_last() const { return layout == Layout::channels_last && channel_axis >= 0; }
  // Returns the stride in elements of each axis of `shape`.
  Shape strides() const;

  // `index` runs along axis 0, for weights that are quantized per filter.
  float scale(int64_t index = 0) const {
    return scales.empty() ? 1.0F : scales[scales.size() == 1 ? 0 : index];
  }
  int32_t zero_point(int64_t index = 0) const {
    return zero_points.empty() ? 0 : zero_points[zero_points.size() == 1 ? 0 : index];
  }

  // Throws Invalid for a negative or excessive extent, or invalid quantization parameters.
  void validate() const;
};

}  // namespace kernelgold
