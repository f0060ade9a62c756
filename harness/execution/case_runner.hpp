// The calls to one engine for one plan of a case. Both checking and timing are built on it.
#pragma once

#include "execution/case_buffers.hpp"
#include "results/result.hpp"

namespace kernelgold {

inline constexpr Steps complete_run{.run_count = 1, .sync = true, .fetch = true};

// A method that detects a failure, or an unsupported case, records it in the outcome and throws an
// exception that `try_steps` catches. Runners with different plan ids can share a worker.
class CaseRunner {
 public:
  CaseRunner(Worker& worker, CaseBuffers& buffers);

  // Runs `steps`, and returns whether they completed. For an invalid problem, it instead checks
  // that the engine rejects it.
  bool try_steps(const std::function<void()>& steps);
  // Releases all plans of the worker, and returns the outcome.
  Outcome finalize_outcome();

  // Sets the check to which a mismatch is attributed, and the prefix of any failure message.
  void begin_check(const char* check, std::string message_prefix);
  // Returns the nanoseconds that it took, or nullopt if the engine does not support permuted
  // weights.
  std::optional<double> prepare_plan(InputData data = InputData::original);
  void release_plan() { release_plans({buffers_.plan_id()}); }
  // Binds new buffers, and then makes the calls of `steps`.
  void run_plan(Placement placement, Poison poison, InputData data = InputData::original,
                Steps steps = complete_run, int moved_buffer = -1);
  void continue_plan(Steps steps);
  // Completes `request` with the plan and its buffers.
  Response time_plan(TimeRequest request);
  void require_correct_outputs();
  [[noreturn]] void fail_check(const std::string& message) { stop(Status::fail, check_, message); }

  const Declaration& declaration() const { return *outcome_.plan; }
  const Outcome& outcome() const { return outcome_; }

 private:
  struct Stopped {};

  [[noreturn]] void stop(Status status, const char* check, const std::string& message);
  Response call_worker(const Request& request);
  void release_plans(const ReleaseRequest& request);
  void require_rejection();
  void require_intact_canaries();

  Worker& worker_;
  CaseBuffers& buffers_;
  const Golden& golden_;
  Outcome outcome_;
  const char* check_ = "values";
  std::string message_prefix_;
  size_t constant_overread_bytes_ = 0;
};

// Fills the diagnosis of a failure that has incorrect outputs.
void diagnose_failure(Outcome& outcome, const Golden& golden, Layout layout);

}  // namespace kernelgold
