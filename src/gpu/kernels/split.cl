// Split, as one pass over the input in memory order, so that reads are always coalesced. Narrow
// parts are written with partial stores, which the cache combines.
#include "elements.cl"

enum { LANES = FIRST_OPTION };
typedef SplitArguments Arguments;
typedef int Shared;

FUNCTION long get_destination_index(const Arguments* arguments, Operands operands, unsigned unit) {
  unsigned row = unit;
  unsigned column = pop_coordinate(&row, arguments->row);
  if (arguments->equal_size.value > 0) {
    const unsigned column_in_part = pop_coordinate(&column, arguments->equal_size);
    return column * arguments->equal_pitch +
           (arguments->first_row + row) * arguments->equal_size.value + column_in_part;
  }
  GLOBAL const SplitPart* part = (GLOBAL const SplitPart*)operands.table;
  for (unsigned count = arguments->parts; count > 1; count -= count / 2) {
    if (part[count / 2].start <= column) part += count / 2;
  }
  return part->target + (arguments->first_row + row) * part->size + (column - part->start);
}

FUNCTION void run(const Arguments* arguments, Operands operands, LOCAL Shared* shared) {
  const unsigned first = GROUP * (GROUP_THREADS * SPLIT_UNITS_PER_THREAD) + THREAD;
  // All loads are issued before the first store waits for one.
  Element4 values[SPLIT_UNITS_PER_THREAD];
  UNROLL for (int iteration = 0; iteration < SPLIT_UNITS_PER_THREAD; ++iteration) {
    const unsigned unit = min(first + iteration * GROUP_THREADS, arguments->units - 1);
    if (LANES == 4) {
      values[iteration] = ((GLOBAL const Element4*)operands.source)[unit];
    } else {
      values[iteration].x = operands.source[unit];
    }
  }
  UNROLL for (int iteration = 0; iteration < SPLIT_UNITS_PER_THREAD; ++iteration) {
    const unsigned unit = first + iteration * GROUP_THREADS;
    if (unit >= arguments->units) return;
    const long offset = get_destination_index(arguments, operands, unit);
    if (LANES == 4) {
      ((GLOBAL Element4*)operands.target)[offset] = values[iteration];
    } else {
      operands.target[offset] = values[iteration].x;
    }
  }
}
