// A conventional kernel test, as a baseline for `selftest`: one run on uniform data in heap memory,
// verified by allclose.
#pragma once

#include "cases/golden.hpp"
#include "faults/fault.hpp"

namespace kernelgold {

// Returns for each fault whether that test catches it on any of `problems`, in either layout. It
// forks, so no other thread may be running.
std::vector<bool> run_allclose_baseline(std::span<const faults::Fault> faults,
                                        std::span<const Problem> problems);

}  // namespace kernelgold
