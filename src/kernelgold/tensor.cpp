#include "kernelgold/tensor.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "kernelgold/errors.hpp"

namespace kernelgold {

std::string to_string(const Shape& shape) {
  std::string text;
  for (const int64_t extent : shape) text += (text.empty() ? "" : "x") + std::to_string(extent);
  return text;
}

int64_t Tensor::elements() const {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

Shape Tensor::strides() const {
  Shape result(shape.size());
  const int innermost = channels_last() ? channel_axis : -1;
  int64_t stride = 1;
  if (innermost >= 0) {
    result[innermost] = 1;
    stride = shape[innermost];
  }
  for (int axis = rank() - 1; axis >= 0; --axis) {
    if (axis == innermost) continue;
    result[axis] = stride;
    stride *= shape[axis];
  }
  return result;
}

void Tensor::validate() const {
  // Far above any real tensor, and low enough that byte counts stay within 64 bits.
  constexpr double max_elements = 0x1p40;
  double product = 1;
  for (const int64_t extent : shape) {
    invalid_unless(extent >= 0, name, " has a negative extent");
    product *= static_cast<double>(std::max<int64_t>(extent, 1));
  }
  invalid_unless(product <= max_elements, name, " has more than 2^40 elements");
  invalid_unless(channel_axis >= -1 && channel_axis < rank(), name, " has no axis ", channel_axis);
  for (const size_t count : {scales.size(), zero_points.size()}) {
    invalid_unless(count <= 1 || (constant && rank() > 0 && std::cmp_equal(count, shape[0])), name,
                   " has ", count, " scales or zero points");
    invalid_unless(count == 0 || !is_float(dtype), name, " is a float tensor with quantization");
  }
  for (const float value : scales) {
    invalid_unless(std::isfinite(value) && value > 0, name, " has the scale ", value);
  }
  for (const int32_t value : zero_points) {
    invalid_unless(value >= traits(dtype).lowest && value <= traits(dtype).highest, name,
                   " has the zero point ", value, ", outside its type");
  }
}

}  // namespace kernelgold
