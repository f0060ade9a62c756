// Depthwise convolution with one channel per lane. Each input is loaded once per row of taps.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engines/cpu/kernels/depthwise.cpp"
#include <hwy/foreach_target.h>

#include "engines/cpu/kernels/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace kernelgold::cpu::HWY_NAMESPACE {
namespace {

// Outputs computed together. Seven nearly hide the latency of two FMA units, leave five of 16
// registers for weights, and divide the widths of most networks.
constexpr int block_outputs = 7;

// Accumulates `taps` adjacent taps into `sums`, whose first window begins at `column`. A `stride`
// of 0 selects the run-time stride, and needs `taps` to be 1.
template <class T, int taps, int stride, bool padded, class Count>
HWY_INLINE void accumulate_taps(FloatVector (&sums)[block_outputs], const DepthwiseArgs& args,
                                const T* src, int64_t column, const float* weights, Count count) {
  constexpr int input_step = std::max(stride, 1);
  const int64_t column_step = stride == 0 ? args.width.stride : 1;
  FloatVector weight[taps];
  KERNELGOLD_UNROLL
  for (auto& value : weight) {
    value = load_as_float(advance_pointer(weights, args.weights_stride), FullVector());
  }
  src += column * args.src_stride;
  KERNELGOLD_UNROLL
  for (int input = 0; input < (block_outputs - 1) * input_step + taps;
       ++input, column += column_step) {
    const T* address = advance_pointer(src, column_step * args.src_stride);
    if (padded && static_cast<uint64_t>(column) >= static_cast<uint64_t>(args.width.input)) {
      continue;
    }
    FloatVector value = load_as_float(address, count);
    if constexpr (std::is_integral_v<T>)
      value = hn::Sub(value, hn::Set(FloatTag(), args.zero_point));
    KERNELGOLD_UNROLL
    for (int tap = 0; tap < taps; ++tap) {
      if (input < tap || (input - tap) % input_step != 0 ||
          (input - tap) / input_step >= block_outputs) {
        continue;
      }
      FloatVector& sum = sums[(input - tap) / input_step];
      sum = hn::MulAdd(value, weight[tap], sum);
    }
  }
}

// Computes one vector of channels for block_outputs outputs, starting at output `first`.
template <class T, int taps, int stride, bool padded, class Count>
HWY_INLINE void convolve_vector(const DepthwiseArgs& args, int64_t first, int64_t channel,
                                Count count) {
  const int64_t column = first * args.width.stride - args.width.pad_begin;
  const bool has_integer_sums =
      std::is_integral_v<T> || (std::is_same_v<T, float> && args.has_integer_sums);
  const FloatVector bias = load_as_float(args.bias + channel, FullVector());
  // An s32 bias is split into two values that are exact in f32: its low byte, which keeps the sums
  // exact, and the remainder.
  const IntVector low_bias = hn::And(hn::BitCast(IntTag(), bias), hn::Set(IntTag(), 0xff));
  const IntVector high_bias = hn::Sub(hn::BitCast(IntTag(), bias), low_bias);
  FloatVector sums[block_outputs];
  KERNELGOLD_UNROLL
  for (auto& sum : sums) sum = has_integer_sums ? hn::ConvertTo(FloatTag(), low_bias) : bias;
  const float* weights = args.weights + channel;
  for (int64_t tap_row = 0; tap_row < args.tap_rows; ++tap_row) {
    const T* src = static_cast<const T*>(args.src) + tap_row * args.src_row_stride + channel;
    for (int64_t tap = 0; tap < (stride == 0 ? args.width.window : 1); ++tap) {
      accumulate_taps<T, taps, stride, padded>(sums, args, src, column + tap * args.width.dilation,
                                               weights, count);
      weights += taps * args.weights_stride;
    }
  }

  const VectorClamp clamp(args.epilogue.bounds);
  const FloatVector scale = load_as_float(args.epilogue.scales + channel, FullVector());
  T* dst = static_cast<T*>(args.dst) + first * args.dst_stride + channel;
  KERNELGOLD_UNROLL
  for (int output = 0; output < block_outputs; ++output) {
    if (padded && first + output >= args.width.output) break;
    FloatVector result = sums[output];
    if constexpr (std::is_integral_v<T>) {
      result = hn::Add(result, hn::ConvertTo(FloatTag(), high_bias));
      result = clamp(hn::MulAdd(result, scale, hn::Set(FloatTag(), args.epilogue.offset)));
    } else if (has_integer_sums) {
      result = hn::BitCast(FloatTag(), hn::Add(hn::ConvertTo(IntTag(), result), high_bias));
    } else if (args.has_clamp) {
      result = clamp(result);
    }
    store_from_float(result, advance_pointer(dst, args.dst_stride), count);
  }
}

template <class T, int taps, int stride>
void convolve_row(const DepthwiseArgs& shared_args) {
  const DepthwiseArgs args = shared_args;  // A local copy, which the stores cannot alias.
  const Axis& width = args.width;
  for (int64_t first = 0; first < width.output; first += block_outputs) {
    const int64_t begin = first * width.stride - width.pad_begin;
    int64_t channel = 0;
    if (begin >= 0 && begin + (block_outputs - 1) * width.stride + width.span() <= width.input) {
      for (; channel + lanes <= args.channels; channel += lanes) {
        convolve_vector<T, taps, stride, false>(args, first, channel, FullVector());
      }
    }
    for (; channel < args.channels; channel += lanes) {
      convolve_vector<T, taps, stride, true>(args, first, channel,
                                             std::min(lanes, args.channels - channel));
    }
  }
}

template <class T>
DepthwiseKernel select_for_type(const Axis& width) {
  if constexpr (lanes > 1) {
    const auto has_window = [&](int64_t taps, int64_t stride) {
      return width.window == taps && width.stride == stride && width.dilation == 1;
    };
    if (has_window(3, 1)) return convolve_row<T, 3, 1>;
    if (has_window(3, 2)) return convolve_row<T, 3, 2>;
    if constexpr (std::is_same_v<T, float>) {
      if (has_window(5, 1)) return convolve_row<T, 5, 1>;
      if (has_window(5, 2)) return convolve_row<T, 5, 2>;
      if (has_window(7, 1)) return convolve_row<T, 7, 1>;
    }
  }
  return std::is_same_v<T, float> ? convolve_row<float, 1, 0> : nullptr;
}

DepthwiseKernel select_depthwise(DType type, const Axis& width) {
  return dispatch_element_type(type, [&]<class T>(T) { return select_for_type<T>(width); });
}

}  // namespace

void register_depthwise_kernels(KernelTable& kernels) {
  kernels.select_depthwise = select_depthwise;
}

}  // namespace kernelgold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
