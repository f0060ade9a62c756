#include "gpu/conv_operands.hpp"

#include <bit>

namespace kernelgold::gpu {
namespace {

Strides make_strides(int64_t channels, int64_t pixels, bool channels_last) {
  return {.image = static_cast<unsigned>(channels * pixels),
          .channel = static_cast<unsigned>(channels_last ? 1 : pixels),
          .pixel = static_cast<unsigned>(channels_last ? channels : 1)};
}

bool needs_filter_table(const Conv& conv) { return conv.bias || is_quantized(conv.y.dtype); }

template <class Value>
Word convert_to_word(Value value, int32_t zero_point) {
  if constexpr (std::is_integral_v<Value>) {
    return static_cast<Word>(value - zero_point);
  } else {
    return std::bit_cast<Word>(value);
  }
}

std::vector<Word> convert_to_words(const Tensor& tensor, bool subtracts_zero_points) {
  std::vector<Word> words(tensor.elements());
  const int64_t per_filter = tensor.elements() / tensor.shape[0];
  with_reader(tensor.dtype, tensor.data, [&](auto read) {
    for (int64_t filter = 0; filter < tensor.shape[0]; ++filter) {
      const int32_t zero_point = subtracts_zero_points ? tensor.zero_point(filter) : 0;
      for (int64_t index = filter * per_filter; index < (filter + 1) * per_filter; ++index) {
        words[index] = convert_to_word(read(index), zero_point);
      }
    }
  });
  return words;
}

}  // namespace

Geometry make_geometry(const Conv& conv) {
  return {conv.groups, conv.group_channels(), conv.group_filters(), conv.window,
          conv.x.channels_last()};
}

std::vector<Batch> partition_batch(const Conv& conv, const Target& target) {
  return partition_batch(conv.batch, std::max(conv.x.elements(), conv.y.elements()) / conv.batch,
                         target.index_limit);
}

ConvArguments make_shape_arguments(const Geometry& geometry, int64_t images) {
  const auto& [groups, channels, filters, window, channels_last] = geometry;
  const Activation none;
  return {.depth = make_sliding_axis(window.depth()),
          .height = make_sliding_axis(window.height()),
          .width = make_sliding_axis(window.width()),
          .source = make_strides(groups * channels, window.inputs(), channels_last),
          .target = make_strides(groups * filters, window.outputs(), channels_last),
          .plane = make_divisor(window.outputs()),
          .group_filters = make_divisor(filters),
          .group_channels = static_cast<unsigned>(channels),
          .pixels = static_cast<unsigned>(images * window.outputs()),
          .channels_last = channels_last,
          .epilogue = {none.low, none.high}};
}

ConvArguments make_conv_arguments(const Conv& conv, int64_t images) {
  ConvArguments arguments = make_shape_arguments(make_geometry(conv), images);
  arguments.has_filter_table = needs_filter_table(conv);
  arguments.keeps_sums = conv.y.dtype == DType::s32;
  arguments.quantization = make_quantization(conv.x);
  arguments.epilogue = make_epilogue(conv.activation, conv.y);
  return arguments;
}

std::vector<Word> convert_weights(const Conv& conv) { return convert_to_words(conv.weights, true); }

device::Address add_filter_table(LaunchPlan& plan, const Conv& conv) {
  if (!needs_filter_table(conv)) return nullptr;
  const std::vector<Word> biases =
      conv.bias ? convert_to_words(*conv.bias, false) : std::vector<Word>(conv.filters);
  std::vector<Word> table;
  for (int64_t filter = 0; filter < conv.filters; ++filter) {
    const double scale = double{conv.x.scale()} * conv.weights.scale(filter) / conv.y.scale();
    table.insert(table.end(), {biases[filter], std::bit_cast<Word>(static_cast<float>(scale))});
  }
  return plan.add_constant("bias", device::bytes_of(table));
}

}  // namespace kernelgold::gpu
