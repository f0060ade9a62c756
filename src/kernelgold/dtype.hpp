// Element types, and scalar conversions between them and real numbers.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "kernelgold/plugin.h"

namespace kernelgold {

enum class DType { f32 = KG_F32, f16, bf16, u8, s8, s32 };

struct DTypeTraits {
  std::string_view name;
  size_t bytes;
  int precision;     // Significant bits of a float; 0 for an integer.
  int min_exponent;  // Of the smallest normal float.
  double lowest;
  double highest;
};

inline constexpr std::array<DTypeTraits, 6> dtype_traits{{
    {"f32", 4, 24, -126, -0x1.fffffep127, 0x1.fffffep127},
    {"f16", 2, 11, -14, -65504, 65504},
    {"bf16", 2, 8, -126, -0x1.fep127, 0x1.fep127},
    {"u8", 1, 0, 0, 0, 255},
    {"s8", 1, 0, 0, -128, 127},
    {"s32", 4, 0, 0, -0x1p31, 0x1p31 - 1},
}};

constexpr const DTypeTraits& traits(DType type) { return dtype_traits[static_cast<size_t>(type)]; }
constexpr std::string_view name(DType type) { return traits(type).name; }
constexpr size_t size_of(DType type) { return traits(type).bytes; }
constexpr bool is_float(DType type) { return traits(type).precision > 0; }
constexpr bool is_quantized(DType type) { return size_of(type) == 1; }

constexpr float from_bf16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

constexpr float from_f16(uint16_t bits) {
  const uint32_t sign = (bits & 0x8000U) << 16;
  const uint32_t unsigned_bits = bits & 0x7fffU;
  const uint32_t magnitude = unsigned_bits >= 0x7c00 ? (unsigned_bits << 13) | 0x7f800000U
                             : unsigned_bits >= 0x0400
                                 ? (unsigned_bits << 13) + ((127U - 15U) << 23)
                                 : std::bit_cast<uint32_t>(float(unsigned_bits) * 0x1p-24F);
  return std::bit_cast<float>(sign | magnitude);
}

// Calls `body` with a function that reads one element of `data` by index, so that a loop dispatches
// on `type` only once.
template <class Body>
auto with_reader(DType type, const void* data, Body body) {
  const auto* half = static_cast<const uint16_t*>(data);
  const auto make_reader = [data]<class T>(T) {
    return [typed = static_cast<const T*>(data)](int64_t index) { return typed[index]; };
  };
  switch (type) {
    case DType::f16:
      return body([half](int64_t index) { return from_f16(half[index]); });
    case DType::bf16:
      return body([half](int64_t index) { return from_bf16(half[index]); });
    case DType::u8:
      return body(make_reader(uint8_t{}));
    case DType::s8:
      return body(make_reader(int8_t{}));
    case DType::s32:
      return body(make_reader(int32_t{}));
    default:
      return body(make_reader(float{}));
  }
}

inline double load(DType type, const void* data, int64_t index) {
  return with_reader(type, data, [index](auto read) { return static_cast<double>(read(index)); });
}

// Returns the nearest value of `type`, ties to even. Floats overflow to infinity and integers
// saturate.
double round_to(DType type, double value);

// Writes `round_to(type, value)` as element `index` of `data`.
void store(DType type, void* data, int64_t index, double value);

}  // namespace kernelgold
