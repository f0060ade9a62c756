// Tests that a measured time covers all the work of a run (docs/timing.md).
#pragma once

#include "worker/timed_plan.hpp"

namespace kernelgold {

// Returns the reason why `measured_ns` is false, or an empty string. Leaves the result of a run on
// changed input in the outputs, for verification.
std::string audit_time(TimedPlan& timed, double measured_ns);

}  // namespace kernelgold
