// Sums the slices of a matrix product whose terms were partitioned to fill the device. The order
// is fixed, so the result is deterministic, unlike that of atomic additions.
#include "elements.cl"

typedef SliceArguments Arguments;
typedef int Shared;

FUNCTION void run(const Arguments* arguments, Operands operands, LOCAL Shared* shared) {
  const unsigned index = GROUP * GROUP_THREADS + THREAD;
  if (index >= arguments->elements) return;
  GLOBAL const float* partials = (GLOBAL const float*)operands.source;
  float sum = 0;
  for (unsigned slice = 0; slice < arguments->slices; ++slice) {
    sum += partials[slice * arguments->elements + index];
  }
  if (arguments->has_filter_table) {
    unsigned quotient = divide(index, arguments->filter_stride);
    sum += operands.filters[pop_coordinate(&quotient, arguments->filters)].bias;
  }
  operands.target[index] = encode(sum, arguments->epilogue);
}
