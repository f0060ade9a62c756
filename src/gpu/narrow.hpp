// Converts the operators' 64-bit descriptions to the kernels' 32-bit arguments.
#pragma once

#include <vector>

#include "gpu/backend.hpp"
#include "kernelgold/operators/window.hpp"

namespace kernelgold::gpu {

// F32, F16, BF16 or BYTE.
int get_storage_type(DType type);

Divisor make_divisor(int64_t value);

// Throws Unsupported unless every position on every axis, padding included, fits an index.
void require_32_bit_indices(const Window& window, const Target& target);
SlidingAxis make_sliding_axis(const Axis& axis);

Quantization make_quantization(const Tensor& tensor);
Epilogue make_epilogue(const Activation& activation, const Tensor& y);

// The range of images in one launch.
struct Batch {
  int64_t first;
  int64_t images;
};

// Partitions a batch so that no launch has more than `limit` elements. The first sub-batch is the
// largest. Throws Unsupported if `image_elements` exceeds `limit`.
std::vector<Batch> partition_batch(int64_t images, int64_t image_elements, int64_t limit);

// The byte offsets of `batch` in x and in y, whose total image count is `images`.
Origin get_origin(const Batch& batch, int64_t images, const Tensor& x, const Tensor& y);

}  // namespace kernelgold::gpu
