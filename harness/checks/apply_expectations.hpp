// Compares results with their engines' expectations (docs/checks.md).
#pragma once

#include "results/result.hpp"

namespace kernelgold {

// Turns an expected failure into `known_failure`, and a violated expectation into `fail`.
void apply_expectations(CheckResult& result);

// Returns a failure for each glob of an expectation that names a suite of `cases`, but matches none
// of that suite's cases.
std::vector<CheckResult> find_removed_cases(std::span<const Case> cases,
                                            std::span<const Target> targets);

}  // namespace kernelgold
