// The convolution epilogue. Pixels are indexed across the batch, and filters across all groups.
#include "taps.cl"

typedef ConvArguments Arguments;

FUNCTION unsigned get_output_index(const Arguments* arguments, unsigned pixel, unsigned filter) {
  const unsigned pixel_in_image = pop_coordinate(&pixel, arguments->plane);
  return pixel * arguments->target.image + pixel_in_image * arguments->target.pixel +
         filter * arguments->target.channel;
}

FUNCTION Sum add_bias(const Arguments* arguments, Operands operands, Sum sum, unsigned filter) {
  return arguments->has_filter_table ? sum + operands.filters[filter].bias : sum;
}

FUNCTION Element apply_epilogue(const Arguments* arguments, Operands operands, Sum sum,
                                unsigned filter) {
  const float value = (float)add_bias(arguments, operands, sum, filter);
  return encode(TYPE == BYTE ? value * operands.filters[filter].scale : value, arguments->epilogue);
}

FUNCTION void store_sum(const Arguments* arguments, Operands operands, Sum sum, unsigned pixel,
                        unsigned filter) {
  const unsigned index = get_output_index(arguments, pixel, filter);
  if (TYPE == BYTE && arguments->keeps_sums) {
    ((GLOBAL Sum*)operands.target)[index] = add_bias(arguments, operands, sum, filter);
  } else {
    operands.target[index] = apply_epilogue(arguments, operands, sum, filter);
  }
}
