// A plan and its buffers in a worker. Each `time_` method makes its calls and returns their
// seconds.
#pragma once

#include "support/files.hpp"
#include "worker/protocol.hpp"

namespace kernelgold {

class TimedPlan {
 public:
  // The inputs must hold their original data, and hold them again after `write_inputs(0)`.
  TimedPlan(Plan& timed_plan, const Problem& timed_problem, Buffers buffers, const Binding& binding,
            int arena);

  double time_bind();
  // `count` runs and a sync, on the host's clock.
  double time_run(int count = 1);
  double time_fetch();
  // Writes the inputs in place, even if they already have that permutation. 0 is the identity.
  void write_inputs(size_t permutation);
  void poison_outputs();

  Plan& plan;
  const Problem& problem;

 private:
  std::span<std::byte> map_writable_input(size_t index);

  Buffers buffers_;
  const Binding& binding_;
  int arena_;
  size_t permutation_ = 0;
  std::vector<MemoryMapping> writable_slots_;      // The engine's own mappings are read-only.
  std::vector<std::vector<std::byte>> originals_;  // Only for a plan that modifies its inputs.
};

}  // namespace kernelgold
