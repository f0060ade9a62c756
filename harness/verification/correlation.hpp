// Raises the score limits of a golden with Bound::worst_case as far as its data require.
#pragma once

#include "verification/tolerance.hpp"

namespace kernelgold {

// Returns limits that also cover the correlated rounding errors of the element at `index`, whose
// error unit is `unit`. docs/verdict.md derives them.
ScoreLimits derive_correlated_limits(const Golden& golden, size_t output_index,
                                     const Tolerance& tolerance, int64_t index, double unit);

}  // namespace kernelgold
