// The constants of the wgmma convolution: its gather table and its packed weights.
#pragma once

#include <vector>

#include "engines/cuda/native/wgmma_conv.hpp"
#include "kernelgold/operators/conv.hpp"

namespace kernelgold::cuda {

struct WgmmaOperands {
  std::vector<GatherEntry> gather_table;
  std::vector<std::byte> stages;
  std::vector<float> table_weights;
};

// The window's axes, as in WgmmaConvParams.
std::array<ConvAxis, 3> make_conv_axes(const Conv& conv);

WgmmaOperands pack_operands(const Conv& conv, const WgmmaKernel& kernel);

}  // namespace kernelgold::cuda
