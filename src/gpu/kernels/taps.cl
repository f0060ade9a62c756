// The in-bounds taps of a window along one axis: Axis::taps in 32 bits.
#include "elements.cl"

typedef struct {
  int first_input, first_tap, count;
  int padded_count;
} Taps;

FUNCTION Taps get_dense_taps(const SlidingAxis* axis, unsigned position) {
  const int start = (int)position * axis->stride - axis->pad_begin;
  const int end = start + axis->window;
  Taps taps;
  taps.first_input = max(start, 0);
  taps.first_tap = min(taps.first_input - start, axis->window);
  taps.count = max(min(end, axis->input) - taps.first_input, 0);
  taps.padded_count = min(end, axis->input + axis->pad_end) - start;
  return taps;
}

FUNCTION int count_taps_within(const SlidingAxis* axis, int distance) {
  return min((int)divide(max(distance, 0) + axis->dilation.value - 1, axis->dilation),
             axis->window);
}

FUNCTION Taps get_sliding_taps(const SlidingAxis* axis, unsigned position) {
  if (axis->dilation.value == 1) return get_dense_taps(axis, position);
  const int start = (int)position * axis->stride - axis->pad_begin;
  Taps taps;
  taps.first_tap = count_taps_within(axis, -start);
  taps.first_input = start + taps.first_tap * (int)axis->dilation.value;
  taps.count = count_taps_within(axis, axis->input - start) - taps.first_tap;
  taps.padded_count = count_taps_within(axis, axis->input + axis->pad_end - start);
  return taps;
}
