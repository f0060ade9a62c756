// Launches wgmma_conv.cu.
#include "engines/cuda/native/candidates.hpp"
#include "engines/cuda/native/wgmma_operands.hpp"
#include "engines/cuda/native/wgmma_tiling.hpp"
#include "gpu/narrow.hpp"

namespace kernelgold::cuda {
namespace {

std::vector<float> read_bias(const Conv& conv) {
  std::vector<float> bias(conv.filters);
  for (int64_t filter = 0; conv.bias && filter < conv.filters; ++filter) {
    bias[filter] = load(conv.bias->dtype, conv.bias->data, filter);
  }
  return bias;
}

std::unique_ptr<device::DevicePlan> make_plan(const Problem& problem, const Conv& conv,
                                              CudaBackend& backend, const WgmmaTiling& tiling,
                                              const WgmmaOperands& operands) {
  auto plan = std::make_unique<NativePlan<WgmmaConvParams>>(backend, problem, tiling.launch);
  const WgmmaKernel& kernel = tiling.kernel;
  if (kernel.type == DType::f32 && !kernel.splits_operands) {
    plan->declaration.arithmetic = Arithmetic::tf32;
  }
  const bool channels_last = conv.x.channels_last();
  const Shape x_strides = conv.x.strides();
  const auto [width, height, depth] = make_conv_axes(conv);
  plan->params = {
      .x = plan->input(0),
      .y = plan->output(0),
      .stages = plan->upload_array("packed weights", operands.stages),
      .gather_table = plan->upload_array("gather table", operands.gather_table),
      .table_weights = plan->upload_array("weights", operands.table_weights),
      .bias = plan->upload_array("bias", read_bias(conv)),
      .axes = {width, height, depth},
      .column_tiles = gpu::make_divisor(ceil_div(conv.group_filters(), kernel.tile_width)),
      .groups = gpu::make_divisor(conv.groups),
      .output_pixels = gpu::make_divisor(conv.window.outputs()),
      .x_image_stride = static_cast<int>(x_strides[0]),
      .x_group_stride = static_cast<int>(x_strides[1] * conv.group_channels()),
      .row_count = static_cast<int>(conv.batch * conv.window.outputs()),
      .group_filters = static_cast<int>(conv.group_filters()),
      .chunk_count = tiling.chunk_count,
      .stage_count = tiling.stage_count,
      .clamp = {conv.activation.low, conv.activation.high},
      .channels_last = channels_last,
      .vector_stores = (channels_last ? conv.group_filters() : conv.window.outputs()) % 4 == 0};
  return plan;
}

}  // namespace

PlanCandidates list_wgmma_candidates(const Problem& problem, const Conv& conv,
                                     CudaBackend& backend) {
  const auto& [depth, height, width] = conv.window.axes;
  const bool fits_tap_mask = depth.window + height.window + width.window <= 31;
  if (!backend.has_wgmma() || !fits_tap_mask) return {};
  // The tilings of one width share their operands, which take longer to pack than to time.
  const auto operands_by_width = std::make_shared<std::map<int, WgmmaOperands>>();
  PlanCandidates candidates;
  for (const WgmmaTiling& tiling : list_tilings(conv, backend.get_target())) {
    candidates.push_back({"wgmma", tiling.get_name(), tiling.cycles, [=, &problem, &backend] {
                            WgmmaOperands& operands =
                                (*operands_by_width)[tiling.kernel.tile_width];
                            if (operands.stages.empty())
                              operands = pack_operands(conv, tiling.kernel);
                            return make_plan(problem, conv, backend, tiling, operands);
                          }});
  }
  return candidates;
}

}  // namespace kernelgold::cuda
