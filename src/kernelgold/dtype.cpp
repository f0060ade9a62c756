#include "kernelgold/dtype.hpp"

#include <algorithm>
#include <cmath>

namespace kernelgold {
namespace {

// `value` must be representable in f16.
uint16_t encode_f16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t sign = (bits >> 16) & 0x8000U;
  if (!std::isfinite(value)) return sign | (std::isnan(value) ? 0x7e00U : 0x7c00U);
  if (std::abs(value) < 0x1p-14F) return sign | static_cast<uint32_t>(std::abs(value) * 0x1p24F);
  return sign | (((bits & 0x7fffffffU) - ((127U - 15U) << 23)) >> 13);
}

}  // namespace

double round_to(DType type, double value) {
  const DTypeTraits& limits = traits(type);
  if (!is_float(type)) {
    return std::isnan(value) ? 0 : std::clamp(std::nearbyint(value), limits.lowest, limits.highest);
  }
  if (!std::isfinite(value) || value == 0) return value;
  const int ulp_exponent = std::max(std::ilogb(value), limits.min_exponent) - limits.precision + 1;
  const double rounded = std::ldexp(std::nearbyint(std::ldexp(value, -ulp_exponent)), ulp_exponent);
  return std::abs(rounded) > limits.highest ? std::copysign(INFINITY, value) : rounded;
}

void store(DType type, void* data, int64_t index, double value) {
  const auto write = [&]<class T>(T element) { static_cast<T*>(data)[index] = element; };
  if (type == DType::f32) return write(static_cast<float>(value));
  const double rounded = round_to(type, value);
  switch (type) {
    case DType::f16:
      return write(encode_f16(static_cast<float>(rounded)));
    case DType::bf16:
      return write(
          static_cast<uint16_t>(std::bit_cast<uint32_t>(static_cast<float>(rounded)) >> 16));
    case DType::u8:
      return write(static_cast<uint8_t>(rounded));
    case DType::s8:
      return write(static_cast<int8_t>(rounded));
    default:
      return write(static_cast<int32_t>(rounded));
  }
}

}  // namespace kernelgold
