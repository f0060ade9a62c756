// The sliding window that pooling and convolution share.
#pragma once

#include <algorithm>
#include <array>
#include <limits>

#include "kernelgold/declaration.hpp"
#include "kernelgold/problem.hpp"

namespace kernelgold {

constexpr int64_t ceil_div(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

// The part of one window that lies on the input, along one axis.
struct Taps {
  int64_t first_input;  // Further taps follow at the axis's dilation.
  int64_t first_tap;    // Index of the first tap within the window.
  int64_t count;
  int64_t padded_count;  // With padding, but without the overhang of a ceil mode.
};

struct Axis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t window = 1;  // For adaptive pooling, an upper bound on the bin size.
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_begin = 0;
  int64_t pad_end = 0;
  bool adaptive = false;  // The bins are irregular, and only taps() describes them.

  int64_t span() const { return (window - 1) * dilation + 1; }
  // The distance by which the last window exceeds the padding. It is positive only in a ceil mode.
  int64_t overhang() const { return (output - 1) * stride + span() - pad_begin - input - pad_end; }

  Taps taps(int64_t position) const {
    if (adaptive) {
      const int64_t first = position * input / output;
      const int64_t count = ceil_div((position + 1) * input, output) - first;
      return {first, 0, count, count};
    }
    const int64_t start = position * stride - pad_begin;
    const auto taps_before = [&](int64_t limit) {
      return std::min(ceil_div(std::max<int64_t>(limit - start, 0), dilation), window);
    };
    const int64_t skipped = taps_before(0);
    return {start + skipped * dilation, skipped, taps_before(input) - skipped,
            taps_before(input + pad_end)};
  }
};

// Always three axes (depth, height, width). A problem of lower rank has leading axes of extent 1.
// SAME padding, global pooling and adaptive bins that divide evenly are resolved to plain windows.
struct Window {
  int rank = 0;
  std::array<Axis, 3> axes;

  const Axis& depth() const { return axes[0]; }
  const Axis& height() const { return axes[1]; }
  const Axis& width() const { return axes[2]; }
  int64_t product(int64_t Axis::* field) const {
    return axes[0].*field * axes[1].*field * axes[2].*field;
  }
  int64_t inputs() const { return product(&Axis::input); }
  int64_t outputs() const { return product(&Axis::output); }
  int64_t taps() const { return product(&Axis::window); }
  // Returns `field` of the last `rank` axes, in the form that libraries take.
  Shape list(int64_t Axis::* field) const;
  Shape output_shape(int64_t batch, int64_t channels) const;
};

enum class OutputRounding { floor, ceil, ceil_caffe, ceil_keep };

// Returns a window over `x` in which only the input extents are set.
Window make_unit_window(const Tensor& x);

// Reads strides, dilations and padding for a window of these extents over `x`.
Window read_window(AttributeReader& attributes, const Tensor& x, const Shape& extents,
                   OutputRounding rounding = OutputRounding::floor);

// ReLU and clamp, in real values.
struct Activation {
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();

  bool operator==(const Activation&) const = default;
  bool present() const { return *this != Activation{}; }
  double operator()(double value) const { return value < low ? low : value > high ? high : value; }
};

Activation read_activation(AttributeReader& attributes);

Arithmetic read_precision(AttributeReader& attributes);

}  // namespace kernelgold
