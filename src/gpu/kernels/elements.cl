// The definitions that all kernels share: buffers, division, and the conversions of TYPE.
//
// The kernels use a subset of CUDA and OpenCL C. Each engine's prelude defines the macros in
// capitals, the types Element, Element4, Sum, Sum4 and Total, and a few functions.
//
// Each file includes exactly one other, and none has a guard: CUDA includes them repeatedly.

typedef struct {
  Sum bias;
  float scale;
} Filter;

typedef struct {
  GLOBAL const Element* source;
  GLOBAL const void* weights;
  GLOBAL const void* table;
  GLOBAL const Filter* filters;
  GLOBAL Element* target;
} Operands;

FUNCTION unsigned divide(unsigned value, Divisor divisor) {
  return (multiply_high(value, divisor.multiplier) + value) >> divisor.shift;
}

// Returns `index` modulo `extent`, and leaves the quotient in `index`.
FUNCTION unsigned pop_coordinate(unsigned* index, Divisor extent) {
  const unsigned quotient = divide(*index, extent);
  const unsigned coordinate = *index - quotient * extent.value;
  *index = quotient;
  return coordinate;
}

FUNCTION Sum decode(Element element, Quantization quantization) {
  if (TYPE == BYTE) return (Sum)((int)(element ^ quantization.sign_mask) - quantization.zero_point);
  if (TYPE == F16) return (Sum)from_f16_bits(element);
  return (Sum)from_f32_bits(TYPE == BF16 ? (unsigned)element << 16 : element);
}

// The element that encodes real zero, as padding does.
FUNCTION Element get_zero_element(Quantization quantization) {
  return (Element)(TYPE == BYTE ? quantization.zero_point ^ quantization.sign_mask : 0);
}

// Activates and rounds, to nearest with ties to even. The comparisons propagate NaN.
FUNCTION Element encode(float value, Epilogue epilogue) {
  value = value < epilogue.low ? epilogue.low : value;
  value = value > epilogue.high ? epilogue.high : value;
  if (TYPE == BYTE) {
    return (Element)((round_to_int(value) + epilogue.quantization.zero_point) ^
                     epilogue.quantization.sign_mask);
  }
  if (TYPE == F16) return (Element)get_f16_bits(value);
  const unsigned bits = get_f32_bits(value);
  if (TYPE == F32) return (Element)bits;
  return (Element)(value != value ? 0x7fc0U : (bits + 0x7fffU + ((bits >> 16) & 1U)) >> 16);
}
