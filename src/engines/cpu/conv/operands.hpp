// The operands of a convolution. The algorithms compute in one OperandFormat with channels last.
// These classes reorder blocks from and to the tensors' own type and layout.
#pragma once

#include "engines/cpu/machine.hpp"
#include "kernelgold/operators/conv.hpp"

namespace kernelgold::cpu {

constexpr int64_t get_element_bytes(OperandFormat operand_format) {
  return operand_format == OperandFormat::f32          ? 4
         : operand_format == OperandFormat::byte_quads ? 1
                                                       : 2;
}

// Returns the narrowest format in which this processor can multiply `conv` without loss.
OperandFormat choose_operand_format(const KernelTable& kernels, const Conv& conv);

// Returns the weights minus their zero points, in their original order. Every type is exact in f32.
std::vector<float> read_weights(const Conv& conv);

// Whether every filter's L1 norm is 0 or far from both limits of f32, as Winograd's transforms and
// the fast inner product require. They would spread an infinite weight to other taps, and would
// overflow or lose precision near those limits.
bool has_well_scaled_weights(const Conv& conv);

// Whether each output depends only on the input pixel at its position. The axes can then be merged.
inline bool is_pointwise(const Conv& conv) {
  return std::ranges::all_of(conv.window.axes, [](const Axis& axis) {
    return axis.window == 1 && axis.output == axis.input && axis.pad_begin == 0 && axis.stride == 1;
  });
}

// Returns the indices i in [0, count) for which start + i * step is in [0, extent).
inline Range get_in_bounds_range(int64_t start, int64_t step, int64_t count, int64_t extent) {
  const auto count_below = [&](int64_t limit) {
    const int64_t distance = std::max<int64_t>(limit - start, 0);
    return std::min(step == 1 ? distance : ceil_div(distance, step), count);
  };
  return {count_below(0), count_below(extent)};
}

// Returns GemmArgs::row_offsets for rows that are `stride` bytes apart.
inline std::vector<int64_t> make_row_offsets(int64_t row_count, int64_t stride) {
  std::vector<int64_t> offsets(row_count + max_tile_rows, (row_count - 1) * stride);
  for (int64_t row = 0; row < row_count; ++row) offsets[row] = row * stride;
  return offsets;
}

// A tensor viewed as a matrix of pixels, indexed across the batch, by channels.
struct ImageLayout {
  explicit ImageLayout(const Tensor& tensor);

  int64_t element_bytes;
  int64_t channels;
  int64_t pixels;  // Per image.
  bool planar;     // Channels first, with more than one channel and more than one pixel.

  int64_t get_pixel_bytes() const { return channels * element_bytes; }
  int64_t get_plane_bytes() const { return pixels * element_bytes; }
  int64_t get_offset(int64_t pixel, int64_t channel) const {
    return planar ? (pixel / pixels * channels + channel) * get_plane_bytes() +
                        pixel % pixels * element_bytes
                  : pixel * get_pixel_bytes() + channel * element_bytes;
  }
};

// Builds a PrefetchQueue in scratch memory, from pixels that will soon be read or written.
class PrefetchListBuilder {
 public:
  static constexpr int64_t capacity = 4096;
  static constexpr int64_t bytes = capacity * sizeof(PrefetchQueue::ByteRange);

  explicit PrefetchListBuilder(std::byte* scratch)
      : ranges_(reinterpret_cast<PrefetchQueue::ByteRange*>(scratch)) {}

  // `pixels` must be within one image. Ranges beyond `capacity` are dropped.
  void add_pixels(const ImageLayout& image, const void* data, Range pixels, Range channels);
  PrefetchQueue make_queue(int64_t tile_count) const {
    return {{ranges_, range_count_}, ceil_div(line_count_, tile_count)};
  }

 private:
  PrefetchQueue::ByteRange* ranges_;
  size_t range_count_ = 0;
  int64_t line_count_ = 0;
};

class InputReader : public ImageLayout {
 public:
  InputReader(const KernelTable& kernels, const Tensor& x, OperandFormat operand_format);

  // Whether the kernels can read the tensor without a reorder.
  bool is_native() const { return same_type_ && !planar; }
  // The byte that represents the real value 0 in the operands.
  int get_zero_byte() const { return zero_byte_; }
  // Reads channel_range of `count` pixels, `step` pixels apart, into rows `dst_stride` bytes apart.
  void read_pixels(const void* x, int64_t pixel, int64_t step, int64_t count, Range channel_range,
                   void* dst, int64_t dst_stride) const;

 private:
  int64_t operand_bytes_;
  bool same_type_;
  int zero_byte_ = 0;
  Epilogue epilogue_;
  ReorderKernel convert_matrix_;
  ReorderKernel copy_matrix_;
};

class OutputWriter : public ImageLayout {
 public:
  OutputWriter(const KernelTable& kernels, const Conv& conv);

  // Returns the f32 or s32 biases starting at `filter`, followed by one vector of padding.
  const float* get_bias(int64_t filter) const { return bias_.data<float>() + filter; }
  // Subtracts `value` from an s32 bias, to compensate for x's zero point in the operands.
  void subtract_from_bias(int64_t filter, int64_t value);
  Epilogue get_epilogue(int64_t filter) const;
  // Applies the epilogue to `sums`, which include the bias, and stores them. `stride` is in bytes.
  void write_pixels(const void* sums, int64_t stride, void* y, Range pixel_range,
                    Range filters) const;

 private:
  PackedBuffer bias_;
  PackedBuffer scales_;
  Epilogue epilogue_;
  ReorderKernel convert_matrix_;
};

// The kernel that computes the sums: the plain GEMM, the fast inner product, or the output
// transform with FusedWeights.
enum class GemmKind { plain, fast_inner_product, fused };

// The filters of one group that one call of the micro-kernel processes.
struct Panel {
  int64_t group;
  Range filters;         // Indexed across all groups.
  int64_t width;         // The filter count, padded to full vectors, or to half a vector if paired.
  int64_t first_column;  // The sum of the preceding panels' widths.
  int64_t step;          // Consecutive words of depth stored per filter: 2 if paired, else 1.

  int64_t get_end_column() const { return first_column + width; }
  // Returns the offset, in words, of the first filter's `word` of the depth.
  int64_t get_word_offset(int64_t word) const { return word / step * step * width + word % step; }
};

// Normalizes the columns of an rhs for the fast inner product, and writes their column terms.
void normalize_columns(float* matrix, int64_t depth, int64_t width, float* terms);

// The panels have nearly equal widths, because a narrow panel uses the registers inefficiently.
std::vector<Panel> partition_into_panels(const KernelTable& kernels, const Conv& conv,
                                         OperandFormat operand_format, GemmKind gemm_kind);

}  // namespace kernelgold::cpu
