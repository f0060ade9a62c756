#include "engines/cuda/backend.hpp"

#include "engines/cuda/kernels.hpp"
#include "engines/cuda/native/candidates.hpp"

namespace kernelgold::cuda {
namespace {

// A native plan is one launch with signed 32-bit offsets. Half of their range is left for offsets
// beyond the last tile.
bool fits_offsets(double element_count, const gpu::Target& target) {
  return element_count > 0 && 2 * element_count <= static_cast<double>(target.index_limit);
}

template <class Operator>
bool fits_float_kernels(const Operator& op, const gpu::Target& target) {
  double padded_elements = op.batch * op.channels;
  for (const Axis& axis : op.window.axes) {
    padded_elements *= axis.pad_begin + axis.input + axis.pad_end;
  }
  return is_float(op.x.dtype) && op.x.elements() > 0 && fits_offsets(padded_elements, target) &&
         fits_offsets(op.y.elements(), target);
}

PlanCandidates join_candidates(PlanCandidates first, const PlanCandidates& second) {
  first.append_range(second);
  return first;
}

}  // namespace

gpu::Target CudaBackend::get_target() const {
  return {.units = get_properties().units,
          .local_bytes = get_properties().local_bytes,
          .tensor_cores = true};
}

void CudaBackend::load(size_t kernel) { load_kernel({gpu::get_portable_kernel(kernel)}); }

void CudaBackend::launch(const gpu::Launch& launch) {
  const auto& [source, weights, table, filters, target] = launch.operands;
  const void* arguments[] = {
      launch.arguments.data(), &launch.origin, &source, &weights, &table, &filters, &target};
  launch_kernel({.kernel = gpu::get_portable_kernel(launch.kernel),
                 .cluster_count = static_cast<int64_t>(launch.groups),
                 .thread_count = gpu::GROUP_THREADS},
                arguments);
}

std::vector<gpu::Variant> CudaBackend::list_native_variants() const {
  std::vector<gpu::Variant> variants{
      {"stencil",
       "float max and average pooling with a 2x2 or 3x3 window, and 3x3 depthwise convolution"},
      {"global_pool", "float max and average pooling of whole planes of up to 1024 elements"},
      {"row_split",
       "a split of short rows into up to 16 parts that are not multiples of 16 bytes"}};
  if (has_wgmma()) variants.push_back({"wgmma", "float convolution"});
  return variants;
}

PlanCandidates CudaBackend::list_native_candidates(const Problem& problem) {
  if (problem.op == Split::name) {
    const Split split(problem);
    if (!fits_offsets(split.x.elements(), get_target())) return {};
    return list_row_split_candidates(problem, split, *this);
  }
  if (problem.op == Pool::name) {
    const Pool pool(problem);
    if (!fits_float_kernels(pool, get_target())) return {};
    return join_candidates(list_global_pool_candidates(problem, pool, *this),
                           list_stencil_candidates(problem, pool, *this));
  }
  const Conv conv(problem);
  if (!fits_float_kernels(conv, get_target())) return {};
  return join_candidates(list_stencil_candidates(problem, conv, *this),
                         list_wgmma_candidates(problem, conv, *this));
}

}  // namespace kernelgold::cuda
