// The cpu engine's plan factories, one per operator.
#pragma once

#include "engines/cpu/machine.hpp"
#include "kernelgold/operators/conv.hpp"
#include "kernelgold/operators/pool.hpp"
#include "kernelgold/operators/split.hpp"

namespace kernelgold::cpu {

enum class Algorithm {
  automatic,
  direct,
  fast_inner_product,
  planar,
  depthwise,
  winograd,
  winograd_fast_inner_product,
  fused_winograd
};

constexpr bool uses_fast_inner_product(Algorithm algorithm) {
  return algorithm == Algorithm::fast_inner_product ||
         algorithm == Algorithm::winograd_fast_inner_product;
}

// The convolution algorithm that a variant forces.
struct AlgorithmConstraint {
  Algorithm algorithm = Algorithm::automatic;
  int winograd_tile_size = 0;  // The input tile size along the tile's longer axis, or 0 for any.
};

// Throws Unsupported if the algorithm in `constraint` does not support `conv`.
std::unique_ptr<Plan> make_conv_plan(const Machine& machine, const Conv& conv,
                                     const AlgorithmConstraint& constraint);
std::unique_ptr<Plan> make_pool_plan(const Machine& machine, const Pool& pool);
std::unique_ptr<Plan> make_split_plan(const Machine& machine, const Split& split);

}  // namespace kernelgold::cpu
