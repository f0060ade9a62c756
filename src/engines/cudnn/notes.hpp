// A cuDNN engine's numerical notes, and the Declaration derived from them.
#pragma once

#include "engines/cudnn/layer.hpp"
#include "kernelgold/engine.hpp"

namespace kernelgold::cudnn {

struct Notes {
  bool tensor_core = false;
  bool full_precision_math = false;  // f32 accuracy from several TF32 products.
  bool converts_inputs_down = false;
  bool reduced_precision_sums = false;
  bool fft = false;
  bool winograd = false;
  int winograd_inputs = 0;  // Per tile and axis, or 0 if cuDNN does not report it.
  bool nondeterministic = false;
  bool strict_nan = false;
  bool compiles_at_run_time = false;
};

// Returns nullopt if the engine is less precise than layer.precision.
std::optional<Declaration> make_declaration(const Notes& notes, const Layer& layer);

}  // namespace kernelgold::cudnn
