#include <cmath>

#include "kernel.hpp"

// One thread for each output.
__global__ void max_pool_kernel(PoolShape shape, const float* x, float* y) {
  const PoolShape::Axis height = shape.height;
  const PoolShape::Axis width = shape.width;
  const int64_t index = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  const int64_t plane = index / (height.output * width.output);
  if (plane >= shape.planes) return;

  const int64_t top = index / width.output % height.output * height.stride - height.padding;
  const int64_t left = index % width.output * width.stride - width.padding;
  float maximum = -INFINITY;
  for (int64_t tap = 0; tap < height.window * width.window; ++tap) {
    const int64_t row = top + tap / width.window * height.dilation;
    const int64_t column = left + tap % width.window * width.dilation;
    if (row < 0 || row >= height.input || column < 0 || column >= width.input) continue;
    const float value = x[(plane * height.input + row) * width.input + column];
    if (value > maximum || isnan(value)) maximum = value;  // fmaxf would drop NaN.
  }
  y[index] = maximum;
}

cudaError_t max_pool(const PoolShape& shape, const void* x, void* y, cudaStream_t stream) {
  constexpr int threads = 256;
  const int64_t outputs = shape.planes * shape.height.output * shape.width.output;
  max_pool_kernel<<<(outputs + threads - 1) / threads, threads, 0, stream>>>(
      shape, static_cast<const float*>(x), static_cast<float*>(y));
  return cudaGetLastError();
}
