// Separable 2-D pooling. A thread computes a vertical strip of outputs. It reduces each input row
// once, with the loads of all rows in flight together, and then reduces the results vertically.
// Adjacent threads read adjacent elements in either layout.
#include "pool_kinds.cl"

// A thread accesses only its own column. Unlike registers, it can be indexed at run time.
typedef struct {
  Sum rows[POOL_STRIP_INPUT_ROWS][GROUP_THREADS];
} Shared;

// The outputs whose loops over the window's rows run together, to share their cost.
enum { SLIDING_OUTPUTS = 4 };

typedef struct {
  unsigned image, channel, x, first_y, outputs;
  Taps width_taps;
} Strip;

FUNCTION Strip locate_strip(const Arguments* arguments, unsigned item) {
  Strip strip;
  strip.channel = pop_coordinate(&item, arguments->channels);
  strip.x = pop_coordinate(&item, arguments->width.output);
  strip.first_y = pop_coordinate(&item, arguments->strips) * arguments->strip_rows;
  strip.image = item;
  strip.outputs =
      min((unsigned)arguments->strip_rows, arguments->height.output.value - strip.first_y);
  strip.width_taps = get_pooling_taps(&arguments->width, strip.x);
  return strip;
}

// A row of padding reduces to the identity element, so that reduce_columns needs no bounds checks.
FUNCTION void reduce_rows(int kind, const Arguments* arguments, Operands operands, Strip strip,
                          LOCAL Shared* shared) {
  const SlidingAxis* height = &arguments->height;
  const int top = (int)strip.first_y * height->stride - height->pad_begin;
  const int rows = ((int)strip.outputs - 1) * height->stride + height->window;
  const unsigned rows_before_end_mask = (1U << min(max(height->input - top, 0), rows)) - 1;
  const unsigned in_bounds_mask = rows_before_end_mask & (~0U << min(max(-top, 0), rows));
  const Element padding = kind == POOL_MAX ? get_lowest_element(arguments->quantization)
                                           : get_zero_element(arguments->quantization);
  const unsigned channels = arguments->channels.value;
  const unsigned pitch = arguments->width.input * channels;

  Sum partials[POOL_STRIP_INPUT_ROWS];
  UNROLL for (int row = 0; row < POOL_STRIP_INPUT_ROWS; ++row) partials[row] = get_identity(kind);
  unsigned index = (strip.image * height->input + top) * pitch +
                   strip.width_taps.first_input * channels + strip.channel;
  NO_UNROLL for (int tap = 0; tap < strip.width_taps.count; ++tap) {
    Element values[POOL_STRIP_INPUT_ROWS];
    UNROLL for (int row = 0; row < POOL_STRIP_INPUT_ROWS; ++row) {
      values[row] =
          (in_bounds_mask & 1U << row) != 0 ? operands.source[index + row * pitch] : padding;
    }
    UNROLL for (int row = 0; row < POOL_STRIP_INPUT_ROWS; ++row) {
      partials[row] = accumulate_element(kind, partials[row], values[row], arguments->quantization);
    }
    index += arguments->width.dilation.value * channels;
  }
  UNROLL for (int row = 0; row < POOL_STRIP_INPUT_ROWS; ++row) {
    shared->rows[row][THREAD] = partials[row];
  }
}

FUNCTION void reduce_columns(int kind, const Arguments* arguments, Operands operands, Strip strip,
                             LOCAL const Shared* shared) {
  const SlidingAxis* height = &arguments->height;
  const unsigned pitch = arguments->width.output.value * arguments->channels.value;
  const unsigned offset = (strip.image * height->output.value + strip.first_y) * pitch +
                          strip.x * arguments->channels.value + strip.channel;
  NO_UNROLL for (unsigned first = 0; first < strip.outputs; first += SLIDING_OUTPUTS) {
    unsigned tops[SLIDING_OUTPUTS];
    Sum totals[SLIDING_OUTPUTS];
    UNROLL for (unsigned iteration = 0; iteration < SLIDING_OUTPUTS; ++iteration) {
      tops[iteration] = min(first + iteration, strip.outputs - 1) * height->stride;
      totals[iteration] = shared->rows[tops[iteration]][THREAD];
    }
    NO_UNROLL for (int tap = 1; tap < height->window; ++tap) {
      UNROLL for (int iteration = 0; iteration < SLIDING_OUTPUTS; ++iteration) {
        totals[iteration] =
            merge_partials(kind, totals[iteration], shared->rows[tops[iteration] + tap][THREAD]);
      }
    }
    UNROLL for (unsigned iteration = 0; iteration < SLIDING_OUTPUTS; ++iteration) {
      if (first + iteration >= strip.outputs) return;
      const Taps height_taps = get_dense_taps(height, strip.first_y + first + iteration);
      const float divisor =
          get_divisor(arguments, height_taps) * get_divisor(arguments, strip.width_taps);
      operands.target[offset + (first + iteration) * pitch] =
          finalize_output(kind, arguments, (float)totals[iteration], divisor);
    }
  }
}

FUNCTION void pool_strip(int kind, const Arguments* arguments, Operands operands, Strip strip,
                         LOCAL Shared* shared) {
  reduce_rows(kind, arguments, operands, strip, shared);
  reduce_columns(kind, arguments, operands, strip, shared);
}

FUNCTION void run(const Arguments* arguments, Operands operands, LOCAL Shared* shared) {
  const unsigned item = GROUP * GROUP_THREADS + THREAD;
  if (item >= arguments->item_count) return;
  const Strip strip = locate_strip(arguments, item);
  if (arguments->kind == POOL_MAX) {
    pool_strip(POOL_MAX, arguments, operands, strip, shared);
  } else if (arguments->kind == POOL_AVERAGE) {
    pool_strip(POOL_AVERAGE, arguments, operands, strip, shared);
  } else {
    pool_strip(POOL_L2, arguments, operands, strip, shared);
  }
}
