// The ways to cut a convolution into blocks for wgmma_conv.cu, and the estimated time of each.
#pragma once

#include "engines/cuda/native/native_plan.hpp"
#include "engines/cuda/native/wgmma_conv.hpp"
#include "kernelgold/operators/conv.hpp"

namespace kernelgold::cuda {

struct WgmmaTiling {
  WgmmaKernel kernel;
  int tile_rows = 0;
  int split_count = 1;  // Blocks that share a tile's chunks.
  int stage_count = 0;
  int chunk_count = 0;  // Of a whole tile.
  KernelLaunch launch;
  double cycles = 0;

  // Such as "wgmma_128x96_split_2".
  std::string get_name() const;
};

std::vector<WgmmaTiling> list_tilings(const Conv& conv, const gpu::Target& target);

}  // namespace kernelgold::cuda
