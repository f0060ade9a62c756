// Launches stencil.cu.
#include "engines/cuda/native/candidates.hpp"
#include "engines/cuda/native/stencil.hpp"
#include "gpu/estimate.hpp"
#include "gpu/narrow.hpp"

namespace kernelgold::cuda {
namespace {

using StencilPlan = NativePlan<StencilParams>;

bool is_square_image_window(const Window& window) {
  const auto& [depth, height, width] = window.axes;
  return window.rank == 2 && height.window == width.window && height.stride == width.stride &&
         std::max(width.window, width.stride) <= 3 && height.dilation == 1 && width.dilation == 1 &&
         !height.adaptive && !width.adaptive;
}

StencilAxis make_stencil_axis(const Axis& axis, bool count_padding) {
  return {.input = static_cast<int>(axis.input),
          .output = static_cast<int>(axis.output),
          .pad_begin = static_cast<int>(axis.pad_begin),
          .divisor_begin = static_cast<int>(count_padding ? -axis.pad_begin : 0),
          .divisor_end = static_cast<int>(axis.input + (count_padding ? axis.pad_end : 0))};
}

// `add_weights` completes the plan of a convolution.
template <class Operator>
PlanCandidates make_candidates(const Problem& problem, const Operator& op, CudaBackend& backend,
                               StencilOperation operation, bool count_padding,
                               const auto& add_weights) {
  const bool channels_last = op.x.channels_last() && op.channels > 1;
  if (!is_square_image_window(op.window) || (channels_last && op.channels % 4 != 0)) return {};
  const Axis& width = op.window.width();
  StencilParams params{.height = make_stencil_axis(op.window.height(), count_padding),
                       .width = make_stencil_axis(width, count_padding),
                       .channels = gpu::make_divisor(op.channels / (channels_last ? 4 : 1)),
                       .columns = gpu::make_divisor(ceil_div(width.output, channels_last ? 1 : 4)),
                       .clamp = {op.activation.low, op.activation.high}};
  StencilKernel kernel{op.x.dtype, operation, static_cast<int>(width.window),
                       static_cast<int>(width.stride), StencilAccess::channels_last};
  if (!channels_last) {
    kernel.access = has_aligned_rows(kernel, params.width) ? StencilAccess::aligned_rows
                                                           : StencilAccess::unaligned_rows;
  }
  params.strips = gpu::make_divisor(ceil_div(params.height.output, kernel.get_strip_rows()));
  params.thread_count =
      op.batch * params.channels.value * params.strips.value * params.columns.value;
  const KernelLaunch launch{.kernel = find_stencil_kernel(kernel),
                            .cluster_count = ceil_div(params.thread_count, block_threads),
                            .thread_count = block_threads};
  if (launch.kernel == nullptr) return {};

  const std::string algorithm =
      concat("stencil_", kernel.window, "x", kernel.window, "_stride_", kernel.stride);
  const auto make_plan = [=, &problem, &backend] {
    auto plan = std::make_unique<StencilPlan>(backend, problem, launch);
    plan->params = params;
    plan->params.x = plan->input(0);
    plan->params.y = plan->output(0);
    add_weights(*plan);
    return plan;
  };
  // From the machine code: a thread takes 200 to 600 instructions.
  const gpu::Work work{.instructions = 400.0 * params.thread_count, .dependent_loads = 1};
  return {{"stencil", algorithm, gpu::estimate_cycles(work, backend.get_target()), make_plan}};
}

std::vector<float> arrange_weights(const Conv& conv) {
  const int64_t tap_count = conv.window.taps();
  std::vector<float> weights((tap_count + 1) * conv.channels);
  for (int64_t channel = 0; channel < conv.channels; ++channel) {
    for (int64_t tap = 0; tap < tap_count; ++tap) {
      weights[tap * conv.channels + channel] =
          load(conv.weights.dtype, conv.weights.data, channel * tap_count + tap);
    }
    if (conv.bias) {
      weights[tap_count * conv.channels + channel] =
          load(conv.bias->dtype, conv.bias->data, channel);
    }
  }
  return weights;
}

}  // namespace

PlanCandidates list_stencil_candidates(const Problem& problem, const Conv& conv,
                                       CudaBackend& backend) {
  if (conv.group_channels() != 1 || conv.group_filters() != 1) return {};
  return make_candidates(
      problem, conv, backend, StencilOperation::depthwise, false, [conv](StencilPlan& plan) {
        plan.params.weights = plan.upload_array("weights", arrange_weights(conv));
      });
}

PlanCandidates list_stencil_candidates(const Problem& problem, const Pool& pool,
                                       CudaBackend& backend) {
  const bool is_max = pool.kind == PoolKind::max;
  if ((!is_max && pool.kind != PoolKind::average) || pool.has_empty_window()) return {};
  return make_candidates(problem, pool, backend,
                         is_max ? StencilOperation::max : StencilOperation::average,
                         pool.count_padding, [](StencilPlan&) {});
}

}  // namespace kernelgold::cuda
