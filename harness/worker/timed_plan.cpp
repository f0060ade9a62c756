#include "worker/timed_plan.hpp"

#include <sys/mman.h>

#include "support/permutation.hpp"
#include "support/poison.hpp"
#include "support/stopwatch.hpp"

namespace kernelgold {

TimedPlan::TimedPlan(Plan& timed_plan, const Problem& timed_problem, Buffers buffers,
                     const Binding& binding, int arena)
    : plan(timed_plan),
      problem(timed_problem),
      buffers_(std::move(buffers)),
      binding_(binding),
      arena_(arena),
      writable_slots_(problem.inputs.size()) {
  for (size_t index = 0; plan.declaration.modifies_input && index < problem.inputs.size();
       ++index) {
    const auto* input = static_cast<const std::byte*>(buffers_.inputs[index]);
    originals_.emplace_back(input, input + binding.inputs[index].bytes);
  }
}

double TimedPlan::time_bind() {
  const Stopwatch stopwatch;
  plan.bind(buffers_);
  return stopwatch.seconds();
}

double TimedPlan::time_run(int count) {
  const Stopwatch stopwatch;
  for (int run = 0; run < count; ++run) plan.run();
  plan.sync();
  return stopwatch.seconds();
}

double TimedPlan::time_fetch() {
  const Stopwatch stopwatch;
  plan.fetch();
  return stopwatch.seconds();
}

std::span<std::byte> TimedPlan::map_writable_input(size_t index) {
  const auto& [slot, offset, bytes] = binding_.inputs[index];
  MemoryMapping& pages = writable_slots_[index];
  if (pages.data() == nullptr) {
    pages = {slot.capacity, PROT_READ | PROT_WRITE, MAP_SHARED, arena_, slot.file_offset};
  }
  return {pages.data() + offset, bytes};
}

void TimedPlan::write_inputs(size_t permutation) {
  const size_t previous = std::exchange(permutation_, permutation);
  for (size_t index = 0; index < problem.inputs.size(); ++index) {
    if (problem.inputs[index].constant) continue;
    const std::span input = map_writable_input(index);
    const size_t element_bytes = size_of(problem.inputs[index].dtype);
    // Each permutation is its own inverse.
    const auto permute = [&](size_t number) {
      if (number == 0) return;
      swap_halves(input.subspan(std::min((number - 1) * element_bytes, input.size())),
                  element_bytes);
    };
    if (plan.declaration.modifies_input) {
      std::ranges::copy(originals_[index], input.data());
    } else {
      permute(previous);
    }
    permute(permutation);
  }
}

void TimedPlan::poison_outputs() {
  for (size_t index = 0; index < buffers_.outputs.size(); ++index) {
    std::memset(buffers_.outputs[index], int(Poison::nan), binding_.outputs[index].bytes);
  }
}

}  // namespace kernelgold
