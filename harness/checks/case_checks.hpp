// The engine calls that check one case (docs/checks.md).
#pragma once

#include "execution/case_runner.hpp"

namespace kernelgold {

// What the checks of a target in one layout share.
struct CheckEnvironment {
  Worker& worker;
  Arena& arena;
  std::vector<std::byte>& scratch;
  Layout layout;
  int& restart_budget;  // The number of failures for which a new process may be tried in vain.
};

// A second process of the engine, with another thread count.
struct ThreadCheck {
  Worker& worker;
  int threads;
  bool failed = false;  // Set if only this process fails.
};

// Combines all checks in a few runs, and separates them only to name a failure. `thread_check` may
// be null.
Outcome run_case_checks(const CheckEnvironment& environment, const Golden& golden,
                        ThreadCheck* thread_check);

}  // namespace kernelgold
