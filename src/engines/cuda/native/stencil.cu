#include "engines/cuda/native/common.cuh"
#include "engines/cuda/native/stencil.hpp"

namespace kernelgold::cuda {
namespace {

// One thread's outputs. If channels are first, `image` counts planes and pixel_stride is 1.
struct Strip {
  int image, channel, first_row, column;
  int channel_count, pixel_stride;
};

template <StencilKernel kernel>
DEVICE_FUNCTION Strip locate_strip(const StencilParams& params, unsigned index) {
  constexpr bool channels_last = kernel.access == StencilAccess::channels_last;
  Strip strip;
  strip.channel_count = params.channels.value * (channels_last ? 4 : 1);
  strip.pixel_stride = channels_last ? strip.channel_count : 1;
  if (channels_last) strip.channel = 4 * pop_coordinate(index, params.channels);
  strip.column = pop_coordinate(index, params.columns) * (channels_last ? 1 : 4);
  strip.first_row = pop_coordinate(index, params.strips) * kernel.get_strip_rows();
  strip.image = index;
  if (!channels_last) strip.channel = pop_coordinate(index, params.channels);
  return strip;
}

// Sets taps[i][lane] to tap i of output `lane` in one input row. `first` points at the first tap,
// whose column is `left`. Padding reads as the operation's identity.
template <StencilKernel kernel>
DEVICE_FUNCTION void load_row(float (&taps)[kernel.window][4], const Bits<kernel.type>* first,
                              int left, int width, int pixel_stride, bool row_in_bounds) {
  constexpr DType type = kernel.type;
  constexpr uint32_t padding = kernel.operation != StencilOperation::max ? 0
                               : type == DType::f32                      ? 0xff800000
                               : type == DType::f16                      ? 0xfc00fc00
                                                                         : 0xff80ff80;
  const auto load_vector = [&](float* values, const Bits<type>* source, bool in_bounds) {
    Packed4<type> packed;
#pragma unroll
    for (uint32_t& word : packed.elements) word = padding;
    if (in_bounds) packed = load_read_only(reinterpret_cast<const Packed4<type>*>(source));
#pragma unroll
    for (int lane = 0; lane < 4; ++lane) values[lane] = unpack_element<type>(packed, lane);
  };
  if constexpr (kernel.access == StencilAccess::channels_last) {
#pragma unroll
    for (int i = 0; i < kernel.window; ++i) {
      load_vector(taps[i], offset_pointer(first, i * pixel_stride * sizeof(*first)),
                  row_in_bounds & is_in_range(left + i, width));
    }
  } else {
    constexpr int span = 3 * kernel.stride + kernel.window;
    float values[span];
#pragma unroll
    for (int i = 0; i < span; ++i) {
      const int vector_index = i - kernel.get_aligned_pad();
      if (kernel.access == StencilAccess::aligned_rows &&
          is_in_range(vector_index, 4 * kernel.stride)) {
        if (vector_index % 4 == 0) load_vector(values + i, first + i, row_in_bounds);
      } else {
        const bool in_bounds = row_in_bounds & is_in_range(left + i, width);
        values[i] = convert_to_float<type>(in_bounds ? __ldg(first + i) : Bits<type>(padding));
      }
    }
#pragma unroll
    for (int i = 0; i < 4 * kernel.window; ++i) {
      taps[i / 4][i % 4] = values[i % 4 * kernel.stride + i / 4];
    }
  }
}

// The reciprocal of the number of a window's positions that the divisor counts along `axis`.
template <StencilKernel kernel>
DEVICE_FUNCTION float get_reciprocal_count(const StencilAxis& axis, int position) {
  static_assert(kernel.window <= 3);
  const int start = position * kernel.stride - axis.pad_begin;
  const int count = min(start + kernel.window, axis.divisor_end) - max(start, axis.divisor_begin);
  return count == 3 ? 1.0F / 3 : count == 2 ? 0.5F : 1.0F;
}

template <StencilKernel kernel>
DEVICE_FUNCTION void load_weights(float (&weights)[kernel.window * kernel.window + 1][4],
                                  const StencilParams& params, const Strip& strip) {
#pragma unroll
  for (int tap = 0; tap <= kernel.window * kernel.window; ++tap) {
    const float* source = params.weights + (tap * strip.channel_count + strip.channel);
    Vector<float, 4> values;
    if constexpr (kernel.access == StencilAccess::channels_last) {
      values = load_read_only(reinterpret_cast<const Vector<float, 4>*>(source));
    } else {
      const float weight = __ldg(source);
      values = {weight, weight, weight, weight};
    }
#pragma unroll
    for (int lane = 0; lane < 4; ++lane) weights[tap][lane] = values.elements[lane];
  }
}

template <DType type, StencilOperation operation, int window, int stride, StencilAccess access>
__global__ void __launch_bounds__(block_threads, 2)
    compute_stencil(const __grid_constant__ StencilParams params) {
  constexpr StencilKernel kernel{type, operation, window, stride, access};
  constexpr bool channels_last = access == StencilAccess::channels_last;
  constexpr int strip_rows = kernel.get_strip_rows();
  const unsigned index = blockIdx.x * block_threads + threadIdx.x;
  if (index >= params.thread_count) return;
  const Strip strip = locate_strip<kernel>(params, index);
  const auto &height = params.height, &width = params.width;
  const int top = strip.first_row * stride - height.pad_begin;
  const int left = strip.column * stride - width.pad_begin;
  const int lane_offset = channels_last ? strip.channel : 0;
  const auto* x = static_cast<const Bits<type>*>(params.x) +
                  (((strip.image * height.input + top) * width.input + left) * strip.pixel_stride +
                   lane_offset);

  float weights[window * window + 1][4];
  if constexpr (operation == StencilOperation::depthwise)
    load_weights<kernel>(weights, params, strip);
  const auto combine = [](float first, float second) {
    return operation == StencilOperation::max ? max_nan(first, second) : first + second;
  };
  float outputs[strip_rows][4];
#pragma unroll
  for (int input_row = 0; input_row < (strip_rows - 1) * stride + window; ++input_row) {
    float taps[window][4];
    load_row<kernel>(
        taps, offset_pointer(x, input_row * width.input * strip.pixel_stride * sizeof(*x)), left,
        width.input, strip.pixel_stride, is_in_range(top + input_row, height.input));
#pragma unroll
    for (int row = 0; row < strip_rows; ++row) {
      const int window_row = input_row - row * stride;
      if (!is_in_range(window_row, window)) continue;
#pragma unroll
      for (int lane = 0; lane < 4; ++lane) {
        float& output = outputs[row][lane];
        if constexpr (operation == StencilOperation::depthwise) {
          if (window_row == 0) output = weights[window * window][lane];
#pragma unroll
          for (int i = 0; i < window; ++i) {
            output = fmaf(taps[i][lane], weights[window_row * window + i][lane], output);
          }
        } else {
          // The compiler shares row_total between the outputs that hold this input row.
          float row_total = taps[0][lane];
#pragma unroll
          for (int i = 1; i < window; ++i) row_total = combine(row_total, taps[i][lane]);
          output = window_row == 0 ? row_total : combine(output, row_total);
        }
      }
    }
  }

  auto* y = static_cast<Bits<type>*>(params.y) +
            (((strip.image * height.output + strip.first_row) * width.output + strip.column) *
                 strip.pixel_stride +
             lane_offset);
#pragma unroll
  for (int row = 0; row < strip_rows; ++row, y += width.output * strip.pixel_stride) {
    const bool row_in_bounds = strip.first_row + row < height.output;
#pragma unroll
    for (int lane = 0; lane < 4; ++lane) {
      const int column = strip.column + (channels_last ? 0 : lane);
      if constexpr (operation == StencilOperation::average) {
        outputs[row][lane] *= get_reciprocal_count<kernel>(height, strip.first_row + row) *
                              get_reciprocal_count<kernel>(width, column);
      }
      if (access == StencilAccess::unaligned_rows && row_in_bounds && column < width.output) {
        store_outputs<type, 1>(y + lane, &outputs[row][lane], params.clamp);
      }
    }
    if (access != StencilAccess::unaligned_rows && row_in_bounds) {
      store_outputs<type, 4>(y, outputs[row], params.clamp);
    }
  }
}

template <StencilOperation operation, int window, int stride>
const void* select_type_and_access(const StencilKernel& kernel) {
  using enum StencilAccess;
  return select_float_kernel(kernel.type, [&]<DType type>(std::integral_constant<DType, type>) {
    return select_kernel<channels_last, aligned_rows, unaligned_rows>(
        kernel.access, [](auto access) {
          return get_kernel_handle<compute_stencil<type, operation, window, stride, access()>>();
        });
  });
}

}  // namespace

const void* find_stencil_kernel(const StencilKernel& kernel) {
  constexpr auto maximum = StencilOperation::max;
  constexpr auto average = StencilOperation::average;
  if (kernel.window == 2 && kernel.stride == 2) {
    return select_kernel<maximum, average>(kernel.operation, [&](auto operation) {
      return select_type_and_access<operation(), 2, 2>(kernel);
    });
  }
  if (kernel.window != 3 || kernel.stride > 2) return nullptr;
  return select_kernel<maximum, average, StencilOperation::depthwise>(
      kernel.operation, [&](auto operation) {
        return kernel.stride == 1 ? select_type_and_access<operation(), 3, 1>(kernel)
                                  : select_type_and_access<operation(), 3, 2>(kernel);
      });
}

}  // namespace kernelgold::cuda
