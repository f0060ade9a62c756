// Fixed workloads that measure the machine. They run in the harness while every worker is paused,
// so a change to an engine cannot affect them.
#pragma once

#include "results/context.hpp"

namespace kernelgold {

// Measures the peak rates. The caller sets the other fields.
Probe measure_peak_rates(int threads);

// Takes one or two milliseconds, so it can be sampled throughout a run.
Calibration measure_calibration(int threads);

}  // namespace kernelgold
