// Selects the convolution algorithm with the lowest estimated cost.
#include "engines/cpu/conv/algorithms.hpp"
#include "engines/cpu/plans.hpp"

namespace kernelgold::cpu {
namespace {

const char* describe_requirements(Algorithm algorithm) {
  switch (algorithm) {
    case Algorithm::planar:
      return "planar needs channels-first floats, 1 or 2 spatial axes, width stride 1, and a panel "
             "of windows that fits in half of the L2 cache";
    case Algorithm::depthwise:
      return "depthwise needs 1 channel and 1 filter per group, 1 or 2 spatial axes, and at most "
             "258 taps for 8-bit types";
    case Algorithm::fast_inner_product:
      return "crossed needs floats that are multiplied as f32, and filters whose L1 norm is 0 or "
             "between 2^-100 and 2^100";
    case Algorithm::fused_winograd:
      return "fused Winograd has Winograd's requirements, and needs 3 or 5 taps per stride phase";
    default:
      return "Winograd needs float filters whose L1 norm is 0 or between 2^-100 and 2^100, and a "
             "height or undilated width with at least 2 taps per stride phase that fit the tile; "
             "tiles above 8 inputs must be 75% full";
  }
}

}  // namespace

std::unique_ptr<Plan> make_conv_plan(const Machine& machine, const Conv& conv,
                                     const AlgorithmConstraint& constraint) {
  const KernelTable& kernels = machine.kernels;
  const bool well_scaled = is_float(conv.x.dtype) && has_well_scaled_weights(conv);
  const auto is_allowed = [&](Algorithm algorithm) {
    if (uses_fast_inner_product(algorithm) && kernels.fast_inner_product_gemm == nullptr) {
      return false;
    }
    if (constraint.algorithm != Algorithm::automatic) return constraint.algorithm == algorithm;
    return !uses_fast_inner_product(algorithm) || kernels.has_separate_adders;
  };
  std::optional<Candidate> best;
  const auto add_candidate = [&](std::optional<Candidate> candidate) {
    if (candidate && (!best || candidate->cycles < best->cycles)) best = std::move(candidate);
  };
  if (is_allowed(Algorithm::direct)) {
    add_candidate(make_direct_candidate(machine, conv, GemmKind::plain));
  }
  if (is_allowed(Algorithm::planar)) add_candidate(make_planar_candidate(machine, conv));
  if (is_allowed(Algorithm::depthwise)) add_candidate(make_depthwise_candidate(machine, conv));
  if (well_scaled) {
    if (is_allowed(Algorithm::fast_inner_product)) {
      add_candidate(make_direct_candidate(machine, conv, GemmKind::fast_inner_product));
    }
    for (const auto& [algorithm, gemm_kind] :
         {std::pair{Algorithm::winograd, GemmKind::plain},
          {Algorithm::winograd_fast_inner_product, GemmKind::fast_inner_product},
          {Algorithm::fused_winograd, GemmKind::fused}}) {
      if (is_allowed(algorithm)) {
        add_candidate(
            make_winograd_candidate(machine, conv, constraint.winograd_tile_size, gemm_kind));
      }
    }
  }
  if (!best) throw Unsupported(describe_requirements(constraint.algorithm));
  std::unique_ptr<Plan> plan = best->make_plan();
  plan->declaration.integer_rounding = IntegerRounding::ties_to_even_with_offset;
  return plan;
}

}  // namespace kernelgold::cpu
