#include "engines/cpu/conv/operands.hpp"

namespace kernelgold::cpu {

OperandFormat choose_operand_format(const KernelTable& kernels, const Conv& conv) {
  const auto is_supported = [&](OperandFormat operand_format) {
    return kernels.gemm[size_t(operand_format)] != nullptr;
  };
  if (is_float(conv.x.dtype)) {
    return conv.x.dtype == DType::bf16 && is_supported(OperandFormat::bf16_pairs)
               ? OperandFormat::bf16_pairs
               : OperandFormat::f32;
  }
  const auto fits_s8 = [](float weight) { return weight >= -128 && weight <= 127; };
  return is_supported(OperandFormat::byte_quads) && std::ranges::all_of(read_weights(conv), fits_s8)
             ? OperandFormat::byte_quads
             : OperandFormat::s16_pairs;
}

std::vector<float> read_weights(const Conv& conv) {
  std::vector<float> weights(conv.weights.elements());
  const int64_t terms = conv.terms();
  with_reader(conv.weights.dtype, conv.weights.data, [&](auto read_element) {
    for (int64_t filter = 0; filter < conv.filters; ++filter) {
      const auto zero_point = static_cast<float>(conv.weights.zero_point(filter));
      for (int64_t index = filter * terms; index < (filter + 1) * terms; ++index) {
        weights[index] = static_cast<float>(read_element(index)) - zero_point;
      }
    }
  });
  return weights;
}

bool has_well_scaled_weights(const Conv& conv) {
  const int64_t terms = conv.terms();
  return with_reader(conv.weights.dtype, conv.weights.data, [&](auto read_element) {
    for (int64_t filter = 0; filter < conv.filters; ++filter) {
      double l1_norm = 0;
#pragma omp simd reduction(+ : l1_norm)
      for (int64_t index = filter * terms; index < (filter + 1) * terms; ++index) {
        l1_norm += std::abs(read_element(index));
      }
      const bool well_scaled =
          l1_norm == 0 || (l1_norm > 0x1p-100 && l1_norm < 0x1p100);  // False for NaN.
      if (!well_scaled) return false;
    }
    return true;
  });
}

ImageLayout::ImageLayout(const Tensor& tensor)
    : element_bytes(size_of(tensor.dtype)),
      channels(tensor.shape[1]),
      pixels(tensor.elements() / tensor.shape[0] / channels),
      planar(!tensor.channels_last() && channels > 1 && pixels > 1) {}

void PrefetchListBuilder::add_pixels(const ImageLayout& image, const void* data, Range pixels,
                                     Range channels) {
  const std::byte* first =
      static_cast<const std::byte*>(data) + image.get_offset(pixels.begin, channels.begin);
  const bool is_contiguous = !image.planar && channels.size() == image.channels;
  const int64_t count = is_contiguous ? 1 : image.planar ? channels.size() : pixels.size();
  const int64_t length = pixels.size() * channels.size() / count * image.element_bytes;
  const int64_t stride = image.planar ? image.get_plane_bytes() : image.get_pixel_bytes();
  for (int64_t remaining = std::min<int64_t>(count, capacity - range_count_); remaining > 0;
       --remaining, first += stride) {
    const auto misalignment =
        static_cast<int64_t>(reinterpret_cast<uintptr_t>(first) % cache_line_bytes);
    ranges_[range_count_++] = {first - misalignment, first + length};
    line_count_ += ceil_div(misalignment + length, cache_line_bytes);
  }
}

InputReader::InputReader(const KernelTable& kernels, const Tensor& x, OperandFormat operand_format)
    : ImageLayout(x),
      operand_bytes_(cpu::get_element_bytes(operand_format)),
      same_type_(operand_bytes_ == element_bytes && x.dtype != DType::s8),
      convert_matrix_(kernels.select_input_reorder(x.dtype, operand_format)),
      copy_matrix_(same_type_ ? kernels.copy_rows : convert_matrix_) {
  if (operand_format == OperandFormat::byte_quads) {
    // vpdpbusd needs unsigned bytes in lhs, so the operands keep a zero point.
    const int shift = x.dtype == DType::s8 ? 128 : 0;
    zero_byte_ = x.zero_point() + shift;
    epilogue_.offset = magic_bias + static_cast<float>(shift);
  } else {
    epilogue_.offset = (operand_format == OperandFormat::f32 ? 0 : magic_bias) -
                       static_cast<float>(x.zero_point());
  }
}

void InputReader::read_pixels(const void* x, int64_t pixel, int64_t step, int64_t count,
                              Range channel_range, void* dst, int64_t dst_stride) const {
  ReorderArgs args{.dst = static_cast<std::byte*>(dst),
                   .dst_stride = dst_stride,
                   .transposed = planar,
                   .epilogue = epilogue_};
  if (!planar) {
    args.src = static_cast<const std::byte*>(x) + get_offset(pixel, channel_range.begin);
    args.src_stride = step * get_pixel_bytes();
    const bool is_contiguous = step * channels == channel_range.size() &&
                               dst_stride == channel_range.size() * operand_bytes_;
    args.rows = is_contiguous ? 1 : count;
    args.columns =
        channel_range.size() * (is_contiguous ? count : 1) * (same_type_ ? element_bytes : 1);
    return copy_matrix_(args);
  }
  args.src_stride = get_plane_bytes();
  args.rows = channel_range.size();
  while (count > 0) {
    args.src = static_cast<const std::byte*>(x) + get_offset(pixel, channel_range.begin);
    args.columns = step == 1 ? std::min(count, pixels - pixel % pixels) : 1;
    convert_matrix_(args);
    args.dst += args.columns * dst_stride;
    pixel += args.columns * step;
    count -= args.columns;
  }
}

OutputWriter::OutputWriter(const KernelTable& kernels, const Conv& conv)
    : ImageLayout(conv.y),
      bias_((conv.filters + kernels.lanes) * word_bytes),
      scales_((conv.filters + kernels.lanes) * word_bytes),
      epilogue_(make_epilogue(conv.y, conv.activation)),
      convert_matrix_(kernels.select_output_reorder(conv.y.dtype)) {
  for (int64_t filter = 0; conv.bias && filter < conv.filters; ++filter) {
    const double value = load(conv.bias->dtype, conv.bias->data, filter);
    bias_.data<float>()[filter] = is_float(conv.bias->dtype)
                                      ? static_cast<float>(value)
                                      : std::bit_cast<float>(static_cast<int32_t>(value));
  }
  if (!is_quantized(conv.y.dtype)) return;
  for (int64_t filter = 0; filter < conv.filters; ++filter) {
    // Any scale of 2^9 or more saturates every nonzero sum, and an infinite one would turn 0 into
    // NaN.
    const double scale = double{conv.x.scale()} * conv.weights.scale(filter) / conv.y.scale();
    scales_.data<float>()[filter] = static_cast<float>(std::min(scale, 0x1p9));
  }
}

void OutputWriter::subtract_from_bias(int64_t filter, int64_t value) {
  // The accumulators also wrap modulo 2^32, so the final sum is correct whenever it fits in s32.
  float& word = bias_.data<float>()[filter];
  word = std::bit_cast<float>(std::bit_cast<uint32_t>(word) - static_cast<uint32_t>(value));
}

Epilogue OutputWriter::get_epilogue(int64_t filter) const {
  return {scales_.data<float>() + filter, epilogue_.offset, epilogue_.bounds};
}

void OutputWriter::write_pixels(const void* sums, int64_t stride, void* y, Range pixel_range,
                                Range filters) const {
  ReorderArgs args{.src = static_cast<const std::byte*>(sums),
                   .src_stride = stride,
                   .dst_stride = planar ? get_plane_bytes() : get_pixel_bytes(),
                   .columns = filters.size(),
                   .transposed = planar,
                   .epilogue = get_epilogue(filters.begin)};
  for (int64_t pixel = pixel_range.begin; pixel < pixel_range.end; pixel += args.rows) {
    args.dst = static_cast<std::byte*>(y) + get_offset(pixel, filters.begin);
    args.rows = pixel_range.end - pixel;
    if (planar) args.rows = std::min(args.rows, pixels - pixel % pixels);
    convert_matrix_(args);
    args.src += args.rows * stride;
  }
}

void normalize_columns(float* matrix, int64_t depth, int64_t width, float* terms) {
  std::vector<double> scales(width);
  for (const float* row = matrix; row < matrix + depth * width; row += width) {
    for (int64_t column = 0; column < width; ++column) {
      scales[column] += double{row[column]} * row[column];
    }
  }
  for (int64_t column = 0; column < width; ++column) {
    terms[column] = static_cast<float>(get_normalization_factor(scales[column]));
    scales[column] = terms[column] == 0 ? 0 : 1.0 / terms[column];
  }
  std::vector<double> corrections(width);
  for (int64_t word = 0; word < depth; ++word) {
    float* const row = matrix + word * width;
    for (int64_t column = 0; column < width; ++column) {
      row[column] = static_cast<float>(row[column] * get_normalization_sign(word) * scales[column]);
    }
    if (!is_pair_start(word - 1)) continue;
    for (int64_t column = 0; column < width; ++column) {
      corrections[column] -= double{row[column - width]} * row[column];
    }
  }
  std::ranges::copy(corrections, terms + width);
}

std::vector<Panel> partition_into_panels(const KernelTable& kernels, const Conv& conv,
                                         OperandFormat operand_format, GemmKind gemm_kind) {
  const int64_t filters = conv.group_filters();
  const int64_t count = ceil_div(filters, kernels.panel_vectors * kernels.lanes);
  const bool paired = operand_format == OperandFormat::f32 &&
                      gemm_kind != GemmKind::fast_inner_product && 2 * filters <= kernels.lanes &&
                      conv.group_channels() % 2 == 0;
  const int64_t step = paired ? 2 : 1;
  std::vector<Panel> panels;
  int64_t column = 0;
  for (int64_t group = 0; group < conv.groups; ++group) {
    for (int64_t index = 0; index < count; ++index) {
      const Range panel_filters = get_partition(filters, count, index, kernels.lanes);
      const int64_t width = round_up(panel_filters.size(), kernels.lanes / step);
      panels.push_back(
          {group,
           {group * filters + panel_filters.begin, group * filters + panel_filters.end},
           width,
           column,
           step});
      column += width;
    }
  }
  return panels;
}

}  // namespace kernelgold::cpu
