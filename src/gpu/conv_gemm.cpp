// Convolution as one implicit GEMM, followed by kernels/conv_slices.cl if it uses split-K.
#include "gpu/algorithms.hpp"
#include "gpu/product.hpp"

namespace kernelgold::gpu {
namespace {

std::vector<Word> copy_stored_bits(const Tensor& weights) {
  const auto* first = static_cast<const uint16_t*>(weights.data);
  return {first, first + weights.elements()};
}

// Only small problems are sliced, so the batch is one launch.
void add_split_k_launches(LaunchPlan& plan, const Conv& conv, const ImplicitGemm& product,
                          int64_t slices, Operands operands) {
  const ConvArguments conv_arguments = make_conv_arguments(conv, conv.batch);
  const device::Address partials = plan.add_workspace(slices * conv.y.bytes());
  product.add_launch(make_shape_arguments(make_geometry(conv), conv.batch),
                     {.source = operands.source, .target = partials}, {});
  operands.source = partials;
  plan.add_launch({Source::conv_slices}, ceil_div(conv.y.elements(), GROUP_THREADS),
                  SliceArguments{.elements = static_cast<unsigned>(conv.y.elements()),
                                 .slices = static_cast<unsigned>(slices),
                                 .filter_stride = make_divisor(conv_arguments.target.channel),
                                 .filters = make_divisor(conv.filters),
                                 .has_filter_table = conv_arguments.has_filter_table,
                                 .epilogue = conv_arguments.epilogue},
                  operands, {});
}

void add_gemm(LaunchPlan& plan, const Conv& conv, const Tiling& tiling,
              const std::vector<Batch>& batches) {
  const ImplicitGemm product(
      plan, make_geometry(conv), tiling,
      tiling.uses_tensor_cores() ? copy_stored_bits(conv.weights) : convert_weights(conv));
  const Operands operands{
      .source = plan.input(0), .filters = add_filter_table(plan, conv), .target = plan.output(0)};
  if (tiling.slices > 1) return add_split_k_launches(plan, conv, product, tiling.slices, operands);
  for (const Batch& batch : batches) {
    product.add_launch(make_conv_arguments(conv, batch.images), operands,
                       get_origin(batch, conv.batch, conv.x, conv.y));
  }
}

}  // namespace

void add_gemm_candidates(const Conv& conv, CandidateList& candidates) {
  const std::vector<Batch> batches = partition_batch(conv, candidates.target);
  const int type = get_storage_type(conv.x.dtype);
  const bool may_slice = type == F32 && batches.size() == 1;
  for (const Tiling& tiling :
       list_gemm_tilings(make_geometry(conv), conv.batch, type, may_slice, candidates.target)) {
    candidates.add(tiling.uses_tensor_cores() ? "tensor_core" : "gemm", tiling.format_name(),
                   tiling.cycles, [=](LaunchPlan& plan) { add_gemm(plan, conv, tiling, batches); });
  }
}

}  // namespace kernelgold::gpu
