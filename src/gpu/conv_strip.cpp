// Launches kernels/conv_strip.cl.
#include "gpu/algorithms.hpp"
#include "gpu/conv_operands.hpp"
#include "gpu/estimate.hpp"

namespace kernelgold::gpu {
namespace {

device::Address add_weights(LaunchPlan& plan, const Conv& conv) {
  const std::vector<Word> words = convert_weights(conv);
  const int64_t terms = conv.terms();
  std::vector<Word> transposed(words.size());
  for (int64_t filter = 0; filter < conv.filters; ++filter) {
    for (int64_t term = 0; term < terms; ++term) {
      transposed[term * conv.filters + filter] = words[filter * terms + term];
    }
  }
  return plan.add_constant("weights", device::bytes_of(transposed));
}

}  // namespace

void add_strip_candidate(const Conv& conv, CandidateList& candidates) {
  const Target& target = candidates.target;
  if (conv.weights.elements() > target.index_limit) return;
  const SlidingAxis height = make_sliding_axis(conv.window.height());
  const bool slides = height.window > 1 && height.stride == 1 && height.dilation.value == 1;
  const int64_t strips = ceil_div(height.output.value, CONV_STRIP_ROWS);
  const int64_t image_items = conv.y.elements() / conv.batch / height.output.value * strips;
  const std::vector<Batch> batches = partition_batch(conv, target);

  const auto add_launches = [=](LaunchPlan& plan) {
    const Operands operands{.source = plan.input(0),
                            .weights = add_weights(plan, conv),
                            .filters = add_filter_table(plan, conv),
                            .target = plan.output(0)};
    for (const Batch& batch : batches) {
      ConvArguments arguments = make_conv_arguments(conv, batch.images);
      arguments.inner_filters = make_divisor(arguments.channels_last ? conv.filters : 1);
      arguments.outer_filters = make_divisor(arguments.channels_last ? 1 : conv.filters);
      arguments.strips = make_divisor(strips);
      arguments.item_count = batch.images * image_items;
      plan.add_launch({Source::conv_strip, get_storage_type(conv.x.dtype), slides},
                      ceil_div(arguments.item_count, GROUP_THREADS), arguments, operands,
                      get_origin(batch, conv.batch, conv.x, conv.y));
    }
  };

  // An iteration loads a strip's rows, at about five instructions each, for one or three taps.
  const int64_t column_iterations = slides ? ceil_div(height.window, 3) : height.window;
  const double iterations = static_cast<double>(conv.terms()) / height.window * column_iterations;
  const double instructions = 250 + iterations * (slides ? 90 : 60);
  const double cycles =
      estimate_cycles({static_cast<double>(conv.batch * image_items) * instructions,
                       static_cast<double>(conv.x.bytes() + conv.y.bytes()), iterations / 4},
                      target);
  const std::string_view variant = conv.group_channels() == 1 ? "depthwise" : "direct";
  candidates.add(variant, concat(variant, slides ? "_sliding" : "_strip"), cycles, add_launches);
}

}  // namespace kernelgold::gpu
