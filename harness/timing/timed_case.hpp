// The calls that time one case in one worker process.
#pragma once

#include "execution/case_runner.hpp"

namespace kernelgold {

// The plan persists across repetitions, and other cases' runners may use the buffers in between.
class TimedCase {
 public:
  // With `audits`, the last repetition also tests that its time covers all the work.
  TimedCase(Worker& worker, CaseBuffers& buffers, bool audits, bool offloads);

  // Returns nullopt on failure. The last repetition verifies the output.
  std::optional<Sample> time_repetition(double seconds, bool cold, bool is_last);

  // Set after the last repetition, or after a failure.
  const Outcome& outcome() const { return outcome_; }

 private:
  void require_true_time(const Sample& sample);
  void require_new_output(const std::string& original_hash);

  Worker& worker_;
  CaseRunner runner_;
  const CaseBuffers& buffers_;
  bool audits_;
  bool offloads_;
  std::optional<double> prepare_ns_;
  Outcome outcome_;
};

}  // namespace kernelgold
