// Seeded random sequences of legal calls on several live plans (docs/checks.md).
#pragma once

#include "checks/case_checks.hpp"

namespace kernelgold {

struct LoadedCase {
  Case test_case;
  Golden golden;
};

struct SequenceFailure {
  size_t case_index;  // Of the plan whose call failed.
  Outcome outcome;    // Its message lists the calls.
};

// The cases' names determine the sequence. With `shrinks`, a failing sequence is minimized in new
// processes.
std::optional<SequenceFailure> run_call_sequence(const CheckEnvironment& environment,
                                                 std::span<const LoadedCase* const> cases,
                                                 bool shrinks);

}  // namespace kernelgold
