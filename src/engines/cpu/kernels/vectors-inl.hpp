// Loads, stores and conversions between each element type and vectors of 32-bit lanes.
// Highway includes this file once per instruction set, hence the toggling guard.
#if defined(KERNELGOLD_CPU_VECTORS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef KERNELGOLD_CPU_VECTORS_INL
#undef KERNELGOLD_CPU_VECTORS_INL
#else
#define KERNELGOLD_CPU_VECTORS_INL
#endif

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <cstring>
#include <type_traits>

#include "engines/cpu/kernels/kernels.hpp"

#undef KERNELGOLD_X86_VECTORS
#define KERNELGOLD_X86_VECTORS (HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3)
// Arrays of vectors stay in registers only if every loop over them is unrolled.
#define KERNELGOLD_UNROLL _Pragma("GCC unroll 32")
#define KERNELGOLD_INLINE __attribute__((always_inline))

HWY_BEFORE_NAMESPACE();
namespace kernelgold::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
using IntTag = hn::ScalableTag<int32_t>;
using WordTag = hn::ScalableTag<uint32_t>;
using FloatVector = hn::Vec<FloatTag>;
using IntVector = hn::Vec<IntTag>;
template <class T>
using NarrowTag = hn::Rebind<T, FloatTag>;

inline constexpr int64_t lanes = HWY_LANES(float);

struct F16 {
  uint16_t bits;
};
struct BF16 {
  uint16_t bits;
};

// Calls `callback` with a value of the C++ type that corresponds to `type`.
template <class Callback>
auto dispatch_element_type(DType type, Callback callback) {
  if (type == DType::f16) return callback(F16());
  if (type == DType::bf16) return callback(BF16());
  if (type == DType::u8) return callback(uint8_t());
  if (type == DType::s8) return callback(int8_t());
  return callback(float());
}

// Passed instead of an element count to select all lanes at compile time.
struct FullVector {};

template <class D>
HWY_INLINE hn::Vec<D> load_vector(D tag, const void* src, FullVector /*count*/) {
  return hn::LoadU(tag, static_cast<const hn::TFromD<D>*>(src));
}

template <class D>
HWY_INLINE void store_vector(hn::Vec<D> vector, D tag, void* dst, FullVector /*count*/) {
  hn::StoreU(vector, tag, static_cast<hn::TFromD<D>*>(dst));
}

template <class D>
inline constexpr bool has_masks =
    HWY_TARGET == HWY_AVX3 || (HWY_TARGET == HWY_AVX2 && sizeof(hn::TFromD<D>) == 4);

template <class D>
HWY_INLINE hn::Mask<D> make_tail_mask(D tag, int64_t count) {
  if (static_cast<size_t>(count) > hn::MaxLanes(tag)) __builtin_unreachable();  // Saves a branch.
  return hn::FirstN(tag, count);
}

// These access `count` elements, from 1 to the lane count, and no byte beyond them.
template <class D>
HWY_INLINE hn::Vec<D> load_vector(D tag, const void* src, int64_t count) {
  using T = hn::TFromD<D>;
  constexpr int64_t size = hn::MaxLanes(D());
  if (size == 1 || (HWY_TARGET != HWY_AVX3 && count == size)) {
    return load_vector(tag, src, FullVector());
  }
  if constexpr (has_masks<D>) {
    return hn::MaskedLoad(make_tail_mask(tag, count), tag, static_cast<const T*>(src));
  } else {
    T padded[size] = {};
    std::memcpy(padded, src, count * sizeof(T));
    return hn::LoadU(tag, padded);
  }
}

template <class D>
HWY_INLINE void store_vector(hn::Vec<D> vector, D tag, void* dst, int64_t count) {
  using T = hn::TFromD<D>;
  constexpr int64_t size = hn::MaxLanes(D());
  if (size == 1 || (HWY_TARGET != HWY_AVX3 && count == size)) {
    store_vector(vector, tag, dst, FullVector());
  } else if constexpr (has_masks<D>) {
    hn::BlendedStore(vector, make_tail_mask(tag, count), tag, static_cast<T*>(dst));
  } else {
    T padded[size];
    hn::StoreU(vector, tag, padded);
    std::memcpy(dst, padded, count * sizeof(T));
  }
}

// Calls `callback(first, count)` for each vector of `element_count` elements.
template <int64_t size = lanes, class Callback>
HWY_INLINE void for_each_vector(int64_t element_count, Callback callback) {
  int64_t first = 0;
  for (; first + size <= element_count; first += size) callback(first, FullVector());
  if (size > 1 && first < element_count) callback(first, element_count - first);
}

// Returns `address`, then advances it by `stride`. The empty asm hides the value from the
// optimizer, which would otherwise keep one address per unrolled iteration and run out of
// registers.
template <class T>
HWY_INLINE T* advance_pointer(T*& address, int64_t stride) {
  T* const current = address;
  address += stride;
  asm("" : "+r"(address));
  return current;
}

template <class T, class Count>
HWY_INLINE IntVector load_as_int(const T* src, Count count) {
  if constexpr (sizeof(T) == 4) {
    return load_vector(IntTag(), src, count);
  } else {
    return hn::PromoteTo(IntTag(), load_vector(NarrowTag<T>(), src, count));
  }
}

template <class T, class Count>
HWY_INLINE FloatVector load_as_float(const T* src, Count count) {
  if constexpr (std::is_same_v<T, float>) {
    return load_vector(FloatTag(), src, count);
  } else if constexpr (std::is_same_v<T, BF16>) {
    return hn::BitCast(FloatTag(), hn::ShiftLeft<16>(load_as_int(&src->bits, count)));
  } else if constexpr (std::is_same_v<T, F16>) {
    const auto bits = load_vector(NarrowTag<uint16_t>(), src, count);
#if KERNELGOLD_X86_VECTORS
    return hn::PromoteTo(FloatTag(), hn::BitCast(NarrowTag<hwy::float16_t>(), bits));
#else
    // Highway's f16 emulation handles neither infinity nor NaN, and it truncates.
    float values[lanes];
    for (int lane = 0; lane < lanes; ++lane) values[lane] = from_f16(hn::ExtractLane(bits, lane));
    return hn::LoadU(FloatTag(), values);
#endif
  } else {
    return hn::ConvertTo(FloatTag(), load_as_int(src, count));
  }
}

#if HWY_TARGET == HWY_AVX3
// bf16 as vcvtneps2bf16 converts it: subnormals are flushed to zero.
struct FlushedBF16 : BF16 {};

template <class Count>
HWY_INLINE void store_from_float(FloatVector vector, FlushedBF16* dst, Count count) {
  __m256i narrowed;
  asm("vcvtneps2bf16 %1, %0" : "=v"(narrowed) : "v"(vector.raw));
  store_vector(hn::Vec<NarrowTag<uint16_t>>{narrowed}, NarrowTag<uint16_t>(), dst, count);
}
#endif

// Float types round to nearest. Integer types take the low bits of each lane: see magic_bias.
template <class T, class Count>
HWY_INLINE void store_from_float(FloatVector vector, T* dst, Count count) {
  const auto bits = hn::BitCast(WordTag(), vector);
  if constexpr (sizeof(T) == 4) {
    store_vector(vector, FloatTag(), dst, count);
  } else if constexpr (std::is_same_v<T, BF16>) {
#if HWY_TARGET == HWY_AVX3
    constexpr int subnormal = 0x20;
    if (HWY_LIKELY(__builtin_cpu_supports("avx512bf16") &&
                   _mm512_fpclass_ps_mask(vector.raw, subnormal) == 0)) {
      auto raw = vector.raw;
      asm volatile("" : "+v"(raw));  // Prevents hoisting above the CPU feature test.
      return store_from_float(FloatVector{raw}, reinterpret_cast<FlushedBF16*>(dst), count);
    }
#endif
    const auto low_bit = hn::And(hn::ShiftRight<16>(bits), hn::Set(WordTag(), 1));
    const auto rounded =
        hn::ShiftRight<16>(hn::Add(hn::Add(bits, low_bit), hn::Set(WordTag(), 0x7fff)));
    const auto is_number = hn::RebindMask(WordTag(), hn::Eq(vector, vector));
    const auto result = hn::IfThenElse(is_number, rounded, hn::Set(WordTag(), 0x7fc0));
    store_vector(hn::TruncateTo(NarrowTag<uint16_t>(), result), NarrowTag<uint16_t>(), dst, count);
  } else if constexpr (std::is_same_v<T, F16>) {
#if KERNELGOLD_X86_VECTORS
    const auto narrowed = hn::DemoteTo(NarrowTag<hwy::float16_t>(), vector);
    store_vector(hn::BitCast(NarrowTag<uint16_t>(), narrowed), NarrowTag<uint16_t>(), dst, count);
#else
    uint16_t narrowed[lanes];
    for (int lane = 0; lane < lanes; ++lane) {
      kernelgold::store(DType::f16, narrowed, lane, hn::ExtractLane(vector, lane));
    }
    store_vector(hn::LoadU(NarrowTag<uint16_t>(), narrowed), NarrowTag<uint16_t>(), dst, count);
#endif
  } else {
    const NarrowTag<std::make_unsigned_t<T>> narrow_tag;
    store_vector(hn::TruncateTo(narrow_tag, bits), narrow_tag, dst, count);
  }
}

// `dst` must be aligned to a vector.
HWY_INLINE void store_nontemporal(FloatVector vector, float* dst) {
  KERNELGOLD_X86_VECTORS ? hn::Stream(vector, FloatTag(), dst) : hn::Store(vector, FloatTag(), dst);
}

// An Activation's bounds, broadcast to vectors. NaN is propagated.
struct VectorClamp {
  HWY_INLINE explicit VectorClamp(const Activation& activation)
      : low(hn::Set(FloatTag(), activation.low)), high(hn::Set(FloatTag(), activation.high)) {}

  HWY_INLINE FloatVector operator()(FloatVector value) const {
#if KERNELGOLD_X86_VECTORS
    // These instructions return their second operand if either is NaN.
    return hn::Min(high, hn::Max(low, value));
#else
    return hn::IfThenElse(hn::Lt(value, low), low,
                          hn::IfThenElse(hn::Gt(value, high), high, value));
#endif
  }

  FloatVector low;
  FloatVector high;
};

}  // namespace kernelgold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
