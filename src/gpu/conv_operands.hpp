// The arguments that describe a problem's shape, weights and bias to all convolution kernels.
#pragma once

#include "gpu/launch_plan.hpp"
#include "gpu/narrow.hpp"
#include "kernelgold/operators/conv.hpp"

namespace kernelgold::gpu {

// The shape of a convolution: a problem's own, or the pointwise one inside Winograd.
struct Geometry {
  int64_t groups;
  int64_t group_channels;
  int64_t group_filters;
  Window window;
  bool channels_last;

  int64_t count_terms() const { return group_channels * window.taps(); }
  int64_t count_image_inputs() const { return groups * group_channels * window.inputs(); }
  int64_t count_image_outputs() const { return groups * group_filters * window.outputs(); }
};

Geometry make_geometry(const Conv& conv);
std::vector<Batch> partition_batch(const Conv& conv, const Target& target);

// The fields that all kernels read, for plain sums: no bias, activation or quantization.
ConvArguments make_shape_arguments(const Geometry& geometry, int64_t images);
// Also sets the bias, activation and quantization of `conv`.
ConvArguments make_conv_arguments(const Conv& conv, int64_t images);

// The bits of a kernel's Sum: a float, or an int for 8-bit operands.
using Word = uint32_t;

// The weights in OIHW order, as Sum, minus any zero point.
std::vector<Word> convert_weights(const Conv& conv);

// Uploads each filter's bias and scale. Null if the problem needs neither.
device::Address add_filter_table(LaunchPlan& plan, const Conv& conv);

}  // namespace kernelgold::gpu
