// One-dimensional Winograd input and output transforms, unrolled from the constexpr matrices.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engines/cpu/kernels/transform.cpp"
#include <hwy/foreach_target.h>

#include "engines/cpu/kernels/tiles-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace kernelgold::cpu::HWY_NAMESPACE {
namespace {

// The input matrix and the powers of the finite points are the same for every filter length.
template <int size>
constexpr winograd::Matrices matrices = [] {
  winograd::Matrices scaled = winograd::derive_matrices(size, 1);
  for (int point = 0; point < size; ++point) {
    const double scale = get_point_scale(size, point);
    for (winograd::Row& row : scaled.output) row[point] /= scale;
  }
  return scaled;
}();

// Pairs of opposite points come first, then zero if `size` is even, and infinity last.
template <int size>
constexpr int point_pairs = (size - 1) / 2;

HWY_INLINE FloatVector broadcast_constant(double value) {
  return hn::Set(FloatTag(), static_cast<float>(value));
}

HWY_INLINE FloatVector add_scaled(FloatVector sum, double factor, FloatVector value) {
  if (factor == 0) return sum;
  if (factor == 1) return hn::Add(sum, value);
  if (factor == -1) return hn::Sub(sum, value);
  return hn::MulAdd(broadcast_constant(factor), value, sum);
}

// Returns the sum of values[column] * input[row][column] / input[row][last_column] over every
// second column, from last_column down.
template <int size>
HWY_INLINE FloatVector sum_alternate_columns(const FloatVector (&values)[size], int row,
                                             int last_column) {
  FloatVector sum = values[last_column];
  KERNELGOLD_UNROLL
  for (int column = size - 1; column >= 0; --column) {
    if (column >= last_column || (last_column - column) % 2 != 0) continue;
    const double factor =
        matrices<size>.input[row][column] / matrices<size>.input[row][last_column];
    sum = add_scaled(sum, factor, values[column]);
  }
  return sum;
}

// Calls `callback(src, dst, first, count)` for each vector of lines.
template <class Callback>
HWY_INLINE void for_each_line(const TransformArgs& args, Callback callback) {
  for (int64_t outer = 0; outer < args.outer_count; ++outer) {
    const float* src = args.src + outer * args.src_strides.outer;
    float* dst = args.dst + outer * args.dst_strides.outer;
    for (int64_t inner = 0; inner < args.inner_count; ++inner) {
      for_each_vector(args.width, [&](int64_t first, auto count) KERNELGOLD_INLINE {
        callback(src + first, dst + first, first, count);
      });
      src += args.src_strides.inner;
      dst += args.dst_strides.inner;
    }
  }
}

template <int size, bool padded>
void transform_input_lines(const TransformArgs& shared_args) {
  const TransformArgs args = shared_args;  // A local copy, which the stores cannot alias.
  for_each_line(args, [&](const float* src, float* dst, int64_t, auto count) KERNELGOLD_INLINE {
    FloatVector values[size];
    KERNELGOLD_UNROLL
    for (int index = 0; index < size; ++index) {
      values[index] = !padded || (index >= args.begin && index < args.end)
                          ? load_as_float(advance_pointer(src, args.src_strides.element), count)
                          : hn::Zero(FloatTag());
    }
    const auto store_next = [&](FloatVector value) KERNELGOLD_INLINE {
      store_from_float(value, advance_pointer(dst, args.dst_strides.element), count);
    };
    if constexpr (size > 2) {
      KERNELGOLD_UNROLL
      for (int row = 0; row < 2 * point_pairs<size>; row += 2) {
        const FloatVector symmetric = sum_alternate_columns(values, row, size - 2);
        const FloatVector antisymmetric = sum_alternate_columns(values, row, size - 3);
        store_next(add_scaled(symmetric, matrices<size>.input[row][size - 3], antisymmetric));
        store_next(add_scaled(symmetric, -matrices<size>.input[row][size - 3], antisymmetric));
      }
    }
    KERNELGOLD_UNROLL
    for (int row = 2 * point_pairs<size>; row < size; ++row) {
      store_next(sum_alternate_columns(values, row, row));
    }
  });
}

template <int size>
void transform_input(const TransformArgs& args) {
  args.end - args.begin == size ? transform_input_lines<size, false>(args)
                                : transform_input_lines<size, true>(args);
}

// Calls `store_next` with each of the first `output_count` of a tile's `outputs`. Each call of
// `load_next` returns the sum at the next interpolation point.
template <int size, class LoadNext, class StoreNext>
HWY_INLINE void evaluate_outputs(int output_count, int outputs, LoadNext load_next,
                                 StoreNext store_next) {
  // Each pair's sum, for even powers, and its difference, for odd powers.
  FloatVector pair_terms[2][point_pairs<size>];
  KERNELGOLD_UNROLL
  for (int pair = 0; pair < point_pairs<size>; ++pair) {
    const FloatVector plus = load_next();
    const FloatVector minus = load_next();
    pair_terms[0][pair] = hn::Add(plus, minus);
    pair_terms[1][pair] = hn::Sub(plus, minus);
  }
  const FloatVector at_zero = size % 2 == 0 ? load_next() : hn::Zero(FloatTag());
  const FloatVector at_infinity = load_next();
  KERNELGOLD_UNROLL
  for (int power = 0; power < size - 1; ++power) {
    if (power >= output_count) break;
    const winograd::Row& factors = matrices<size>.output[power];
    FloatVector sum = pair_terms[power % 2][0];
    if (factors[0] != 1) sum = hn::Mul(sum, broadcast_constant(factors[0]));
    KERNELGOLD_UNROLL
    for (int pair = 1; pair < point_pairs<size>; ++pair) {
      sum = add_scaled(sum, factors[2 * pair], pair_terms[power % 2][pair]);
    }
    if (power == 0 && size % 2 == 0) sum = hn::Add(sum, at_zero);
    if (power > 0 && power + 1 == outputs) sum = hn::Add(sum, at_infinity);
    store_next(sum);
  }
}

template <int size, bool last_pass, bool nontemporal = false>
void transform_output_lines(const TransformArgs& shared_args) {
  const TransformArgs args = shared_args;
  const VectorClamp clamp(args.activation);
  const bool has_clamp = args.activation.present();
  for_each_line(
      args, [&](const float* src, float* dst, int64_t first, auto count) KERNELGOLD_INLINE {
        // src is scratch memory, padded to full vectors.
        const auto load_next = [&]() KERNELGOLD_INLINE {
          return load_as_float(advance_pointer(src, args.src_strides.element), FullVector());
        };
        const FloatVector bias =
            last_pass ? load_as_float(args.bias + first, FullVector()) : hn::Zero(FloatTag());
        evaluate_outputs<size>(
            args.end, args.tile_outputs, load_next, [&](FloatVector sum) KERNELGOLD_INLINE {
              if constexpr (last_pass) {
                sum = hn::Add(sum, bias);
                if (HWY_UNLIKELY(has_clamp)) sum = clamp(sum);
              }
              float* const address = advance_pointer(dst, args.dst_strides.element);
              nontemporal ? store_nontemporal(sum, address) : store_from_float(sum, address, count);
            });
      });
}

template <int size>
void transform_output(const TransformArgs& args) {
  if constexpr (KERNELGOLD_X86_VECTORS) {
    if (args.nontemporal) return transform_output_lines<size, true, true>(args);
  }
  args.bias == nullptr ? transform_output_lines<size, false>(args)
                       : transform_output_lines<size, true>(args);
}

// Transforms and stores one vector of filters of one tile, starting at filter `first`.
template <int outputs, bool paired>
HWY_INLINE void transform_and_store_tile(const FloatVector (&sums)[fused_tile_size],
                                         const TransformArgs& args, bool has_clamp, int64_t first,
                                         float* dst) {
  FloatVector results[outputs];
  const FloatVector* sum = sums;
  FloatVector* result = results;
  const FloatVector bias = load_as_float(args.bias + first, FullVector());
  evaluate_outputs<fused_tile_size>(
      outputs, outputs, [&]() KERNELGOLD_INLINE { return *sum++; },
      [&](FloatVector value)
          KERNELGOLD_INLINE { *result++ = hn::Add(paired ? add_lane_pairs(value) : value, bias); });
  if (HWY_UNLIKELY(has_clamp)) {
    const VectorClamp clamp(args.activation);
    KERNELGOLD_UNROLL
    for (FloatVector& value : results) value = clamp(value);
  }
  const auto store_outputs = [&](auto store_next) KERNELGOLD_INLINE {
    KERNELGOLD_UNROLL
    for (int output = 0; output < outputs; ++output) {
      if (HWY_UNLIKELY(output >= args.end)) break;
      store_next(results[output], advance_pointer(dst, args.dst_strides.element));
    }
  };
  if (!paired && first + lanes <= args.width) {
    store_outputs([](FloatVector value, float* address) KERNELGOLD_INLINE {
      hwy::Prefetch(address + prefetch_distance_bytes / word_bytes);
      store_from_float(value, address, FullVector());
    });
  } else {
    store_outputs([count = args.width - first](FloatVector value, float* address)
                      KERNELGOLD_INLINE { store_from_float(value, address, count); });
  }
}

template <int outputs, bool paired>
void multiply_and_transform(const TransformArgs& shared_args, const FusedWeights& shared_weights) {
  using Step = std::conditional_t<paired, uint64_t, float>;
  constexpr int words = sizeof(Step) / word_bytes;
  constexpr int tiles = get_fused_tile_count(panel_vectors);
  const TransformArgs args = shared_args;
  const FusedWeights weights = shared_weights;
  const bool has_clamp = args.activation.present();
  const int64_t point_floats = weights.depth * weights.width;
  for (int64_t first = 0; first < args.inner_count; first += tiles) {
    const int64_t valid_tiles = std::min<int64_t>(tiles, args.inner_count - first);
    int64_t offsets[tiles];
    KERNELGOLD_UNROLL
    for (int tile = 0; tile < tiles; ++tile) {
      offsets[tile] = std::min<int64_t>(tile, valid_tiles - 1) * args.src_strides.inner;
    }
    const float* const inputs = args.src + first * args.src_strides.inner;
    for (int64_t filter = 0; filter < args.width; filter += lanes) {
      FloatVector sums[tiles][fused_tile_size];
      const auto accumulate_term = [&](int64_t term, auto accumulate) KERNELGOLD_INLINE {
        const float* src = inputs + term;
        const float* rhs = weights.data + term * weights.width + filter;
        asm("" : "+r"(src));  // As in advance_pointer.
        KERNELGOLD_UNROLL
        for (int point = 0; point < fused_tile_size; ++point) {
          const FloatVector weight =
              load_as_float(advance_pointer(rhs, point_floats), FullVector());
          const float* const values = advance_pointer(src, args.src_strides.element);
          KERNELGOLD_UNROLL
          for (int tile = 0; tile < tiles; ++tile) {
            accumulate(broadcast_word<Step>(values + offsets[tile]), weight, sums[tile][point]);
          }
        }
      };
      accumulate_term(0, [](FloatVector value, FloatVector weight, FloatVector& sum)
                             KERNELGOLD_INLINE { sum = hn::Mul(value, weight); });
      for (int64_t term = words; term < weights.depth; term += words) {
        accumulate_term(term, [](FloatVector value, FloatVector weight, FloatVector& sum)
                                  KERNELGOLD_INLINE { sum = hn::MulAdd(value, weight, sum); });
      }
      float* dst = args.dst + first * args.dst_strides.inner + filter;
      KERNELGOLD_UNROLL
      for (int tile = 0; tile < tiles; ++tile) {
        if (HWY_UNLIKELY(tile >= valid_tiles)) break;
        transform_and_store_tile<outputs, paired>(sums[tile], args, has_clamp, filter,
                                                  advance_pointer(dst, args.dst_strides.inner));
      }
    }
  }
}

template <bool paired = false>
void transform_output_fused(const TransformArgs& args, const FusedWeights& weights) {
  if constexpr (lanes > 1 && !paired) {
    if (weights.paired) return transform_output_fused<true>(args, weights);
  }
  args.tile_outputs == 4 ? multiply_and_transform<4, paired>(args, weights)
                         : multiply_and_transform<6, paired>(args, weights);
}

template <int size = 4>
void register_tile_sizes(KernelTable& kernels) {
  kernels.input_transform[size] = transform_input<size>;
  kernels.output_transform[size] = transform_output<size>;
  if constexpr (size < winograd::max_tile_size) register_tile_sizes<size + 1>(kernels);
}

}  // namespace

void register_transform_kernels(KernelTable& kernels) {
  kernels.input_transform[1] = transform_input<1>;
  kernels.fused_output_transform = transform_output_fused;
  register_tile_sizes(kernels);
}

}  // namespace kernelgold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
