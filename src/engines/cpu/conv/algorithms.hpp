// The convolution algorithms. Each returns a Candidate, or nullopt if it does not support `conv`.
#pragma once

#include "engines/cpu/conv/cost.hpp"

namespace kernelgold::cpu {

struct Candidate {
  double cycles;
  // Deferred until a candidate is chosen, because packing the weights is expensive.
  std::function<std::unique_ptr<Plan>()> make_plan;
};

// GemmKind::fast_inner_product and all Winograd candidates require has_well_scaled_weights(conv).
std::optional<Candidate> make_direct_candidate(const Machine& machine, const Conv& conv,
                                               GemmKind gemm_kind);
std::optional<Candidate> make_planar_candidate(const Machine& machine, const Conv& conv);
std::optional<Candidate> make_depthwise_candidate(const Machine& machine, const Conv& conv);
// `tile_size` is the input tile size along the tile's longer axis, or 0 for any.
std::optional<Candidate> make_winograd_candidate(const Machine& machine, const Conv& conv,
                                                 int tile_size, GemmKind gemm_kind);

}  // namespace kernelgold::cpu
