// Unrolled f32 max and average pooling, for the window sizes that are common in networks. Other
// windows use the general kernels in pool.cpp.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engines/cpu/kernels/small_windows.cpp"
#include <hwy/foreach_target.h>

#include "engines/cpu/kernels/reductions-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace kernelgold::cpu::HWY_NAMESPACE {
#if HWY_TARGET != HWY_SCALAR
namespace {

// Pools adjacent channels-last windows. Each column is reduced once for all windows that contain
// it.
template <class Reduction, int width, int stride, int windows>
HWY_INLINE void pool_adjacent_windows(const PoolWindowsArgs& args, const Reduction& reduction,
                                      const Divisor& divisor, int64_t first) {
  const float* const src = static_cast<const float*>(args.src) + first * args.src_stride;
  float* const dst = static_cast<float*>(args.dst) + first * args.dst_stride;
  for_each_vector(args.channels, [&](int64_t channel, auto count) KERNELGOLD_INLINE {
    FloatVector columns[(windows - 1) * stride + width];
    const float* element = src + channel;
    KERNELGOLD_UNROLL
    for (FloatVector& column : columns) {
      column = load_as_float(advance_pointer(element, args.window_axes[2].step), count);
    }
    for (int64_t row = 1; row < args.window_axes[1].count; ++row) {
      element = src + channel + row * args.window_axes[1].step;
      KERNELGOLD_UNROLL
      for (FloatVector& column : columns) {
        column = reduction.combine_values(
            column, load_as_float(advance_pointer(element, args.window_axes[2].step), count));
      }
    }
    float* address = dst + channel;
    KERNELGOLD_UNROLL
    for (int window = 0; window < windows; ++window) {
      FloatVector accumulator = columns[window * stride];
      KERNELGOLD_UNROLL
      for (int tap = 1; tap < width; ++tap) {
        accumulator = reduction.combine_values(accumulator, columns[window * stride + tap]);
      }
      reduction.store_result(accumulator, divisor, advance_pointer(address, args.dst_stride),
                             count);
    }
  });
}

template <class Reduction, int width, int stride>
void pool_windows(const PoolWindowsArgs& shared_args, const PoolParams& params) {
  constexpr int windows = stride == width ? 1 : stride == 1 ? 4 : 3;
  const PoolWindowsArgs args = shared_args;  // A local copy, which the stores cannot alias.
  const Reduction reduction(params);
  const Divisor divisor(hn::Set(FloatTag(), args.divisor));
  int64_t first = 0;
  for (; first + windows <= args.window_count; first += windows) {
    pool_adjacent_windows<Reduction, width, stride, windows>(args, reduction, divisor, first);
  }
  for (; windows > 1 && first < args.window_count; ++first) {
    pool_adjacent_windows<Reduction, width, stride, 1>(args, reduction, divisor, first);
  }
}

template <class Reduction>
bool try_pool_channels_last(const PoolWindowsArgs& args, const PoolParams& params) {
  const auto& [depth, height, width] = args.window_axes;
  const bool dense = args.src_stride == width.step;
  const bool short_stride = dense || args.src_stride == 2 * width.step || args.window_count == 1;
  if (depth.count != 1 || height.count < 1 || width.count < 2 || width.count > 3 || !short_stride) {
    return false;
  }
  (width.count == 2
       ? (dense ? pool_windows<Reduction, 2, 1> : pool_windows<Reduction, 2, 2>)
       : (dense ? pool_windows<Reduction, 3, 1> : pool_windows<Reduction, 3, 2>))(args, params);
  return true;
}

// Reduces `count` contiguous channels-first windows of `width` columns each.
template <int width, class Reduction, class Count>
HWY_INLINE FloatVector reduce_nonoverlapping(const Reduction& reduction, const float* src,
                                             WindowAxis height, Count count) {
  if constexpr (width == 1) {
    const auto load_term = [&](const float* element) KERNELGOLD_INLINE {
      hwy::Prefetch(element + prefetch_distance_bytes / word_bytes);
      return load_as_float(element, count);
    };
    FloatVector accumulator = load_term(src);
    for (int64_t row = 1; row < height.count; ++row) {
      accumulator = reduction.combine_values(accumulator, load_term(src + row * height.step));
    }
    return accumulator;
  } else {
    const auto reduce_half = [&](int index, auto lane_count) KERNELGOLD_INLINE {
      return reduce_nonoverlapping<width / 2>(reduction, src + index * lanes * width / 2, height,
                                              lane_count);
    };
    FloatVector lower;
    FloatVector upper;
    if constexpr (std::is_same_v<Count, FullVector>) {
      lower = reduce_half(0, count);
      upper = reduce_half(1, count);
    } else {
      lower = reduce_half(0, std::min(2 * count, lanes));
      upper = 2 * count > lanes ? reduce_half(1, 2 * count - lanes) : lower;
    }
    return reduction.combine_values(hn::ConcatEven(FloatTag(), upper, lower),
                                    hn::ConcatOdd(FloatTag(), upper, lower));
  }
}

template <class Reduction, int width>
void pool_nonoverlapping(const PoolRowsArgs& shared_args, const PoolParams& params) {
  const PoolRowsArgs args = shared_args;
  const Reduction reduction(params);
  const Divisor divisor(hn::Set(FloatTag(), args.divisor * args.divisors[0]));
  for (int64_t plane = 0; plane < args.plane_count; ++plane) {
    const float* src = static_cast<const float*>(args.src) + plane * args.src_plane_stride;
    float* dst = static_cast<float*>(args.dst) + plane * args.dst_plane_stride;
    for (int64_t row = 0; row < args.rows; ++row, src += args.src_stride, dst += args.dst_stride) {
      for_each_vector(args.width.output, [&](int64_t first, auto count) KERNELGOLD_INLINE {
        hwy::Prefetch(dst + first + prefetch_distance_bytes / word_bytes / 2);
        reduction.store_result(reduce_nonoverlapping<width>(reduction, src + first * width,
                                                            args.window_axes[1], count),
                               divisor, dst + first, count);
      });
    }
  }
}

template <class Reduction>
bool try_pool_channels_first(const PoolRowsArgs& args, const PoolParams& params) {
  const Axis& width = args.width;
  if (args.window_axes[0].count != 1 || args.window_axes[1].count < 1 ||
      width.pad_begin + width.pad_end > 0 || width.dilation != 1 || width.window != width.stride ||
      (width.window != 2 && width.window != 4)) {
    return false;
  }
  (width.window == 2 ? pool_nonoverlapping<Reduction, 2>
                     : pool_nonoverlapping<Reduction, 4>)(args, params);
  return true;
}

template <PoolKind kind>
constexpr SmallWindowKernels small_window_kernels{
    try_pool_channels_last<WideReduction<float, kind>>,
    try_pool_channels_first<WideReduction<float, kind>>};

}  // namespace

void register_small_window_kernels(KernelTable& kernels) {
  kernels.small_window_max = small_window_kernels<PoolKind::max>;
  kernels.small_window_average = small_window_kernels<PoolKind::average>;
}
#else
void register_small_window_kernels(KernelTable& /*kernels*/) {}
#endif

}  // namespace kernelgold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
