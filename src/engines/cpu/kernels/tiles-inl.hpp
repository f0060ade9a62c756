// Shared by the GEMM micro-kernels: the panel width, operand broadcast, tile store and prefetch.
#if defined(KERNELGOLD_CPU_TILES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef KERNELGOLD_CPU_TILES_INL
#undef KERNELGOLD_CPU_TILES_INL
#else
#define KERNELGOLD_CPU_TILES_INL
#endif

#include "engines/cpu/kernels/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace kernelgold::cpu::HWY_NAMESPACE {

inline constexpr int panel_vectors = HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_NEON ? 4 : 2;

// Broadcasts one word of lhs to every lane, or two words to every pair of lanes.
template <class Step>
HWY_INLINE FloatVector broadcast_word(const void* src) {
  Step word;
  std::memcpy(&word, src, sizeof(Step));
  return hn::BitCast(FloatTag(), hn::Set(hn::Repartition<Step, FloatTag>(), word));
}

// Returns the sum of each pair of adjacent lanes in the lower half of the vector.
HWY_INLINE FloatVector add_lane_pairs(FloatVector sums) {
#if HWY_TARGET != HWY_SCALAR
  sums = hn::Add(hn::ConcatEven(FloatTag(), sums, sums), hn::ConcatOdd(FloatTag(), sums, sums));
#endif
  return sums;
}

template <class Output, int rows, int vectors>
HWY_INLINE void store_tile(FloatVector (&sums)[rows][vectors], const GemmArgs& args, std::byte* dst,
                           int64_t valid_rows) {
  const int64_t last_vector_lanes = args.columns - (vectors - 1) * lanes;
  const int64_t stride = args.sums_stride;
  const auto store_rows = [&]<class T>(T* /*type*/, auto apply_epilogue,
                                       auto tail_count) KERNELGOLD_INLINE {
    KERNELGOLD_UNROLL
    for (int row = 0; row < rows; ++row, dst += stride) {
      if (row >= valid_rows) break;
      KERNELGOLD_UNROLL
      for (int vector = 0; vector < vectors; ++vector) {
        const FloatVector value = apply_epilogue(sums[row][vector], vector);
        T* const address = reinterpret_cast<T*>(dst) + vector * lanes;
        vector + 1 < vectors ? store_from_float(value, address, FullVector())
                             : store_from_float(value, address, tail_count);
      }
    }
  };
  const auto no_epilogue = [](FloatVector sum, int /*vector*/) KERNELGOLD_INLINE { return sum; };
  if (args.epilogue == nullptr) {
    constexpr float* type = nullptr;
    return last_vector_lanes == lanes ? store_rows(type, no_epilogue, FullVector())
                                      : store_rows(type, no_epilogue, last_vector_lanes);
  }
  if constexpr (sizeof(Output) == 2) {
    if (!args.epilogue->bounds.present()) {
      return store_rows(static_cast<Output*>(nullptr), no_epilogue, last_vector_lanes);
    }
  }
  const VectorClamp clamp(args.epilogue->bounds);
  const FloatVector offset = hn::Set(FloatTag(), args.epilogue->offset);
  const float* scales = args.epilogue->scales;
  store_rows(
      static_cast<Output*>(nullptr),
      [&](FloatVector sum, int vector) KERNELGOLD_INLINE {
        if constexpr (std::is_integral_v<Output>) {
          sum = hn::MulAdd(hn::ConvertTo(FloatTag(), hn::BitCast(IntTag(), sum)),
                           load_as_float(scales + vector * lanes, FullVector()), offset);
        }
        return clamp(sum);
      },
      last_vector_lanes);
}

HWY_INLINE void prefetch_next_lines(PrefetchQueue& prefetch_queue) {
  const std::byte* line = prefetch_queue.next_line;
  for (int64_t remaining = prefetch_queue.lines_per_tile; remaining > 0;) {
    if (line >= prefetch_queue.end) {
      if (prefetch_queue.ranges.empty()) break;
      line = prefetch_queue.ranges.front().begin;
      prefetch_queue.end = prefetch_queue.ranges.front().end;
      prefetch_queue.ranges = prefetch_queue.ranges.subspan(1);
    }
    for (const std::byte* end = prefetch_queue.end; remaining > 0 && line < end;
         --remaining, line += cache_line_bytes) {
      __builtin_prefetch(line, 0, 2);
    }
  }
  prefetch_queue.next_line = line;
}

}  // namespace kernelgold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
