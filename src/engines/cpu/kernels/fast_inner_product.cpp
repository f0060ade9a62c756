// The GEMM micro-kernel with 25% fewer multiplications. fast_inner_product.hpp has the algorithm.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engines/cpu/kernels/fast_inner_product.cpp"
#include <hwy/foreach_target.h>

#include "engines/cpu/kernels/tiles-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace kernelgold::cpu::HWY_NAMESPACE {

#if HWY_TARGET == HWY_AVX3
namespace {

template <class Generator>
constexpr std::array<float, lanes> make_lane_table(Generator generate_value) {
  std::array<float, lanes> values{};
  for (int lane = 0; lane < lanes; ++lane) values[lane] = generate_value(lane);
  return values;
}

constexpr auto signs = make_lane_table(get_normalization_sign);
// Selects and signs each pair's product x0 x1, in the pair's second lane. Other lanes are zero.
constexpr auto pair_signs = make_lane_table(
    [](int lane) { return is_pair_start(lane - 1) ? get_normalization_sign(lane - 1) : 0; });

// The scalar path, for a row whose sum of squares is outside the range of f32. An infinity or NaN
// in the row turns all of its results into NaN.
HWY_NOINLINE void normalize_extreme_row(const float* src, float* dst, int64_t depth, float* terms) {
  double squares = 0;
  for (int64_t word = 0; word < depth; ++word) squares += double{src[word]} * src[word];
  const double factor = get_normalization_factor(squares);
  const double scale = factor == 0 ? 0 : 1 / factor;
  double correction = 0;
  for (int64_t word = 0; word < depth; ++word) {
    dst[word] = static_cast<float>(src[word] * get_normalization_sign(word) * scale);
    if (is_pair_start(word - 1)) correction += double{dst[word - 1]} * dst[word];
  }
  terms[0] = static_cast<float>(factor);
  terms[1] = static_cast<float>(correction);
}

HWY_NOINLINE bool is_zero_row(const float* row, int64_t depth) {
  FloatVector combined_bits = hn::Zero(FloatTag());
  for_each_vector(depth, [&](int64_t word, auto count) KERNELGOLD_INLINE {
    combined_bits = hn::Or(combined_bits, load_as_float(row + word, count));
  });
  return hn::AllTrue(FloatTag(), hn::Eq(combined_bits, hn::Zero(FloatTag())));
}

// Rows are normalized in batches, so that each 128-bit block of a vector holds one row's sums.
constexpr int row_batch = lanes / row_term_floats;

// Each block of the result has its row's sum of squares in the even lanes, and its correction term
// in the odd lanes.
HWY_INLINE FloatVector reduce_row_batch(const float* const (&rows)[row_batch], int64_t depth) {
  const FloatTag tag;
  FloatVector squares[row_batch];
  FloatVector pair_products[row_batch];
  KERNELGOLD_UNROLL
  for (int row = 0; row < row_batch; ++row) squares[row] = pair_products[row] = hn::Zero(tag);
  for_each_vector(depth, [&](int64_t word, auto count) KERNELGOLD_INLINE {
    KERNELGOLD_UNROLL
    for (int row = 0; row < row_batch; ++row) {
      const FloatVector value = load_as_float(rows[row] + word, count);
      squares[row] = hn::MulAdd(value, value, squares[row]);
      pair_products[row] = hn::MulAdd(value, hn::Shuffle2301(value), pair_products[row]);
    }
  });
  const auto interleave_sums = [&](int row) KERNELGOLD_INLINE {
    return hn::OddEven(hn::Mul(pair_products[row], load_as_float(pair_signs.data(), FullVector())),
                       hn::Add(squares[row], hn::Shuffle2301(squares[row])));
  };
  const auto add_halves = [&](FloatVector lower, FloatVector upper) KERNELGOLD_INLINE {
    return hn::Add(hn::ConcatLowerLower(tag, upper, lower),
                   hn::ConcatUpperUpper(tag, upper, lower));
  };
  const FloatVector even = add_halves(interleave_sums(0), interleave_sums(2));
  const FloatVector odd = add_halves(interleave_sums(1), interleave_sums(3));
  const FloatVector blocks =
      hn::Add(hn::OddEvenBlocks(odd, even), hn::SwapAdjacentBlocks(hn::OddEvenBlocks(even, odd)));
  return hn::Add(blocks, hn::Shuffle1032(blocks));
}

// If `rows` is less than row_batch, the last row is repeated in `src` and `dst`.
HWY_INLINE void normalize_row_batch(const float* const (&src)[row_batch],
                                    float* const (&dst)[row_batch], int64_t rows, int64_t depth,
                                    float* terms) {
  const FloatTag tag;
  const FloatVector row_sums = reduce_row_batch(src, depth);
  const FloatVector squares = hn::DupEven(row_sums);
  const auto in_range =
      hn::And(hn::Gt(squares, hn::Set(tag, 0x1p-80F)), hn::Lt(squares, hn::Set(tag, 0x1p120F)));
  for (int row = 0; HWY_UNLIKELY(!hn::AllTrue(tag, in_range)) && row < rows; ++row) {
    if (hn::ExtractLane(hn::IfThenZeroElse(in_range, hn::Set(tag, 1)), row * row_term_floats) ==
            0 ||
        is_zero_row(src[row], depth)) {
      continue;
    }
    for (row = 0; row < rows; ++row) {
      normalize_extreme_row(src[row], dst[row], depth, terms + row * row_term_floats);
    }
    return;
  }
  // The vector form of get_normalization_factor: half the exponent, rounded up.
  constexpr uint32_t exponent_unit = 1 << 23;
  const auto exponents =
      hn::And(hn::ShiftRight<1>(hn::Add(hn::BitCast(WordTag(), squares),
                                        hn::Set(WordTag(), 128 * exponent_unit))),
              hn::Set(WordTag(), 255 * exponent_unit));
  const FloatVector scales =
      hn::BitCast(tag, hn::Sub(hn::Set(WordTag(), 254 * exponent_unit), exponents));
  store_from_float(hn::OddEven(hn::Mul(hn::Mul(row_sums, scales), scales),
                               hn::IfThenElseZero(in_range, hn::BitCast(tag, exponents))),
                   terms, FullVector());

  FloatVector signed_scales[row_batch];
  KERNELGOLD_UNROLL
  for (int row = 0; row < row_batch; ++row) {
    const auto row_indices = hn::IndicesFromVec(tag, hn::Set(IntTag(), row * row_term_floats));
    signed_scales[row] = hn::Mul(hn::TableLookupLanes(scales, row_indices),
                                 load_as_float(signs.data(), FullVector()));
  }
  for_each_vector(depth, [&](int64_t word, auto count) KERNELGOLD_INLINE {
    FloatVector values[row_batch];
    KERNELGOLD_UNROLL
    for (int row = 0; row < row_batch; ++row) values[row] = load_as_float(src[row] + word, count);
    KERNELGOLD_UNROLL
    for (int row = 0; row < row_batch; ++row) {
      store_from_float(hn::Mul(values[row], signed_scales[row]), dst[row] + word, count);
    }
  });
}

// The pointers of the current GEMM in a batch.
struct GemmState {
  const std::byte* lhs;
  std::byte* normalized_rows;
  float* row_terms;
  const float* rhs;
  const float* column_terms;
  std::byte* sums;
  // The next rhs is prefetched at a constant rate while the current one is in use.
  const std::byte* prefetch_address;
  int64_t prefetch_step;
};

HWY_INLINE void concatenate_segments(const GemmArgs& args, const std::byte* row, float* dst) {
  const int64_t depth = args.depth;
  for (const int64_t segment : args.segment_offsets) {
    const auto* words = reinterpret_cast<const float*>(row + segment);
    for_each_vector(depth, [&](int64_t word, auto count) KERNELGOLD_INLINE {
      store_from_float(load_as_float(words + word, count), dst + word, count);
    });
    dst += depth;
  }
}

// Normalizes batches from row `first` to at least row `end`, and returns the next row's index.
HWY_NOINLINE int64_t normalize_rows(const GemmArgs& args, const GemmState& state, int64_t stride,
                                    int64_t first, int64_t end) {
  for (; first < end; first += row_batch) {
    const int64_t rows = std::min<int64_t>(row_batch, args.row_count - first);
    const float* src[row_batch];
    float* dst[row_batch];
    KERNELGOLD_UNROLL
    for (int index = 0; index < row_batch; ++index) {
      const int64_t row = first + std::min<int64_t>(index, rows - 1);
      src[index] = reinterpret_cast<const float*>(state.lhs + args.row_offsets[row] +
                                                  args.segment_offsets[0]);
      dst[index] = reinterpret_cast<float*>(state.normalized_rows + row * stride);
    }
    if (args.segment_offsets.size() > 1) {
      for (int64_t row = first; row < first + rows; ++row) {
        concatenate_segments(args, state.lhs + args.row_offsets[row],
                             reinterpret_cast<float*>(state.normalized_rows + row * stride));
      }
      std::ranges::copy(dst, src);
    }
    normalize_row_batch(src, dst, rows, args.depth * std::ssize(args.segment_offsets),
                        state.row_terms + first * row_term_floats);
  }
  return first;
}

// With the intrinsic, GCC moves the accumulators between registers.
HWY_INLINE FloatVector multiply_add_in_place(FloatVector lhs, FloatVector rhs, FloatVector sum) {
  auto raw = sum.raw;
  asm volatile("vfmadd231ps %2, %1, %0" : "+v"(raw) : "v"(lhs.raw), "v"(rhs.raw));
  return {raw};
}

template <int rows, int vectors>
HWY_NOINLINE void multiply_tile(const GemmArgs& args, GemmState& state, int64_t stride,
                                int64_t first_row) {
  const FloatTag tag;
  const int64_t valid_rows = args.row_count - first_row;
  const float* const row_terms = state.row_terms + first_row * row_term_floats;
  FloatVector sums[rows][vectors];
  int64_t offsets[rows];
  KERNELGOLD_UNROLL
  for (int row = 0; row < rows; ++row) {
    offsets[row] = std::min<int64_t>(row, valid_rows - 1) * stride;
    KERNELGOLD_UNROLL
    for (int vector = 0; vector < vectors; ++vector) {
      sums[row][vector] =
          hn::Sub(load_as_float(state.column_terms + (vectors + vector) * lanes, FullVector()),
                  hn::Set(tag, row_terms[row * row_term_floats + 1]));
    }
  }

  const std::byte* lhs = state.normalized_rows + first_row * stride;
  const float* rhs = state.rhs;
  const auto accumulate_words = [&]<int words>(
                                    std::integral_constant<int, words>) KERNELGOLD_INLINE {
    FloatVector weights[words][vectors];
    KERNELGOLD_UNROLL
    for (int index = 0; index < words * vectors; ++index) {
      weights[index / vectors][index % vectors] = load_as_float(rhs + index * lanes, FullVector());
    }
    rhs += words * vectors * lanes;
    const std::byte* const first = advance_pointer(lhs, words * word_bytes);
    KERNELGOLD_UNROLL
    for (int row = 0; row < rows; ++row) {
      const auto* values = reinterpret_cast<const float*>(first + offsets[row]);
      const FloatVector first_value = hn::Set(tag, values[0]);
      const FloatVector second_value = hn::Set(tag, values[words - 1]);
      KERNELGOLD_UNROLL
      for (int vector = 0; vector < vectors; ++vector) {
        FloatVector& sum = sums[row][vector];
        sum = words == 1 ? multiply_add_in_place(first_value, weights[0][vector], sum)
                         : multiply_add_in_place(hn::Add(first_value, weights[words - 1][vector]),
                                                 hn::Add(second_value, weights[0][vector]), sum);
      }
    }
  };
  constexpr std::integral_constant<int, 1> single;
  constexpr std::integral_constant<int, 2> pair;
  const int64_t depth = args.depth * std::ssize(args.segment_offsets);
  const std::byte* prefetch_address = state.prefetch_address;
  const int64_t prefetch_step = state.prefetch_step;
  for (const std::byte* const end = lhs + depth / 4 * 4 * word_bytes; lhs != end;) {
    hwy::Prefetch(prefetch_address);
    hwy::Prefetch(prefetch_address + cache_line_bytes);
    accumulate_words(pair);
    hwy::Prefetch(prefetch_address + 2 * cache_line_bytes);
    accumulate_words(single);
    hwy::Prefetch(prefetch_address + 3 * cache_line_bytes);
    accumulate_words(single);
    prefetch_address += prefetch_step;
  }
  state.prefetch_address = prefetch_address;
  if ((depth & 2) != 0) accumulate_words(pair);
  if ((depth & 1) != 0) accumulate_words(single);

  // The column's factor is applied first, since it alone cannot take a sum out of the range of f32.
  constexpr static std::array<float, vectors * lanes> zeros{};
  const std::byte* initial_sums = args.initial_sums != nullptr
                                      ? args.initial_sums + first_row * args.initial_sums_stride
                                      : reinterpret_cast<const std::byte*>(zeros.data());
  KERNELGOLD_UNROLL
  for (int row = 0; row < rows; ++row) {
    const auto* initial_row =
        reinterpret_cast<const float*>(advance_pointer(initial_sums, args.initial_sums_stride));
    KERNELGOLD_UNROLL
    for (int vector = 0; vector < vectors; ++vector) {
      const FloatVector scaled = hn::Mul(
          sums[row][vector], load_as_float(state.column_terms + vector * lanes, FullVector()));
      sums[row][vector] = hn::MulAdd(scaled, hn::Set(tag, row_terms[row * row_term_floats]),
                                     load_as_float(initial_row + vector * lanes, FullVector()));
    }
  }
  store_tile<float>(sums, args, state.sums + first_row * args.sums_stride, valid_rows);
}

template <int vectors = panel_vectors>
void multiply_panel(const GemmArgs& args, const FastInnerProductArgs& fast_args) {
  if constexpr (vectors > 1) {
    if (args.columns <= (vectors - 1) * lanes) return multiply_panel<vectors - 1>(args, fast_args);
  }
  constexpr FastInnerProductTiles tiles(vectors);
  constexpr int64_t width = vectors * lanes;
  const int64_t rhs_floats = args.depth * std::ssize(args.segment_offsets) * width;
  const int64_t tile_count = tiles.get_tile_count(args.row_count);
  const int64_t large_tile_count = tiles.get_large_tile_count(args.row_count);
  GemmState state{args.lhs,
                  fast_args.normalized_rows,
                  fast_args.row_terms,
                  reinterpret_cast<const float*>(args.rhs),
                  fast_args.column_terms,
                  args.sums,
                  nullptr,
                  4 * std::min(ceil_div(width * word_bytes, tile_count), cache_line_bytes)};
  // Rows read directly from a tensor are in a slower cache level than the next rhs.
  const bool prefetches_rows =
      !fast_args.rows_normalized && fast_args.normalized_rows != args.lhs && tile_count > 4;
  if (prefetches_rows) state.prefetch_step = 4 * word_bytes * tiles.large_rows;
  for (int64_t batch_index = 0; batch_index < args.batch_count; ++batch_index) {
    state.prefetch_address = reinterpret_cast<const std::byte*>(state.rhs + rhs_floats);
    int64_t normalized_end = fast_args.rows_normalized ? args.row_count : 0;
    for (int64_t tile = 0, row = 0; tile < tile_count; ++tile) {
      // Normalizes one tile ahead, to hide the latency of each row's reduction.
      if (const int64_t end = std::min(row + 2 * tiles.large_rows, args.row_count);
          normalized_end < end) {
        normalized_end =
            normalize_rows(args, state, fast_args.normalized_rows_stride, normalized_end, end);
      }
      if (prefetches_rows) {
        state.prefetch_address = state.lhs +
                                 args.row_offsets[std::min(normalized_end, args.row_count - 1)] +
                                 args.segment_offsets[0];
      }
      if (args.prefetch_queue != nullptr) prefetch_next_lines(*args.prefetch_queue);
      (tile < large_tile_count
           ? multiply_tile<tiles.large_rows, vectors>
           : multiply_tile<tiles.small_rows, vectors>)(args, state,
                                                       fast_args.normalized_rows_stride, row);
      row += tile < large_tile_count ? tiles.large_rows : tiles.small_rows;
    }
    state.lhs += args.lhs_batch_stride;
    state.normalized_rows += args.lhs_batch_stride;
    state.row_terms += args.row_count * row_term_floats;
    state.rhs += rhs_floats;
    state.column_terms += 2 * width;
    state.sums += args.sums_batch_stride;
  }
}

}  // namespace

void register_fast_inner_product_kernels(KernelTable& kernels) {
  kernels.fast_inner_product_gemm = multiply_panel;
  kernels.has_separate_adders = __builtin_cpu_is("amd");  // Zen has 2 adders and 2 FMA units.
}
#else
void register_fast_inner_product_kernels(KernelTable& /*kernels*/) {}
#endif

}  // namespace kernelgold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
