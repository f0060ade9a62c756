// Direct convolution, for groups too small for an efficient GEMM, such as depthwise. A thread
// computes a vertical strip of one filter's outputs.
//
// The weights are laid out as [channel of the group][tap][filter].
#include "conv_output.cl"

// With SLIDES the rows have neither stride nor dilation, so one load serves SLIDING_TAPS outputs.
enum { SLIDES = FIRST_OPTION, SLIDING_TAPS = SLIDES ? 3 : 1 };
enum { LOADED_ROWS = CONV_STRIP_ROWS + SLIDING_TAPS - 1 };
typedef int Shared;

// Adds one column of the window. A row above the input wraps around to an out-of-bounds index.
FUNCTION void add_column(const Arguments* arguments, Operands operands, unsigned column,
                         unsigned top, unsigned weight, Sum* sums) {
  const SlidingAxis* height = &arguments->height;
  const unsigned pitch = arguments->width.input * arguments->source.pixel;
  const unsigned filters = arguments->inner_filters.value * arguments->outer_filters.value;
  NO_UNROLL for (int first_tap = 0; first_tap < height->window; first_tap += SLIDING_TAPS) {
    Element values[LOADED_ROWS];
    UNROLL for (unsigned iteration = 0; iteration < LOADED_ROWS; ++iteration) {
      const unsigned row = top + first_tap * height->dilation.value + iteration * height->stride;
      values[iteration] = row < (unsigned)height->input ? operands.source[column + row * pitch]
                                                        : get_zero_element(arguments->quantization);
    }
    UNROLL for (int tap = 0; tap < SLIDING_TAPS; ++tap) {
      if (first_tap + tap >= height->window) break;
      const unsigned offset = weight + (first_tap + tap) * arguments->width.window;
      const Sum factor = ((GLOBAL const Sum*)operands.weights)[offset * filters];
      UNROLL for (int row = 0; row < CONV_STRIP_ROWS; ++row) {
        sums[row] += decode(values[row + tap], arguments->quantization) * factor;
      }
    }
  }
}

FUNCTION void run(const Arguments* arguments, Operands operands, LOCAL Shared* shared) {
  const SlidingAxis* depth = &arguments->depth;
  const SlidingAxis* height = &arguments->height;
  const SlidingAxis* width = &arguments->width;
  unsigned item = GROUP * GROUP_THREADS + THREAD;
  if (item >= arguments->item_count) return;
  unsigned filter = pop_coordinate(&item, arguments->inner_filters);
  const unsigned x = pop_coordinate(&item, width->output);
  const unsigned first_y = pop_coordinate(&item, arguments->strips) * CONV_STRIP_ROWS;
  const unsigned z = pop_coordinate(&item, depth->output);
  filter += pop_coordinate(&item, arguments->outer_filters);
  const unsigned image = item;

  const Taps depth_taps = get_sliding_taps(depth, z);
  const Taps width_taps = get_sliding_taps(width, x);
  const unsigned top = first_y * height->stride - height->pad_begin;
  const unsigned first_channel =
      divide(filter, arguments->group_filters) * arguments->group_channels;
  operands.weights = (GLOBAL const Sum*)operands.weights + filter;

  Sum sums[CONV_STRIP_ROWS];
  UNROLL for (int row = 0; row < CONV_STRIP_ROWS; ++row) sums[row] = 0;
  NO_UNROLL for (unsigned channel = 0; channel < arguments->group_channels; ++channel) {
    const unsigned volume =
        image * arguments->source.image + (first_channel + channel) * arguments->source.channel;
    NO_UNROLL for (int layer = 0; layer < depth_taps.count; ++layer) {
      const unsigned plane =
          (depth_taps.first_input + layer * depth->dilation.value) * height->input * width->input;
      const unsigned weights =
          (channel * depth->window + depth_taps.first_tap + layer) * height->window * width->window;
      NO_UNROLL for (int tap = 0; tap < width_taps.count; ++tap) {
        const unsigned pixel = plane + width_taps.first_input + tap * width->dilation.value;
        add_column(arguments, operands, volume + pixel * arguments->source.pixel, top,
                   weights + width_taps.first_tap + tap, sums);
      }
    }
  }

  const unsigned first_row = (image * depth->output.value + z) * height->output.value + first_y;
  UNROLL for (int row = 0; row < CONV_STRIP_ROWS; ++row) {
    if (first_y + row >= height->output.value) return;
    store_sum(arguments, operands, sums[row], (first_row + row) * width->output.value + x, filter);
  }
}
