// The reductions of a pooling window to one stored value, for each element type and PoolKind.
#if defined(KERNELGOLD_CPU_REDUCTIONS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef KERNELGOLD_CPU_REDUCTIONS_INL
#undef KERNELGOLD_CPU_REDUCTIONS_INL
#else
#define KERNELGOLD_CPU_REDUCTIONS_INL
#endif

#include "engines/cpu/kernels/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace kernelgold::cpu::HWY_NAMESPACE {

struct Divisor {
  HWY_INLINE explicit Divisor(FloatVector value)
      : value(value), reciprocal(hn::Div(hn::Set(FloatTag(), 1), value)) {}

  // Exact whenever the quotient is representable, so that ties in integer rounding are preserved.
  HWY_INLINE FloatVector divide_exactly(FloatVector dividend) const {
    if constexpr (!HWY_NATIVE_FMA) return hn::Div(dividend, value);
    const FloatVector estimate = hn::Mul(dividend, reciprocal);
    return hn::MulAdd(hn::NegMulAdd(estimate, value, dividend), reciprocal, estimate);
  }

  FloatVector value;
  FloatVector reciprocal;
};

// Reduces a window in 32-bit lanes: f32, or exact integers for 8-bit types. PoolKind::l2 also
// implements rms, which differs only in the divisor.
template <class T, PoolKind kind>
struct WideReduction {
  static constexpr bool is_integer = std::is_integral_v<T>;
  using Element = T;
  using Tag = std::conditional_t<is_integer, IntTag, FloatTag>;
  using Lane = hn::TFromD<Tag>;
  using Vector = hn::Vec<Tag>;

  HWY_INLINE explicit WideReduction(const PoolParams& params)
      : has_clamp(is_integer || params.epilogue.bounds.present()),
        clamp(params.epilogue.bounds),
        zero_point(hn::Set(IntTag(), params.zero_point)),
        scale(hn::Set(FloatTag(), params.scale)),
        offset(hn::Set(FloatTag(), params.epilogue.offset)) {}

  static HWY_INLINE Vector get_identity() {
    if constexpr (kind != PoolKind::max) return hn::Zero(Tag());
    return hn::Set(Tag(), is_integer ? std::numeric_limits<Lane>::lowest()
                                     : -std::numeric_limits<Lane>::infinity());
  }

  template <class Count>
  HWY_INLINE Vector load_term(const T* src, Count count) const {
    Vector value;
    if constexpr (is_integer) {
      value = hn::Sub(load_as_int(src, count), zero_point);
    } else {
      value = load_as_float(src, count);
    }
    return kind == PoolKind::l2 ? hn::Mul(value, value) : value;
  }

  // An integer average subtracts all of its zero points at once, in the initial value.
  // load_deferred_term is the load that goes with get_initial_value.
  static constexpr bool defers_zero_point = is_integer && kind == PoolKind::average;
  HWY_INLINE Vector get_initial_value(int64_t element_count) const {
    if constexpr (defers_zero_point)
      return hn::Mul(zero_point, hn::Set(IntTag(), static_cast<int32_t>(-element_count)));
    return get_identity();
  }
  template <class Count>
  HWY_INLINE Vector load_deferred_term(const T* src, Count count) const {
    if constexpr (defers_zero_point) return load_as_int(src, count);
    return load_term(src, count);
  }

  static HWY_INLINE Vector combine_values(Vector accumulator, Vector value) {
    if constexpr (kind != PoolKind::max) {
      return hn::Add(accumulator, value);
    } else if constexpr (is_integer) {
      return hn::Max(accumulator, value);
    } else if constexpr (KERNELGOLD_X86_VECTORS) {
      // This instruction returns its second operand if either is NaN.
      return hn::IfThenElse(hn::Eq(value, value), hn::Max(value, accumulator), value);
    } else {
      return hn::IfThenElse(hn::Or(hn::Gt(value, accumulator), hn::IsNaN(value)), value,
                            accumulator);
    }
  }

  static HWY_INLINE Lane reduce_lanes(Vector accumulator) {
    if constexpr (kind != PoolKind::max) return hn::GetLane(hn::SumOfLanes(Tag(), accumulator));
    if (!hn::AllTrue(Tag(), hn::Eq(accumulator, accumulator))) {
      return std::numeric_limits<Lane>::quiet_NaN();
    }
    return hn::GetLane(hn::MaxOfLanes(Tag(), accumulator));
  }

  template <class Count>
  HWY_INLINE void store_result(Vector accumulator, const Divisor& divisor, T* dst,
                               Count count) const {
    FloatVector value;
    if constexpr (is_integer) {
      value = hn::ConvertTo(FloatTag(), accumulator);
    } else {
      value = accumulator;
    }
    if constexpr (kind != PoolKind::max) {
      value = is_integer ? divisor.divide_exactly(value) : hn::Mul(value, divisor.reciprocal);
    }
    if constexpr (kind == PoolKind::l2) value = hn::Sqrt(value);
    if constexpr (is_integer) value = hn::MulAdd(value, scale, offset);
    store_from_float(has_clamp ? clamp(value) : value, dst, count);
  }

  bool has_clamp;
  VectorClamp clamp;
  IntVector zero_point;
  FloatVector scale;
  FloatVector offset;
};

// The maximum of 8-bit or 16-bit elements without widening, in four or two times as many lanes.
// Floats are compared as order-preserving integer keys, in which every NaN is above infinity.
template <class T>
struct NarrowMaxReduction {
  static constexpr bool is_integer = std::is_integral_v<T>;
  using Element = T;
  using Lane = std::conditional_t<is_integer, T, int16_t>;
  using Tag = hn::ScalableTag<Lane>;
  using Vector = hn::Vec<Tag>;

  HWY_INLINE explicit NarrowMaxReduction(const PoolParams& /*params*/) {}
  static HWY_INLINE Vector get_initial_value(int64_t /*element_count*/) {
    return hn::Set(Tag(), std::numeric_limits<Lane>::lowest());
  }
  static HWY_INLINE Vector combine_values(Vector accumulator, Vector value) {
    return hn::Max(accumulator, value);
  }

  template <class Count>
  HWY_INLINE Vector load_deferred_term(const T* src, Count count) const {
    const Vector stored = load_vector(Tag(), src, count);
    if constexpr (!is_integer) return hn::Sub(flip_negative_bits(stored), get_negative_nan_count());
    return stored;
  }

  template <class Count>
  HWY_INLINE void store_result(Vector accumulator, const Divisor& /*divisor*/, T* dst,
                               Count count) const {
    if constexpr (!is_integer)
      accumulator = flip_negative_bits(hn::Add(accumulator, get_negative_nan_count()));
    store_vector(accumulator, Tag(), dst, count);
  }

 private:
  static HWY_INLINE Vector flip_negative_bits(Vector bits) {
    return hn::Xor(bits, hn::And(hn::ShiftRight<15>(bits), hn::Set(Tag(), 0x7fff)));
  }
  // Negative NaNs have the lowest keys. Subtracting their count wraps them around to the highest.
  static HWY_INLINE Vector get_negative_nan_count() {
    return hn::Set(Tag(), std::is_same_v<T, F16> ? 0x3ff : 0x7f);
  }
};

}  // namespace kernelgold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
