// The interface of stencil.cu: pooling and depthwise convolution of images with a small square
// window, whose size and stride are compiled in. A thread computes a strip of rows of four adjacent
// outputs, and loads each input row of the strip once.
#pragma once

#include "engines/cuda/native/kernel_types.hpp"

namespace kernelgold::cuda {

enum class StencilOperation { max, average, depthwise };

enum class StencilAccess {
  channels_last,   // The four outputs are channels, whose count is a multiple of 4.
  aligned_rows,    // They are columns. See has_aligned_rows.
  unaligned_rows,  // They are columns, and every load and store takes one element.
};

struct StencilKernel {
  DType type;
  StencilOperation operation;
  int window;
  int stride;
  StencilAccess access;

  // As many as fit in 128 registers. 7 divides the heights of most networks' layers.
  constexpr int get_strip_rows() const {
    const bool holds_vector_weights =
        operation == StencilOperation::depthwise && access == StencilAccess::channels_last;
    if (holds_vector_weights && type == DType::f32) return stride == 1 ? 4 : 2;
    return stride == 1 ? 7 : 4;
  }
  constexpr int get_aligned_pad() const { return (window - 1) / 2; }
};

struct StencilAxis {
  int input, output, pad_begin;
  int divisor_begin, divisor_end;  // The input positions that an average's divisor counts.
};

// Whether every thread's columns are full vectors, with single elements at their ends.
constexpr bool has_aligned_rows(const StencilKernel& kernel, const StencilAxis& width) {
  return width.pad_begin == kernel.get_aligned_pad() && width.output % 4 == 0 &&
         width.input == width.output * kernel.stride;
}

struct StencilParams {
  const void* x;
  void* y;
  const float* weights;  // [tap][channel], and then the biases as one more tap.
  StencilAxis height, width;
  gpu::Divisor channels;  // In vectors of four if they are last.
  gpu::Divisor columns;   // In vectors of four if channels are first.
  gpu::Divisor strips;
  unsigned thread_count;
  Clamp clamp;
};

// Null for a combination that is not compiled.
const void* find_stencil_kernel(const StencilKernel& kernel);

}  // namespace kernelgold::cuda
