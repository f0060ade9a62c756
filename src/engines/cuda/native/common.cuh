// Device functions that several native kernels use.
#pragma once

#include <cstring>
#include <ptx.cuh>
#include <type_traits>

#include "engines/cuda/native/kernel_types.hpp"

namespace kernelgold::cuda {

// The storage of one float element.
template <DType type>
using Bits = std::conditional_t<type == DType::f32, uint32_t, uint16_t>;

// Elements that one instruction loads or stores.
template <class Element, int count>
struct alignas(count * sizeof(Element)) Vector {
  Element elements[count];
};

// Four float elements, kept in 32-bit words so that each word stays in one register.
template <DType type>
using Packed4 = Vector<uint32_t, type == DType::f32 ? 4 : 2>;

// Returns `index` modulo `extent`, and leaves the quotient in `index`.
DEVICE_FUNCTION int pop_coordinate(unsigned& index, gpu::Divisor extent) {
  const unsigned quotient = (__umulhi(index, extent.multiplier) + index) >> extent.shift;
  const unsigned remainder = index - quotient * extent.value;
  index = quotient;
  return static_cast<int>(remainder);
}

// Whether 0 <= index < extent.
DEVICE_FUNCTION bool is_in_range(int index, int extent) {
  return static_cast<unsigned>(index) < static_cast<unsigned>(extent);
}

// Loads 8 or 16 bytes of global memory that the kernel does not write.
template <class Value>
DEVICE_FUNCTION Value load_read_only(const Value* source) {
  using Words = std::conditional_t<sizeof(Value) == 8, uint2, uint4>;
  const Words words = __ldg(reinterpret_cast<const Words*>(source));
  Value value;
  memcpy(&value, &words, sizeof(value));
  return value;
}

template <DType type>
DEVICE_FUNCTION float convert_to_float(Bits<type> bits) {
  if constexpr (type == DType::f16) return convert_from_f16(bits);
  return __uint_as_float(type == DType::bf16 ? uint32_t{bits} << 16 : bits);
}

template <DType type>
DEVICE_FUNCTION float unpack_element(const Packed4<type>& packed, int index) {
  if constexpr (type == DType::f32) return __uint_as_float(packed.elements[index]);
  return convert_to_float<type>(packed.elements[index / 2] >> (index % 2 * 16));
}

// Clamps `values`, rounds them to `type` and stores them with one instruction. `count` is 1 or 4.
template <DType type, int count>
DEVICE_FUNCTION void store_outputs(Bits<type>* destination, const float* values, Clamp clamp) {
  constexpr int word_count = type == DType::f32 ? count : (count + 1) / 2;
  const auto get_value = [&](int index) {
    return min_nan(max_nan(values[index % count], clamp.low), clamp.high);
  };
  Vector<uint32_t, word_count> words;
#pragma unroll
  for (int i = 0; i < word_count; ++i) {
    words.elements[i] = type == DType::f32 ? __float_as_uint(get_value(i))
                        : type == DType::f16
                            ? convert_to_f16x2(get_value(2 * i), get_value(2 * i + 1))
                            : convert_to_bf16x2(get_value(2 * i), get_value(2 * i + 1));
  }
  if constexpr (count == 1) {
    *destination = static_cast<Bits<type>>(words.elements[0]);
  } else {
    *reinterpret_cast<decltype(words)*>(destination) = words;
  }
}

// The whole block copies `byte_count` bytes to the start of its shared memory, and waits for them.
// `global` is aligned to 16.
DEVICE_FUNCTION const std::byte* load_to_shared(const void* global, int byte_count) {
  std::byte* shared = get_shared_memory();
#pragma unroll 1
  for (int offset = 16 * threadIdx.x; offset < byte_count; offset += 16 * block_threads) {
    copy_async(shared + offset, static_cast<const std::byte*>(global) + offset,
               min(16, byte_count - offset));
  }
  wait_for_copies();
  __syncthreads();
  return shared;
}

// Returns select(std::integral_constant) for the member of `options` that equals `value`, or null.
template <auto... options>
const void* select_kernel(auto value, auto select) {
  const void* kernel = nullptr;
  ((kernel =
        value == options ? select(std::integral_constant<decltype(options), options>()) : kernel),
   ...);
  return kernel;
}

const void* select_float_kernel(DType type, auto select) {
  return select_kernel<DType::f32, DType::f16, DType::bf16>(type, select);
}

}  // namespace kernelgold::cuda
