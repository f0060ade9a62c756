// The GEMM micro-kernel, used by both direct and Winograd convolution.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engines/cpu/kernels/gemm.cpp"
#include <hwy/foreach_target.h>

#include "engines/cpu/kernels/tiles-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace kernelgold::cpu::HWY_NAMESPACE {
namespace {

// An optimization barrier. Without it, GCC keeps each accumulator in two registers, one as float
// and one as integer, and spills.
HWY_INLINE FloatVector pin_to_register(FloatVector vector) {
#if KERNELGOLD_X86_VECTORS
  auto raw = vector.raw;
  asm volatile("" : "+v"(raw));
  vector.raw = raw;
#endif
  return vector;
}

// One accumulation step for each OperandFormat. All of them pass their words as float vectors.
struct F32Dot {
  using Output = float;
  static HWY_INLINE FloatVector multiply_add(FloatVector lhs, FloatVector rhs, FloatVector sum) {
    return hn::MulAdd(lhs, rhs, sum);
  }
};

struct PairedF32Dot : F32Dot {};

template <class Dot>
constexpr bool is_paired = std::is_same_v<Dot, PairedF32Dot>;

struct S16PairDot {
  using Output = uint8_t;
  static HWY_INLINE FloatVector multiply_add(FloatVector lhs, FloatVector rhs, FloatVector sum) {
    return pin_to_register(
        hn::BitCast(FloatTag(), multiply_add(hn::BitCast(IntTag(), lhs), hn::BitCast(IntTag(), rhs),
                                             hn::BitCast(IntTag(), sum))));
  }
  static HWY_INLINE IntVector multiply_add(IntVector lhs, IntVector rhs, IntVector sum) {
#if KERNELGOLD_X86_VECTORS
    const hn::Repartition<int16_t, IntTag> pair_tag;
    IntVector unused = sum;  // Other targets keep a second accumulator here.
    return hn::ReorderWidenMulAccumulate(IntTag(), hn::BitCast(pair_tag, lhs),
                                         hn::BitCast(pair_tag, rhs), sum, unused);
#else
    const IntVector low = hn::Mul(hn::ShiftRight<16>(hn::ShiftLeft<16>(lhs)),
                                  hn::ShiftRight<16>(hn::ShiftLeft<16>(rhs)));
    return hn::Add(hn::Add(sum, low), hn::Mul(hn::ShiftRight<16>(lhs), hn::ShiftRight<16>(rhs)));
#endif
  }
};

#if HWY_TARGET == HWY_AVX3
// Highway 1.0 has neither dot product, and inline assembly needs no additional compilation target.
// The asm operand is a local, because `sum.raw` would force all accumulators into memory.
struct BF16PairDot {
  using Output = FlushedBF16;
  static HWY_INLINE FloatVector multiply_add(FloatVector lhs, FloatVector rhs, FloatVector sum) {
    auto raw = sum.raw;
    asm("vdpbf16ps %2, %1, %0" : "+v"(raw) : "v"(lhs.raw), "v"(rhs.raw));
    return {raw};
  }
};

// lhs holds unsigned bytes and rhs signed bytes.
struct ByteQuadDot {
  using Output = uint8_t;
  static HWY_INLINE FloatVector multiply_add(FloatVector lhs, FloatVector rhs, FloatVector sum) {
    auto raw = sum.raw;
    asm("vpdpbusd %2, %1, %0" : "+v"(raw) : "v"(lhs.raw), "v"(rhs.raw));
    return {raw};
  }
};
#endif

// The pointers of the current GEMM in a batch.
struct GemmState {
  const std::byte* lhs;
  const std::byte* rhs;
  int64_t rhs_stride;
  std::byte* sums;
  // The next rhs is prefetched at a constant rate while the current one is in use.
  const std::byte* prefetch_address;
  int64_t prefetch_step;
};

template <int rows>
HWY_INLINE void interleave_with_zeros(FloatVector (&sums)[rows][1]) {
  const auto half_indices =
      hn::IndicesFromVec(FloatTag(), hn::ShiftRight<1>(hn::Iota(IntTag(), 0)));
  KERNELGOLD_UNROLL
  for (auto& [sum] : sums) {
    sum = hn::OddEven(hn::Zero(FloatTag()), hn::TableLookupLanes(sum, half_indices));
  }
}

template <class Dot, int rows, int vectors>
HWY_INLINE void multiply_tile(const GemmArgs& args, GemmState& state, int64_t first_row) {
  using Step = std::conditional_t<is_paired<Dot>, uint64_t, float>;
  const FloatTag tag;
  FloatVector sums[rows][vectors];
  const std::byte* initial_sums = args.initial_sums + first_row * args.initial_sums_stride;
  KERNELGOLD_UNROLL
  for (auto& row : sums) {
    KERNELGOLD_UNROLL
    for (auto& sum : row) sum = hn::Zero(tag);
  }
  if (args.initial_sums != nullptr && args.initial_sums_stride == 0) {
    KERNELGOLD_UNROLL
    for (int vector = 0; vector < vectors; ++vector) {
      const auto bias =
          load_vector(tag, args.initial_sums + vector * lanes * word_bytes, FullVector());
      KERNELGOLD_UNROLL
      for (auto& row : sums) row[vector] = bias;
    }
  } else if (args.initial_sums != nullptr) {
    KERNELGOLD_UNROLL
    for (auto& row : sums) {
      const std::byte* src = advance_pointer(initial_sums, args.initial_sums_stride);
      KERNELGOLD_UNROLL
      for (int vector = 0; vector < vectors; ++vector) {
        row[vector] = load_vector(tag, src + vector * lanes * word_bytes, FullVector());
      }
    }
  }
  if constexpr (is_paired<Dot>) interleave_with_zeros(sums);
  int64_t offsets[rows];
  KERNELGOLD_UNROLL
  for (int row = 0; row < rows; ++row) offsets[row] = args.row_offsets[first_row + row];

  const std::byte* rhs = state.rhs;
  const std::byte* prefetch_address = state.prefetch_address;
  const int64_t* segment = args.segment_offsets.data();
  do {
    const std::byte* lhs = state.lhs + *segment;
    const std::byte* const end = lhs + args.depth * word_bytes;
    do {
      FloatVector weights[vectors];
      KERNELGOLD_UNROLL
      for (int vector = 0; vector < vectors; ++vector) {
        weights[vector] = load_vector(tag, rhs + vector * lanes * word_bytes, FullVector());
      }
      rhs += state.rhs_stride;
      // Tiles of max_tile_rows need every general-purpose register for their row offsets.
      if constexpr (rows < max_tile_rows) {
        hwy::Prefetch(prefetch_address);
        prefetch_address += state.prefetch_step;
      }
      const std::byte* words = advance_pointer(lhs, sizeof(Step));
      KERNELGOLD_UNROLL
      for (int row = 0; row < rows; ++row) {
        const FloatVector value = broadcast_word<Step>(words + offsets[row]);
        KERNELGOLD_UNROLL
        for (int vector = 0; vector < vectors; ++vector) {
          sums[row][vector] = Dot::multiply_add(value, weights[vector], sums[row][vector]);
        }
      }
    } while (lhs != end);
  } while (++segment != args.segment_offsets.data() + args.segment_offsets.size());
  state.prefetch_address = prefetch_address;
  KERNELGOLD_UNROLL
  for (auto& row : sums) {
    KERNELGOLD_UNROLL
    for (auto& sum : row) sum = is_paired<Dot> ? add_lane_pairs(sum) : pin_to_register(sum);
  }

  store_tile<typename Dot::Output>(sums, args, state.sums + first_row * args.sums_stride,
                                   args.row_count - first_row);
}

// Computes tiles of `rows` rows while more than `rows - step` remain, then recurses to smaller
// tiles.
template <class Dot, int rows, int vectors, int step>
HWY_NOINLINE void multiply_rows(const GemmArgs& args, GemmState& state, int64_t row) {
  for (; args.row_count - row > rows - step; row += rows) {
    if (args.prefetch_queue != nullptr) prefetch_next_lines(*args.prefetch_queue);
    multiply_tile<Dot, rows, vectors>(args, state, row);
  }
  if constexpr (rows > step) {
    if (row < args.row_count) {
      multiply_rows<Dot, rows - step, vectors, step>(args, state, row);
    }
  }
}

template <class Dot, int vectors = panel_vectors>
void multiply_panel(const GemmArgs& args) {
  if constexpr (std::is_same_v<Dot, F32Dot> && lanes > 1) {
    if (args.paired) return multiply_panel<PairedF32Dot, 1>(args);
  }
  if constexpr (vectors > 1) {
    if (args.columns <= (vectors - 1) * lanes) return multiply_panel<Dot, vectors - 1>(args);
  }
  constexpr int rows = get_tile_rows(panel_vectors, vectors);
  constexpr int step = lanes == 1 ? rows : rows == max_tile_rows ? 4 : 2;
  constexpr int64_t step_bytes = vectors * lanes * word_bytes;
  const int64_t rhs_bytes =
      std::ssize(args.segment_offsets) * args.depth * step_bytes / (is_paired<Dot> ? 2 : 1);
  GemmState state{args.lhs,
                  args.rhs,
                  args.rhs_stride != 0 ? args.rhs_stride : step_bytes,
                  args.sums,
                  nullptr,
                  std::min(ceil_div(step_bytes, ceil_div(args.row_count, rows)), cache_line_bytes)};
  for (int64_t batch_index = 0; batch_index < args.batch_count; ++batch_index) {
    state.prefetch_address = state.rhs + (args.prefetch_next_rhs ? rhs_bytes : 0);
    multiply_rows<Dot, rows, vectors, step>(args, state, 0);
    state.lhs += args.lhs_batch_stride;
    state.rhs += rhs_bytes;
    state.sums += args.sums_batch_stride;
  }
}

}  // namespace

void register_gemm_kernels(KernelTable& kernels) {
  kernels.lanes = lanes;
  kernels.panel_vectors = panel_vectors;
  kernels.gemm[size_t(OperandFormat::f32)] = multiply_panel<F32Dot>;
  kernels.gemm[size_t(OperandFormat::s16_pairs)] = multiply_panel<S16PairDot>;
#if HWY_TARGET == HWY_AVX3
  if (__builtin_cpu_supports("avx512bf16")) {
    kernels.gemm[size_t(OperandFormat::bf16_pairs)] = multiply_panel<BF16PairDot>;
  }
  if (__builtin_cpu_supports("avx512vnni")) {
    kernels.gemm[size_t(OperandFormat::byte_quads)] = multiply_panel<ByteQuadDot>;
  }
#endif
}

}  // namespace kernelgold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
