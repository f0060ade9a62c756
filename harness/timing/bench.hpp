// Times each configuration independently.
#pragma once

#include "timing/sampler.hpp"

namespace kernelgold {

// Samples every result that can be timed until its interval is narrow or the budget is spent, and
// returns the probes. Results of one case must be adjacent. Timings are reported after each round.
std::vector<Probe> time_cases(std::span<const Result> results, const TimingSettings& settings,
                              const WorkerSettings& worker, const TimingCallbacks& callbacks);

}  // namespace kernelgold
