#include "gpu/narrow.hpp"

#include <bit>

#include "kernelgold/errors.hpp"

namespace kernelgold::gpu {

int get_storage_type(DType type) {
  return is_quantized(type) ? BYTE : type == DType::f16 ? F16 : type == DType::bf16 ? BF16 : F32;
}

// Granlund and Montgomery's 33-bit multiplier, without its top bit, which the kernel adds back.
Divisor make_divisor(int64_t value) {
  const auto wide = static_cast<uint64_t>(value);
  const auto shift = static_cast<unsigned>(std::bit_width(wide - 1));
  const uint64_t multiplier = (((uint64_t{1} << shift) - wide) << 32) / wide + 1;
  return {static_cast<unsigned>(value), static_cast<unsigned>(multiplier), shift};
}

void require_32_bit_indices(const Window& window, const Target& target) {
  for (const Axis& axis : window.axes) {
    const int64_t overhang = axis.adaptive ? 0 : std::max<int64_t>(axis.overhang(), 0);
    const int64_t padded_extent = axis.pad_begin + axis.input + axis.pad_end + overhang +
                                  make_sliding_axis(axis).dilation.value;
    decline_unless(padded_extent <= target.index_limit, "a padded axis of ", padded_extent,
                   " exceeds the range of 32-bit indices");
  }
}

SlidingAxis make_sliding_axis(const Axis& axis) {
  return {.input = static_cast<int>(axis.input),
          .window = static_cast<int>(axis.window),
          .stride = axis.output > 1 ? static_cast<int>(axis.stride) : 1,
          .pad_begin = static_cast<int>(axis.pad_begin),
          .pad_end = static_cast<int>(axis.pad_end),
          .adaptive = axis.adaptive,
          .output = make_divisor(axis.output),
          .dilation = make_divisor(axis.window > 1 ? axis.dilation : 1)};
}

Quantization make_quantization(const Tensor& tensor) {
  const int sign_mask = tensor.dtype == DType::s8 ? 128 : 0;
  return {sign_mask, tensor.zero_point() + sign_mask};
}

Epilogue make_epilogue(const Activation& activation, const Tensor& y) {
  if (!is_quantized(y.dtype)) return {activation.low, activation.high};
  const Quantization quantization = make_quantization(y);
  const auto quantize_bound = [&](double bound) {
    return static_cast<float>(std::clamp<double>(bound / y.scale(), -quantization.zero_point,
                                                 255 - quantization.zero_point));
  };
  return {quantize_bound(activation.low), quantize_bound(activation.high), quantization};
}

std::vector<Batch> partition_batch(int64_t images, int64_t image_elements, int64_t limit) {
  decline_unless(image_elements <= limit, "one image of ", image_elements,
                 " elements exceeds the range of 32-bit indices");
  const int64_t max_images = limit / image_elements;
  std::vector<Batch> batches;
  for (int64_t first = 0; first < images; first += max_images) {
    batches.push_back({first, std::min(max_images, images - first)});
  }
  return batches;
}

Origin get_origin(const Batch& batch, int64_t images, const Tensor& x, const Tensor& y) {
  const auto get_byte_offset = [&](const Tensor& tensor) {
    return static_cast<int64_t>(tensor.bytes()) / images * batch.first;
  };
  return {get_byte_offset(x), get_byte_offset(y)};
}

}  // namespace kernelgold::gpu
