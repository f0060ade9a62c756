// Measures a plan's run time in one process.
#pragma once

#include "worker/timed_plan.hpp"

namespace kernelgold {

// Leaves the result of the last run in the outputs, for verification.
Sample time_plan(TimedPlan& timed, const TimeRequest& request);

}  // namespace kernelgold
