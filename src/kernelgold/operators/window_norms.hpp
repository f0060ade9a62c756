// The operand norms of a sum over a forward sliding window.
#pragma once

#include "kernelgold/operators/description.hpp"

namespace kernelgold {

// The `data` of each input points to its channels-first values.
struct WindowOperands {
  Tensor x;
  Tensor y;
  Window window;
  int64_t groups;
  std::optional<Tensor> weights;  // Absent for pooling.
  std::optional<Tensor> bias;
};

// A block is one channel of one image. For Winograd, each window is widened to the inputs that its
// tile can depend on. For an FFT, each norm is at least the root mean square norm of the image.
std::unique_ptr<OperandNorms> make_window_norms(WindowOperands operands, AlgorithmClass algorithm,
                                                const TileShape& tile);

}  // namespace kernelgold
