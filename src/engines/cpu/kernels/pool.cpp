// General pooling kernels for channels last, channels first and global pooling. Each is a template
// over a reduction from reductions-inl.hpp.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engines/cpu/kernels/pool.cpp"
#include <hwy/foreach_target.h>

#include "engines/cpu/kernels/reductions-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace kernelgold::cpu::HWY_NAMESPACE {
namespace {

// The number of independent accumulators, which hide the latency of the reduction.
constexpr int unroll_count = 4;

template <class Reduction>
class ChannelsLastPooler {
 public:
  using T = typename Reduction::Element;
  using Vector = typename Reduction::Vector;
  static constexpr int64_t size = hn::MaxLanes(typename Reduction::Tag());

  HWY_INLINE ChannelsLastPooler(const PoolWindowsArgs& args, const PoolParams& params)
      : args_(args),
        window_elements_(args.window_axes[0].count * args.window_axes[1].count *
                         args.window_axes[2].count),
        reduction_(params),
        divisor_(hn::Set(FloatTag(), args.divisor)),
        initial_value_(reduction_.get_initial_value(window_elements_)) {}

  HWY_INLINE void pool_all() const {
    const int64_t unrolled_channels =
        args_.channels / (unroll_count * size) * (unroll_count * size);
    // Reading only a few cache lines from each of over 64 window elements defeats the hardware
    // prefetcher.
    const bool is_sequential = window_elements_ > 64 && unrolled_channels > 2 * unroll_count * size;
    for (int64_t first = 0; first < args_.window_count; first += unroll_count) {
      const int64_t windows = std::min<int64_t>(unroll_count, args_.window_count - first);
      const T* src = static_cast<const T*>(args_.src) + first * args_.src_stride;
      T* dst = static_cast<T*>(args_.dst) + first * args_.dst_stride;
      for (int64_t window = 0; window < windows; ++window) {
        const T* window_src = src + window * args_.src_stride;
        T* window_dst = dst + window * args_.dst_stride;
        for (int64_t channel = 0; channel < unrolled_channels;
             channel += is_sequential ? block_channels : unroll_count * size) {
          is_sequential ? pool_channel_block(window_src + channel, window_dst + channel,
                                             std::min(block_channels, unrolled_channels - channel))
                        : pool_vectors<unroll_count>(window_src + channel, size,
                                                     window_dst + channel, size, FullVector());
        }
      }
      // The remaining channels are unrolled across adjacent windows instead.
      for (int64_t channel = unrolled_channels; channel < args_.channels; channel += size) {
        const int64_t count = std::min(size, args_.channels - channel);
        if (windows == unroll_count) {
          pool_vectors<unroll_count>(src + channel, args_.src_stride, dst + channel,
                                     args_.dst_stride, count);
          continue;
        }
        for (int64_t window = 0; window < windows; ++window) {
          pool_vectors<1>(src + window * args_.src_stride + channel, 0,
                          dst + window * args_.dst_stride + channel, 0, count);
        }
      }
    }
  }

 private:
  // The number of channels that pool_channel_block accumulates in memory.
  static constexpr int64_t block_channels = 128 * size;

  template <class Callback>
  HWY_INLINE void for_each_element(const T* src, Callback callback) const {
    const auto& [depth, height, width] = args_.window_axes;
    for (int64_t slice = depth.count; slice > 0; --slice, src += depth.step) {
      const T* line = src;
      for (int64_t row = height.count; row > 0; --row, line += height.step) {
        const T* element = line;
        for (int64_t column = width.count; column > 0; --column, element += width.step) {
          callback(element);
        }
      }
    }
  }

  template <int vectors, class Count>
  HWY_INLINE void pool_vectors(const T* src, int64_t src_stride, T* dst, int64_t dst_stride,
                               Count count) const {
    Vector accumulators[vectors];
    const auto reduce_window = [&](auto accumulate_terms) KERNELGOLD_INLINE {
      KERNELGOLD_UNROLL
      for (Vector& accumulator : accumulators) accumulator = initial_value_;
      for_each_element(src, [&](const T* element) KERNELGOLD_INLINE {
        Vector terms[vectors];
        KERNELGOLD_UNROLL
        for (int vector = 0; vector < vectors; ++vector) {
          terms[vector] = reduction_.load_deferred_term(element + vector * src_stride, count);
        }
        accumulate_terms(terms);
      });
    };
    bool done = false;
    if constexpr (std::is_same_v<Reduction, WideReduction<float, PoolKind::max>> && vectors == 4) {
      // Propagating NaN at each step would triple the instruction count. A sum of products detects
      // NaN at a quarter of that cost. An infinity can cause a false positive, which only repeats
      // the reduction on the exact path.
      Vector nan_detectors[] = {hn::Zero(FloatTag()), hn::Zero(FloatTag())};
      reduce_window([&](const Vector(&terms)[vectors]) KERNELGOLD_INLINE {
        KERNELGOLD_UNROLL
        for (int vector = 0; vector < vectors; ++vector) {
          accumulators[vector] = hn::Max(accumulators[vector], terms[vector]);
        }
        nan_detectors[0] = hn::MulAdd(terms[0], terms[1], nan_detectors[0]);
        nan_detectors[1] = hn::MulAdd(terms[2], terms[3], nan_detectors[1]);
      });
      const Vector nan_detector = hn::Add(nan_detectors[0], nan_detectors[1]);
      done = hn::AllTrue(FloatTag(), hn::Eq(nan_detector, nan_detector));
    }
    if (!done) {
      reduce_window([&](const Vector(&terms)[vectors]) KERNELGOLD_INLINE {
        KERNELGOLD_UNROLL
        for (int vector = 0; vector < vectors; ++vector) {
          accumulators[vector] = reduction_.combine_values(accumulators[vector], terms[vector]);
        }
      });
    }
    KERNELGOLD_UNROLL
    for (int vector = 0; vector < vectors; ++vector) {
      reduction_.store_result(accumulators[vector], divisor_, dst + vector * dst_stride, count);
    }
  }

  HWY_INLINE void pool_channel_block(const T* src, T* dst, int64_t channels) const {
    Vector accumulators[block_channels / size];
    for (int64_t vector = 0; vector < channels / size; ++vector) {
      accumulators[vector] = initial_value_;
    }
    for_each_element(src, [&](const T* element) KERNELGOLD_INLINE {
      for (Vector* accumulator = accumulators; accumulator < accumulators + channels / size;
           ++accumulator, element += size) {
        hwy::Prefetch(reinterpret_cast<const std::byte*>(element) + prefetch_distance_bytes);
        *accumulator = reduction_.combine_values(
            *accumulator, reduction_.load_deferred_term(element, FullVector()));
      }
    });
    for (int64_t vector = 0; vector < channels / size; ++vector) {
      reduction_.store_result(accumulators[vector], divisor_, dst + vector * size, FullVector());
    }
  }

  const PoolWindowsArgs args_;  // A local copy, which the stores cannot alias.
  const int64_t window_elements_;
  const Reduction reduction_;
  const Divisor divisor_;
  const Vector initial_value_;
};

template <class Reduction>
void pool_channels_last(const PoolWindowsArgs& args, const PoolParams& params) {
  ChannelsLastPooler<Reduction>(args, params).pool_all();
}

// Calls `callback` with `count` as a compile-time constant if it is 2 or 3, and otherwise as it is.
template <class Callback>
HWY_INLINE void dispatch_count(int64_t count, Callback callback) {
  if (lanes > 1 && count == 2) return callback(std::integral_constant<int64_t, 2>());
  if (lanes > 1 && count == 3) return callback(std::integral_constant<int64_t, 3>());
  callback(count);
}

// Separable pooling. The vertical pass reduces each window's rows into one padded line. The
// horizontal pass reduces a window at every column of that line, and keeps every stride-th result.
template <class Reduction>
class ChannelsFirstPooler {
 public:
  using T = typename Reduction::Element;
  using Lane = typename Reduction::Lane;
  using Vector = typename Reduction::Vector;

  HWY_INLINE ChannelsFirstPooler(const PoolRowsArgs& args, const PoolParams& params)
      : args_(args),
        pitch_((ceil_div(args.width.pad_begin + args.width.input + args.width.pad_end, lanes) + 2) *
               lanes),
        reduction_(params) {}

  HWY_INLINE void pool_all() const {
    const Axis& width = args_.width;
    const int64_t row_count = args_.plane_count * args_.rows;
    const int64_t batch =
        std::min({pool_scratch_bytes / word_bytes / pitch_, row_count, max_batch_rows});
    for (Lane* line = get_scratch_lines(); line < get_scratch_lines() + batch * pitch_;
         line += pitch_) {
      for (int64_t offset = 0; offset < width.pad_begin; offset += lanes) {
        hn::StoreU(reduction_.get_identity(), tag, line + offset);
      }
      for (int64_t offset = 0; offset < width.pad_end; offset += lanes) {
        hn::StoreU(reduction_.get_identity(), tag, line + width.pad_begin + width.input + offset);
      }
    }
    const T* src_rows[max_batch_rows];
    T* dst_rows[max_batch_rows];
    for (int64_t first = 0, plane = 0, row = 0; first < row_count; first += batch) {
      const int64_t count = std::min(batch, row_count - first);
      for (int64_t index = 0; index < count; ++index) {
        src_rows[index] = static_cast<const T*>(args_.src) + plane * args_.src_plane_stride +
                          row * args_.src_stride;
        dst_rows[index] =
            static_cast<T*>(args_.dst) + plane * args_.dst_plane_stride + row * args_.dst_stride;
        if (++row == args_.rows) {
          row = 0;
          ++plane;
        }
      }
      const bool is_2d = args_.window_axes[0].count == 1;
      dispatch_count(is_2d ? args_.window_axes[1].count : 0, [&](auto height) KERNELGOLD_INLINE {
        reduce_vertically(src_rows, count, height);
      });
      dispatch_count(width.window, [&](auto window) KERNELGOLD_INLINE {
        reduce_horizontally(dst_rows, count, window);
      });
    }
  }

 private:
  static constexpr int64_t max_batch_rows = 16;
  static constexpr typename Reduction::Tag tag{};

  HWY_INLINE Lane* get_scratch_lines() const { return reinterpret_cast<Lane*>(args_.scratch); }

  template <class Height, class Count>
  HWY_INLINE Vector reduce_column(const T* element, Height known_height, Count count) const {
    const auto& [depth, height] = args_.window_axes;
    const auto load_term = [&](const T* address) KERNELGOLD_INLINE {
      __builtin_prefetch(reinterpret_cast<const std::byte*>(address) + prefetch_distance_bytes, 0,
                         2);
      return reduction_.load_term(address, count);
    };
    if constexpr (std::is_same_v<Height, int64_t>) {
      Vector accumulator = reduction_.get_identity();
      for (int64_t slice = 0; slice < depth.count; ++slice, element += depth.step) {
        for (int64_t row = 0; row < height.count; ++row) {
          accumulator =
              reduction_.combine_values(accumulator, load_term(element + row * height.step));
        }
      }
      return accumulator;
    } else {
      const Vector accumulator =
          reduction_.combine_values(load_term(element), load_term(element + height.step));
      return known_height == 2
                 ? accumulator
                 : reduction_.combine_values(accumulator, load_term(element + 2 * height.step));
    }
  }

  template <class Height>
  HWY_INLINE void reduce_vertically(const T* const* src_rows, int64_t rows, Height height) const {
    Lane* line = get_scratch_lines() + args_.width.pad_begin;
    for (int64_t row = 0; row < rows; ++row, line += pitch_) {
      const T* src = src_rows[row];
      for_each_vector(args_.width.input, [&](int64_t column, auto count) KERNELGOLD_INLINE {
        Vector accumulator = reduce_column(src + column, height, count);
        if constexpr (!std::is_same_v<decltype(count), FullVector>) {
          accumulator =
              hn::IfThenElse(make_tail_mask(tag, count), accumulator, reduction_.get_identity());
        }
        hn::StoreU(accumulator, tag, line + column);
      });
    }
  }

  template <class Count>
  HWY_INLINE void reduce_horizontally(T* const* dst_rows, int64_t rows, Count window) const {
    const Axis& width = args_.width;
    const auto reduce_windows = [&](const Lane* element) KERNELGOLD_INLINE {
      Vector accumulator = hn::LoadU(tag, element);
      _Pragma("GCC unroll 2") for (int64_t tap = 1; tap < window; ++tap) accumulator =
          reduction_.combine_values(accumulator, hn::LoadU(tag, element + tap * width.dilation));
      return accumulator;
    };
    // With stride 2, two vectors fill one output vector. Other strides store the outputs that one
    // vector contains.
    const bool is_stride_2 = lanes > 1 && width.stride == 2;
    const int64_t outputs_per_vector = is_stride_2 ? lanes : ceil_div(lanes, width.stride);
    const auto lane_indices =
        hn::And(hn::Mul(hn::Iota(IntTag(), 0), hn::Set(IntTag(), width.stride)),
                hn::Set(IntTag(), lanes - 1));
    const auto permutation = hn::IndicesFromVec(tag, lane_indices);
    for (int64_t output = 0; output < width.output; output += outputs_per_vector) {
      const Divisor divisor(hn::Mul(load_as_float(args_.divisors + output, FullVector()),
                                    hn::Set(FloatTag(), args_.divisor)));
      const int64_t count = std::min(outputs_per_vector, width.output - output);
      const Lane* line = get_scratch_lines() + output * width.stride;
      for (int64_t row = 0; row < rows; ++row, line += pitch_) {
        Vector accumulator = reduce_windows(line);
#if HWY_TARGET != HWY_SCALAR
        if (is_stride_2) {
          accumulator = hn::ConcatEven(
              tag, 2 * count > lanes ? reduce_windows(line + lanes) : accumulator, accumulator);
        }
#endif
        if (width.stride > 2) accumulator = hn::TableLookupLanes(accumulator, permutation);
        __builtin_prefetch(
            reinterpret_cast<const std::byte*>(dst_rows[row] + output) + prefetch_distance_bytes, 0,
            2);
        reduction_.store_result(accumulator, divisor, dst_rows[row] + output, count);
      }
    }
  }

  const PoolRowsArgs args_;
  const int64_t pitch_;
  const Reduction reduction_;
};

template <class Reduction>
void pool_channels_first(const PoolRowsArgs& args, const PoolParams& params) {
  ChannelsFirstPooler<Reduction>(args, params).pool_all();
}

template <class Reduction>
void pool_global_channels_first(const PoolWindowsArgs& shared_args, const PoolParams& params) {
  using T = typename Reduction::Element;
  const PoolWindowsArgs args = shared_args;
  const Reduction reduction(params);
  const typename Reduction::Tag tag;
  const int64_t length = args.window_axes[2].count;
  const T* src = static_cast<const T*>(args.src);
  for (int64_t first = 0; first < args.window_count; first += lanes) {
    const int64_t count = std::min(lanes, args.window_count - first);
    typename Reduction::Lane results[lanes] = {};
    for (int64_t window = 0; window < count; ++window, src += length) {
      auto accumulator = reduction.get_identity();
      auto second_accumulator = accumulator;
      int64_t offset = 0;
      for (; offset + 2 * lanes <= length; offset += 2 * lanes) {
        hwy::Prefetch(reinterpret_cast<const std::byte*>(src + offset) + prefetch_distance_bytes);
        hwy::Prefetch(reinterpret_cast<const std::byte*>(src + offset + lanes) +
                      prefetch_distance_bytes);
        accumulator =
            reduction.combine_values(accumulator, reduction.load_term(src + offset, FullVector()));
        second_accumulator = reduction.combine_values(
            second_accumulator, reduction.load_term(src + offset + lanes, FullVector()));
      }
      for (; offset < length; offset += lanes) {
        const int64_t tail_count = std::min(lanes, length - offset);
        accumulator = reduction.combine_values(
            accumulator, hn::IfThenElse(make_tail_mask(tag, tail_count),
                                        reduction.load_term(src + offset, tail_count),
                                        reduction.get_identity()));
      }
      results[window] =
          reduction.reduce_lanes(reduction.combine_values(accumulator, second_accumulator));
    }
    reduction.store_result(hn::LoadU(tag, results), Divisor(hn::Set(FloatTag(), args.divisor)),
                           static_cast<T*>(args.dst) + first, count);
  }
}

template <class Reduction>
PoolKernels make_pool_kernels() {
  return {pool_channels_last<Reduction>, pool_channels_first<Reduction>,
          pool_global_channels_first<Reduction>};
}

template <class T>
PoolKernels select_for_type(PoolKind kind, bool is_identity_epilogue) {
  if (kind == PoolKind::average) return make_pool_kernels<WideReduction<T, PoolKind::average>>();
  if (kind != PoolKind::max) return make_pool_kernels<WideReduction<T, PoolKind::l2>>();
  PoolKernels kernels = make_pool_kernels<WideReduction<T, PoolKind::max>>();
  if constexpr (sizeof(T) < 4) {
    if (is_identity_epilogue) kernels.channels_last = pool_channels_last<NarrowMaxReduction<T>>;
  }
  return kernels;
}

PoolKernels select_pool(DType type, PoolKind kind, bool is_identity_epilogue) {
  return dispatch_element_type(
      type, [&]<class T>(T) { return select_for_type<T>(kind, is_identity_epilogue); });
}

}  // namespace

void register_pool_kernels(KernelTable& kernels) { kernels.select_pool = select_pool; }

}  // namespace kernelgold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
