// The arithmetic of each kind of pooling. A kernel passes `kind` to its loops as a constant, with
// POOL_L2 for both kinds that sum squares.
#include "taps.cl"

typedef PoolArguments Arguments;

FUNCTION Sum get_identity(int kind) {
  if (kind != POOL_MAX) return 0;
  return TYPE == BYTE ? (Sum)-256 : (Sum)from_f32_bits(0xff800000U);
}

// The minimum element: minus infinity, for floats.
FUNCTION Element get_lowest_element(Quantization quantization) {
  if (TYPE == BYTE) return (Element)quantization.sign_mask;
  return (Element)(TYPE == F32 ? 0xff800000U : TYPE == F16 ? 0xfc00U : 0xff80U);
}

// The built-in maximum of both languages would drop a NaN.
FUNCTION Sum merge_partials(int kind, Sum partial, Sum value) {
  if (kind != POOL_MAX) return partial + value;
  return (value > partial) | (value != value) ? value : partial;
}

FUNCTION Sum accumulate_element(int kind, Sum partial, Element element, Quantization quantization) {
  const Sum value = decode(element, quantization);
  return merge_partials(kind, partial, kind >= POOL_L2 ? value * value : value);
}

FUNCTION Taps get_pooling_taps(const SlidingAxis* axis, unsigned position) {
  if (!axis->adaptive) return get_sliding_taps(axis, position);
  const unsigned long start = (unsigned long)position * axis->input;
  const unsigned outputs = axis->output.value;
  Taps taps;
  taps.first_input = (int)(start / outputs);
  taps.first_tap = 0;
  taps.count = (int)((start + axis->input + outputs - 1) / outputs) - taps.first_input;
  taps.padded_count = taps.count;
  return taps;
}

FUNCTION float get_divisor(const Arguments* arguments, Taps taps) {
  return (float)max(arguments->count_padding ? taps.padded_count : taps.count, 1);
}

// A true division, and not a reciprocal: a mean that is exactly a rounding tie must stay exact.
FUNCTION Element finalize_output(int kind, const Arguments* arguments, float total, float divisor) {
  if (kind != POOL_MAX && arguments->kind != POOL_L2) total /= divisor;
  if (kind >= POOL_L2) total = sqrt(total);
  return encode(TYPE == BYTE ? total * arguments->scale : total, arguments->epilogue);
}
