// Times two engines against each other.
#pragma once

#include "results/comparison.hpp"
#include "timing/sampler.hpp"

namespace kernelgold {

struct ComparisonTimes {
  std::vector<std::optional<TimeRatio>> ratios;  // One for each base result.
  std::vector<Probe> probes;
};

// `results` alternates between a base result and its candidate. Each undecided pair gets new
// processes until it is decided or the budget is spent. One that seems much slower gets them
// beyond the budget.
ComparisonTimes compare_times(std::span<const Result> results, const TimingSettings& settings,
                              const WorkerSettings& worker, const TimingCallbacks& callbacks);

}  // namespace kernelgold
