// The cuDNN execution plans for a layer, and the order in which to try them.
#pragma once

#include <span>

#include "engines/cudnn/legacy.hpp"

namespace kernelgold::cudnn {

// The main operation (graph or legacy API), followed by any unfused epilogue.
struct PlanConfig {
  std::shared_ptr<Graph> graph;
  size_t configuration = 0;
  std::shared_ptr<LegacyPooling> pooling;
  std::shared_ptr<LegacyEpilogue> epilogue;
  Notes notes;
  Declaration declaration;
};

// Sorts configs that come in the heuristics' order, and returns how many of the first to try.
//
// Untimed, the first that works is taken, so those that need neither a compiler nor a transform go
// first. Timed, every precompiled engine is tried, since the heuristics rank for TF32 and may put
// the best at full precision last.
int shortlist_configs(std::span<PlanConfig> configs, bool timed);

}  // namespace kernelgold::cudnn
