#include "engines/cpu/conv/windows.hpp"

#include <cstring>

namespace kernelgold::cpu {
namespace {

// Chooses the gathered layout if it shrinks the copy of `outputs` windows by more than `factor`.
AxisLayout choose_axis_layout(const Axis& axis, int64_t outputs, int64_t factor) {
  return {axis, AxisLayout(axis, false).get_extent(outputs) > factor * outputs * axis.window};
}

bool is_padded(const Axis& axis) {
  return axis.pad_begin > 0 || axis.overhang() + axis.pad_end > 0;
}

// Flattens the entire batch of a pointwise convolution into one row. Other axes are unchanged.
std::array<Axis, 3> flatten_axes(const Conv& conv) {
  const int64_t pixels = conv.batch * conv.window.outputs();
  return is_pointwise(conv) ? std::array{Axis{}, Axis{}, Axis{pixels, pixels}} : conv.window.axes;
}

// Whether an operand word may span adjacent pixels in a row of taps. The last word then includes
// part of the next pixel, where a zero weight cancels any integer but would not cancel NaN.
bool can_pack_pixels(const Conv& conv, int64_t channel_bytes) {
  const Axis& width = conv.window.width();
  return width.dilation == 1 &&
         (is_quantized(conv.x.dtype) || width.window * channel_bytes % word_bytes == 0);
}

}  // namespace

WindowFormat::WindowFormat(const KernelTable& kernels, const Conv& conv)
    : operand_format(choose_operand_format(kernels, conv)),
      reader(kernels, conv.x, operand_format),
      channel_bytes(conv.group_channels() * get_element_bytes(operand_format)),
      padded_channel_bytes(can_pack_pixels(conv, channel_bytes)
                               ? channel_bytes
                               : round_up(channel_bytes, word_bytes)),
      zero_copy(reader.is_native() && channel_bytes % word_bytes == 0 &&
                std::ranges::none_of(conv.window.axes, is_padded)),
      taps_per_segment(conv.window.width().dilation == 1 && (!zero_copy || conv.groups == 1)
                           ? conv.window.width().window
                           : 1),
      segment_words(ceil_div(taps_per_segment * padded_channel_bytes, word_bytes)),
      depth_words(conv.window.taps() / taps_per_segment * segment_words) {}

WindowMatrix::WindowMatrix(const WindowFormat& format, const Conv& conv, int64_t block)
    : WindowFormat(format),
      block_rows_(block),
      axes_(flatten_axes(conv)),
      height_(axes_[1], false),
      width_(axes_[2], false) {
  compute_layout();
  for (int64_t slice = 0; slice < axes_[0].window; ++slice) {
    for (int64_t row = 0; row < axes_[1].window; ++row) {
      for (int64_t column = 0; column < axes_[2].window; column += taps_per_segment) {
        segment_offsets_.push_back(slice * slice_pitch_ + row * height_.tap_step * row_pitch_ +
                                   column * width_.tap_step * pixel_pitch_);
      }
    }
  }
  uniform_offsets_ =
      make_row_offsets(std::min(block, axes_[2].output), width_.output_step * pixel_pitch_);
}

void WindowMatrix::compute_layout() {
  const auto& [depth, height, width] = axes_;
  if (zero_copy) {
    pixel_pitch_ = reader.get_pixel_bytes();
    row_pitch_ = width.input * pixel_pitch_;
    slice_pitch_ = depth.dilation * height.input * row_pitch_;
    return;
  }
  // The copy's layout is [depth tap][rows of each plane in the block][pixel].
  splits_blocks_at_rows_ = width.output > block_rows_;
  const int64_t columns = std::min(width.output, block_rows_);
  const int64_t rows = splits_blocks_at_rows_ ? 1 : ceil_div(block_rows_ - 1, width.output) + 1;
  const int64_t planes = ceil_div(rows - 1, height.output) + 1;
  height_ = choose_axis_layout(height, std::min(rows, height.output), 1);
  // A planar tensor is transposed in square blocks, which is faster than gathering unless most of
  // each block is unused.
  width_ = choose_axis_layout(width, columns, reader.planar ? 16 : 1);
  pixel_pitch_ = padded_channel_bytes;
  row_pitch_ = width_.get_extent(columns) * pixel_pitch_;
  slice_pitch_ = (rows * height_.output_step + planes * height_.get_extent(1)) * row_pitch_;
}

Range WindowMatrix::get_first_block(Range pixels) const {
  const int64_t row_end =
      splits_blocks_at_rows_ ? round_up(pixels.begin + 1, axes_[2].output) : pixels.end;
  return {pixels.begin, std::min({pixels.begin + block_rows_, pixels.end, row_end})};
}

template <class Callback>
void WindowMatrix::for_each_patch(Range block, Callback callback) const {
  const auto& [depth, height, width] = axes_;
  const int64_t area = height.output * width.output;
  int64_t copied = 0;
  for (int64_t plane = block.begin / area; plane * area < block.end; ++plane) {
    const Range plane_pixels{std::max<int64_t>(block.begin - plane * area, 0),
                             std::min(block.end - plane * area, area)};
    const Range rows{plane_pixels.begin / width.output, ceil_div(plane_pixels.end, width.output)};
    const int64_t column = plane_pixels.begin - rows.begin * width.output;
    Patch patch{
        plane, rows,
        rows.size() == 1 ? Range{column, column + plane_pixels.size()} : Range{0, width.output},
        copied};
    if (zero_copy) {
      const int64_t slice =
          plane / depth.output * depth.input + plane % depth.output * depth.stride;
      patch.offset = (slice * height.input + rows.begin * height.stride) * row_pitch_ +
                     patch.columns.begin * width.stride * pixel_pitch_;
    }
    callback(patch, column - patch.columns.begin, plane_pixels.size());
    copied += height_.get_extent(rows.size()) * row_pitch_;
  }
}

WindowMatrix::WindowOffsets WindowMatrix::locate_windows(Range block, int64_t* table) const {
  // Within one output row the windows are evenly spaced, including those that a tile reads past the
  // block.
  const int64_t accessed_rows = block.size() + (zero_copy ? max_tile_rows : 0);
  if (block.begin % axes_[2].output + accessed_rows <= axes_[2].output) {
    int64_t origin = 0;
    for_each_patch(block, [&](const Patch& patch, int64_t, int64_t) { origin = patch.offset; });
    return {origin, uniform_offsets_.data()};
  }
  int64_t* offsets = table;
  const int64_t step = width_.output_step * pixel_pitch_;
  for_each_patch(block, [&](const Patch& patch, int64_t column, int64_t count) {
    for (int64_t row = patch.offset; count > 0; row += height_.output_step * row_pitch_) {
      const int64_t row_pixels = std::min(count, patch.columns.size() - column);
      for (int64_t index = 0, offset = row + column * step; index < row_pixels;
           ++index, offset += step) {
        offsets[index] = offset;
      }
      offsets += row_pixels;
      count -= row_pixels;
      column = 0;
    }
  });
  std::fill_n(offsets, max_tile_rows, offsets[-1]);
  return {0, table};
}

void WindowMatrix::prepare_copy(std::byte* copy) const {
  // No other code writes the padding in a pixel's last word, and it must not be NaN.
  if (padded_channel_bytes != channel_bytes) std::memset(copy, 0, get_copy_bytes());
}

void WindowMatrix::copy_row(const void* x, int64_t first_pixel, Range columns, Range channels,
                            std::byte* dst) const {
  const Axis& axis = width_.axis;
  // Gathering is one strided copy per tap.
  const int64_t copies = width_.gathered ? axis.window : 1;
  const int64_t step = width_.gathered ? axis.stride : 1;
  const int64_t count = width_.gathered ? columns.size() : width_.get_extent(columns.size());
  for (int64_t copy = 0; copy < copies; ++copy, dst += pixel_pitch_) {
    const int64_t start = width_.get_input_index(columns.begin, copy);
    const Range in_bounds = get_in_bounds_range(start, step, count, axis.input);
    if (copies == 1) {
      std::memset(dst, reader.get_zero_byte(), in_bounds.begin * pixel_pitch_);
      std::memset(dst + in_bounds.end * pixel_pitch_, reader.get_zero_byte(),
                  (count - in_bounds.end) * pixel_pitch_);
    } else if (copy == 0) {
      std::memset(dst, reader.get_zero_byte(), count * copies * pixel_pitch_);
    }
    if (in_bounds.size() == 0) continue;
    reader.read_pixels(x, first_pixel + start + in_bounds.begin * step, step, in_bounds.size(),
                       channels, dst + in_bounds.begin * copies * pixel_pitch_,
                       copies * pixel_pitch_);
  }
}

void WindowMatrix::copy_input(const void* x, Range block, Range channels, std::byte* copy) const {
  const Axis& depth = axes_[0];
  for_each_patch(block, [&](const Patch& patch, int64_t /*column*/, int64_t /*count*/) {
    const int64_t image = patch.plane / depth.output;
    for (int64_t tap = 0; tap < depth.window; ++tap) {
      const int64_t slice =
          patch.plane % depth.output * depth.stride + tap * depth.dilation - depth.pad_begin;
      std::byte* dst = copy + tap * slice_pitch_ + patch.offset;
      for (int64_t position = 0; position < height_.get_extent(patch.rows.size());
           ++position, dst += row_pitch_) {
        const int64_t row = height_.get_input_index(patch.rows.begin, position);
        if (slice < 0 || slice >= depth.input || row < 0 || row >= axes_[1].input) {
          std::memset(dst, reader.get_zero_byte(), row_pitch_);
        } else {
          copy_row(x, ((image * depth.input + slice) * axes_[1].input + row) * axes_[2].input,
                   patch.columns, channels, dst);
        }
      }
    }
  });
}

}  // namespace kernelgold::cpu
