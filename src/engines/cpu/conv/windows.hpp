// The lhs of a direct convolution's implicit GEMM. Each row is one output's window, read in
// segments from the input tensor, or from a padded and reordered copy of the inputs of one block of
// outputs.
#pragma once

#include "engines/cpu/conv/operands.hpp"

namespace kernelgold::cpu {

// The memory format of one window, which does not depend on the block size.
struct WindowFormat {
  WindowFormat(const KernelTable& kernels, const Conv& conv);

  OperandFormat operand_format;
  InputReader reader;
  int64_t channel_bytes;  // The size of one group's channels in one pixel.
  int64_t padded_channel_bytes;
  bool zero_copy;
  int64_t taps_per_segment;  // Taps that are contiguous in memory form one segment.
  int64_t segment_words;
  int64_t depth_words;
};

// The layout of lhs along one axis: the same as in the input or, if the stride or the dilation
// skips most of the input, gathered window by window.
struct AxisLayout {
  AxisLayout(const Axis& axis, bool gathered)
      : axis(axis),
        gathered(gathered),
        output_step(gathered ? axis.window : axis.stride),
        tap_step(gathered ? 1 : axis.dilation) {}

  int64_t get_extent(int64_t outputs) const {
    return (outputs - 1) * output_step + (axis.window - 1) * tap_step + 1;
  }
  int64_t get_input_index(int64_t first_output, int64_t position) const {
    return first_output * axis.stride - axis.pad_begin +
           (gathered ? position / axis.window * axis.stride + position % axis.window * axis.dilation
                     : position);
  }

  Axis axis;
  bool gathered;
  int64_t output_step;
  int64_t tap_step;
};

// A block is a range of output pixels, indexed across the batch.
class WindowMatrix : public WindowFormat {
 public:
  WindowMatrix(const WindowFormat& format, const Conv& conv, int64_t block);

  // Returns the longest valid block that is a prefix of `pixels`.
  Range get_first_block(Range pixels) const;
  std::span<const int64_t> get_segment_offsets() const { return segment_offsets_; }

  int64_t get_copy_bytes() const { return zero_copy ? 0 : axes_[0].window * slice_pitch_; }
  // Must be called on `copy` before the first copy_input.
  void prepare_copy(std::byte* copy) const;
  void copy_input(const void* x, Range block, Range channels, std::byte* copy) const;

  // The window of the block's pixel i begins at origin + offsets[i], in the input or in the copy.
  struct WindowOffsets {
    int64_t origin;
    const int64_t* offsets;
  };
  // `table` needs a capacity of block.size() + max_tile_rows entries.
  WindowOffsets locate_windows(Range block, int64_t* table) const;

 private:
  // The part of a block that is in one output plane.
  struct Patch {
    int64_t plane;  // Indexed across the batch.
    Range rows;
    Range columns;   // All columns, unless the patch has only one row.
    int64_t offset;  // The byte offset in lhs of its first row and column.
  };

  void compute_layout();
  template <class Callback>
  void for_each_patch(Range block, Callback callback) const;
  void copy_row(const void* x, int64_t first_pixel, Range columns, Range channels,
                std::byte* dst) const;

  int64_t block_rows_;
  std::array<Axis, 3> axes_;
  AxisLayout height_;
  AxisLayout width_;
  // Pitches are in bytes. A slice is one tap along the depth.
  int64_t pixel_pitch_ = 0;
  int64_t row_pitch_ = 0;
  int64_t slice_pitch_ = 0;
  bool splits_blocks_at_rows_ = false;
  std::vector<int64_t> segment_offsets_;
  std::vector<int64_t> uniform_offsets_;
};

}  // namespace kernelgold::cpu
