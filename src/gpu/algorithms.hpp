// The portable algorithms. Each function adds the candidates that support the problem, if any.
#pragma once

#include "gpu/launch_plan.hpp"
#include "kernelgold/operators/conv.hpp"
#include "kernelgold/operators/pool.hpp"
#include "kernelgold/operators/split.hpp"

namespace kernelgold::gpu {

void add_split_candidates(const Split& split, CandidateList& candidates);
void add_pool_candidates(const Pool& pool, CandidateList& candidates);
void add_strip_candidate(const Conv& conv, CandidateList& candidates);
void add_gemm_candidates(const Conv& conv, CandidateList& candidates);
void add_winograd_candidates(const Conv& conv, CandidateList& candidates);

// Returns the portable and native candidates, sorted by cycles. Throws Invalid or Unsupported.
PlanCandidates list_candidates(const Problem& problem, Backend& backend, const Target& target);

}  // namespace kernelgold::gpu
