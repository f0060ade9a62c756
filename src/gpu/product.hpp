// A convolution as an implicit matrix product, by kernels/conv_gemm.cl or conv_tensor_core.cl.
#pragma once

#include "gpu/conv_operands.hpp"

namespace kernelgold::gpu {

struct Tiling {
  Kernel kernel;
  int64_t pixels;
  int64_t filters;
  int64_t step;        // Terms.
  int64_t slices = 1;  // Groups that share one tile's terms.
  double cycles = 0;

  bool uses_tensor_cores() const { return kernel.source == Source::conv_tensor_core; }
  std::string format_name() const;
};

// One tiling for each kernel of this type that the device can run, fastest first by estimate.
std::vector<Tiling> list_gemm_tilings(const Geometry& geometry, int64_t images, int type,
                                      bool may_slice, const Target& target);

class ImplicitGemm {
 public:
  // Uploads the weights, whose layout is [filter][channel of the group][tap].
  // For tensor cores each word holds the 16 stored bits.
  ImplicitGemm(LaunchPlan& plan, const Geometry& geometry, const Tiling& tiling,
               std::span<const Word> weights);

  // Each slice writes a complete partial-sum tensor, at multiples of slice_stride.
  void add_launch(ConvArguments arguments, Operands operands, Origin origin) const;

 private:
  LaunchPlan& plan_;
  Geometry geometry_;
  Tiling tiling_;
  device::Address weights_;
  device::Address terms_;
};

}  // namespace kernelgold::gpu
