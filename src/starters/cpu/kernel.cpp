#include "kernel.hpp"

#include <algorithm>

namespace {

// Adds one input plane, filtered by one window of weights, to one output plane.
void accumulate_plane(ConvShape::Axis height, ConvShape::Axis width, const float* x,
                      const float* weights, float* y) {
  for (int64_t tap = 0; tap < height.window * width.window; ++tap) {
    const int64_t top = tap / width.window * height.dilation - height.padding;
    const int64_t left = tap % width.window * width.dilation - width.padding;
    for (int64_t row = 0; row < height.output; ++row) {
      const int64_t input_row = top + row * height.stride;
      const bool row_in_bounds = input_row >= 0 && input_row < height.input;
      for (int64_t column = 0; column < width.output; ++column) {
        const int64_t input_column = left + column * width.stride;
        const bool in_bounds = row_in_bounds && input_column >= 0 && input_column < width.input;
        const float value = in_bounds ? x[input_row * width.input + input_column] : 0;
        y[row * width.output + column] += value * weights[tap];
      }
    }
  }
}

}  // namespace

void convolve(const ConvShape& shape, const float* x, const float* weights, const float* bias,
              float* y) {
  const auto& [batch, channels, filters, height, width] = shape;
  for (int64_t image = 0; image < batch; ++image) {
    for (int64_t filter = 0; filter < filters; ++filter, y += height.output * width.output) {
      std::fill_n(y, height.output * width.output, bias != nullptr ? bias[filter] : 0);
      for (int64_t channel = 0; channel < channels; ++channel) {
        accumulate_plane(height, width,
                         x + (image * channels + channel) * height.input * width.input,
                         weights + (filter * channels + channel) * height.window * width.window, y);
      }
    }
  }
}
