// The native kernels that fit a problem. Each function returns an empty list if there are none.
#pragma once

#include "engines/cuda/native/native_plan.hpp"
#include "kernelgold/operators/conv.hpp"
#include "kernelgold/operators/pool.hpp"
#include "kernelgold/operators/split.hpp"

namespace kernelgold::cuda {

using gpu::PlanCandidates;

// The tensors must not be empty, and must fit 32-bit offsets. `problem` must outlive the result.
PlanCandidates list_wgmma_candidates(const Problem& problem, const Conv& conv,
                                     CudaBackend& backend);
PlanCandidates list_stencil_candidates(const Problem& problem, const Conv& conv,
                                       CudaBackend& backend);
PlanCandidates list_stencil_candidates(const Problem& problem, const Pool& pool,
                                       CudaBackend& backend);
PlanCandidates list_global_pool_candidates(const Problem& problem, const Pool& pool,
                                           CudaBackend& backend);
PlanCandidates list_row_split_candidates(const Problem& problem, const Split& split,
                                         CudaBackend& backend);

}  // namespace kernelgold::cuda
