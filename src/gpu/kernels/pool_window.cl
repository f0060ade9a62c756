// General pooling. One thread reduces a window of LANES channels, or several threads cooperate.
#include "pool_kinds.cl"

enum { LANES = FIRST_OPTION, COOPERATIVE = SECOND_OPTION };
enum { LOADS_IN_FLIGHT = 4 };

typedef struct {
  Total partials[COOPERATIVE ? GROUP_THREADS : 1];
} Shared;

typedef struct {
  unsigned first;  // The index of its first tap.
  Taps depth, height, width;
} Window;

FUNCTION Window locate_window(const Arguments* arguments, unsigned item) {
  const unsigned channel = pop_coordinate(&item, arguments->channels);
  Window window;
  window.width =
      get_pooling_taps(&arguments->width, pop_coordinate(&item, arguments->width.output));
  window.height =
      get_pooling_taps(&arguments->height, pop_coordinate(&item, arguments->height.output));
  window.depth =
      get_pooling_taps(&arguments->depth, pop_coordinate(&item, arguments->depth.output));
  const unsigned plane = item * arguments->depth.input + window.depth.first_input;
  const unsigned row = plane * arguments->height.input + window.height.first_input;
  const unsigned pixel = row * arguments->width.input + window.width.first_input;
  window.first = pixel * arguments->channels.value + channel;
  return window;
}

// Reduces the taps `thread_rank`, `thread_rank + group_size` and so on.
FUNCTION Sum4 reduce_window(int kind, const Arguments* arguments, Operands operands, Window window,
                            unsigned thread_rank, unsigned group_size) {
  const unsigned row = arguments->width.input * arguments->channels.value;
  const unsigned width_step = arguments->width.dilation.value * arguments->channels.value;
  const unsigned height_step = arguments->height.dilation.value * row;
  const unsigned depth_step = arguments->depth.dilation.value * arguments->height.input * row;
  Sum4 partial = splat(get_identity(kind));
  for (unsigned tap = thread_rank; tap < arguments->box_taps; tap += LOADS_IN_FLIGHT * group_size) {
    Element4 values[LOADS_IN_FLIGHT];
    bool in_bounds[LOADS_IN_FLIGHT];
    UNROLL for (int iteration = 0; iteration < LOADS_IN_FLIGHT; ++iteration) {
      unsigned z = tap + iteration * group_size;
      const unsigned x = pop_coordinate(&z, arguments->box_width);
      const unsigned y = pop_coordinate(&z, arguments->box_height);
      in_bounds[iteration] = ((int)x < window.width.count) & ((int)y < window.height.count) &
                             ((int)z < window.depth.count);
      // An out-of-bounds tap reads element 0, which keeps the loads branch-free.
      const unsigned index = in_bounds[iteration]
                                 ? window.first + z * depth_step + y * height_step + x * width_step
                                 : 0;
      if (LANES == 4) {
        values[iteration] = ((GLOBAL const Element4*)operands.source)[index];
      } else {
        values[iteration].x = operands.source[index];
      }
    }
    UNROLL for (int iteration = 0; iteration < LOADS_IN_FLIGHT; ++iteration) {
      if (!in_bounds[iteration]) continue;
      partial.x = accumulate_element(kind, partial.x, values[iteration].x, arguments->quantization);
      if (LANES == 1) continue;
      partial.y = accumulate_element(kind, partial.y, values[iteration].y, arguments->quantization);
      partial.z = accumulate_element(kind, partial.z, values[iteration].z, arguments->quantization);
      partial.w = accumulate_element(kind, partial.w, values[iteration].w, arguments->quantization);
    }
  }
  return partial;
}

// Returns the result in thread_rank 0. group_size is a power of two, at least 2.
FUNCTION Total reduce_across_threads(const Arguments* arguments, LOCAL Shared* shared,
                                     unsigned thread_rank, Sum partial) {
  Total total = partial;
  unsigned senders = arguments->group_size.value / 2;
  do {
    if (thread_rank >= senders && thread_rank < 2 * senders) shared->partials[THREAD] = total;
    BARRIER;
    if (thread_rank < senders) {
      const Total other = shared->partials[THREAD + senders * arguments->thread_stride.value];
      total = arguments->kind == POOL_MAX ? merge_partials(POOL_MAX, (Sum)total, (Sum)other)
                                          : total + other;
    }
    senders /= 2;
  } while (senders > 0);
  return total;
}

FUNCTION void run(const Arguments* arguments, Operands operands, LOCAL Shared* shared) {
  unsigned item = GROUP * GROUP_THREADS + THREAD;
  unsigned thread_rank = 0;
  const unsigned group_size = COOPERATIVE ? arguments->group_size.value : 1;
  if (COOPERATIVE) {
    unsigned thread_index = THREAD;
    const unsigned window_offset = pop_coordinate(&thread_index, arguments->thread_stride);
    thread_rank = pop_coordinate(&thread_index, arguments->group_size);
    item = GROUP * divide(GROUP_THREADS, arguments->group_size) +
           thread_index * arguments->thread_stride.value + window_offset;
  }
  // Excess threads repeat the last item, since all must reach the barriers.
  const Window window = locate_window(arguments, min(item, arguments->item_count - 1));
  Sum4 partial;
  if (arguments->kind == POOL_MAX) {
    partial = reduce_window(POOL_MAX, arguments, operands, window, thread_rank, group_size);
  } else if (arguments->kind == POOL_AVERAGE) {
    partial = reduce_window(POOL_AVERAGE, arguments, operands, window, thread_rank, group_size);
  } else {
    partial = reduce_window(POOL_L2, arguments, operands, window, thread_rank, group_size);
  }
  const float total = COOPERATIVE
                          ? (float)reduce_across_threads(arguments, shared, thread_rank, partial.x)
                          : (float)partial.x;
  if (thread_rank > 0 || item >= arguments->item_count) return;

  const float divisor = get_divisor(arguments, window.depth) *
                        get_divisor(arguments, window.height) *
                        get_divisor(arguments, window.width);
  Element4 result;
  result.x = finalize_output(arguments->kind, arguments, total, divisor);
  if (LANES == 1) {
    operands.target[item] = result.x;
    return;
  }
  result.y = finalize_output(arguments->kind, arguments, (float)partial.y, divisor);
  result.z = finalize_output(arguments->kind, arguments, (float)partial.z, divisor);
  result.w = finalize_output(arguments->kind, arguments, (float)partial.w, divisor);
  ((GLOBAL Element4*)operands.target)[item] = result;
}
