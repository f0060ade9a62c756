#include "checks/call_sequence.hpp"

#include <format>
#include <random>

#include "support/hash.hpp"
#include "support/stopwatch.hpp"

namespace kernelgold {
namespace {

constexpr size_t call_count = 160;
constexpr double max_shrink_seconds = 20;

// In the order of a plan's life. A plan's state is its last call.
enum class CallKind { prepare, bind, run, sync, fetch, release };
constexpr std::array call_names{"prepare", "bind", "run", "sync", "fetch", "release"};

struct Call {
  CallKind kind;
  int plan_id;
  size_t case_index;  // Only `prepare` uses it.
  InputData data;     // The weights of `prepare`, or the inputs of `bind`.
  Placement placement;
  Poison poison = Poison::nan;
  int moved_buffer = -1;
};

// Returns the calls that may follow `last`. An entry's frequency is its probability.
std::vector<CallKind> list_legal_calls(CallKind last) {
  using enum CallKind;
  switch (last) {
    case prepare:
      return {bind, bind, bind, bind, bind, bind, bind, release};
    case bind:
      return {run, run, run, run, run, run, run, run, bind, release};
    case run:
      return {sync, sync, run};
    case sync:
      return {fetch, fetch, fetch, fetch, fetch, fetch, run, bind};
    case fetch:
      return {bind, release};
    default:
      return {prepare};
  }
}

std::vector<Call> make_calls(std::span<const LoadedCase* const> cases) {
  uint64_t seed = 0;
  for (const LoadedCase* loaded : cases) seed = hash_with_seed(loaded->test_case.full_name(), seed);
  std::mt19937_64 rng(seed);
  std::array<CallKind, max_plan_count> states;
  states.fill(CallKind::release);
  std::array<Placement, max_plan_count> placements{};
  std::vector<Call> calls;
  size_t prepared_count = 0;
  while (calls.size() < call_count) {
    const auto plan_id = static_cast<int>(rng() % max_plan_count);
    const std::vector<CallKind> legal = list_legal_calls(states[plan_id]);
    const CallKind kind = states[plan_id] = legal[rng() % legal.size()];
    // Some plans have the same problem as their predecessor.
    prepared_count += size_t{kind == CallKind::prepare && rng() % 4 != 0};
    const auto add_call = [&](bool is_permuted) {
      // A bind moves all buffers, one of them or none.
      if (rng() % 3 == 0) placements[plan_id] = static_cast<Placement>(rng() % 3);
      calls.push_back({kind, plan_id, prepared_count % cases.size(),
                       is_permuted ? InputData::permuted : InputData::original, placements[plan_id],
                       rng() % 2 == 0 ? Poison::nan : Poison::finite,
                       rng() % 2 == 0 ? static_cast<int>(rng() % 60) : -1});
    };
    if (kind == CallKind::bind && rng() % 5 == 0) add_call(/*is_permuted=*/true);
    add_call(rng() % 5 == 0);
  }
  return calls;
}

struct LivePlan {
  LivePlan(const CheckEnvironment& environment, const Golden& golden, const Call& call)
      : prepare_call(call),
        buffers(environment.arena, golden, environment.layout, environment.scratch, call.plan_id),
        runner(environment.worker, buffers) {
    runner.begin_check("sequence", "");
  }

  bool allows(CallKind kind) const {
    const bool has_lost_input = state != CallKind::bind && runner.declaration().modifies_input;
    return std::ranges::contains(list_legal_calls(state), kind) &&
           (kind != CallKind::run || !has_lost_input);
  }

  // Returns false if the plan is gone.
  bool make_call(const Call& call) {
    state = call.kind;
    if (state == CallKind::prepare) return runner.prepare_plan(call.data).has_value();
    if (state == CallKind::release) {
      runner.release_plan();
    } else if (state == CallKind::bind) {
      data = call.data;
      runner.run_plan(call.placement, call.poison, data, {}, call.moved_buffer);
    } else {
      runner.continue_plan(
          {int{state == CallKind::run}, state == CallKind::sync, state == CallKind::fetch});
    }
    const bool has_permuted_input =
        data == InputData::permuted ||
        (prepare_call.data == InputData::permuted && buffers.has_constants());
    if (state == CallKind::fetch && !has_permuted_input) runner.require_correct_outputs();
    return state != CallKind::release;
  }

  Call prepare_call;
  CaseBuffers buffers;
  CaseRunner runner;
  CallKind state = CallKind::prepare;
  InputData data = InputData::original;
};

struct FailedSequence {
  SequenceFailure failure;
  std::vector<Call> calls;  // Those that were made, with the failing one last.
};

// Skips the calls that are illegal, so that any subsequence is valid.
std::optional<FailedSequence> execute_calls(const CheckEnvironment& environment,
                                            std::span<const LoadedCase* const> cases,
                                            std::vector<Call> calls) {
  // A plan must be idle when it is released.
  for (const CallKind kind : {CallKind::sync, CallKind::fetch, CallKind::release}) {
    for (int plan_id = 0; plan_id < max_plan_count; ++plan_id) calls.push_back({kind, plan_id});
  }
  std::array<std::optional<LivePlan>, max_plan_count> plans;
  std::vector<Call> made;
  for (const Call& call : calls) {
    std::optional<LivePlan>& plan = plans[call.plan_id];
    if (plan ? !plan->allows(call.kind) : call.kind != CallKind::prepare) continue;
    if (!plan) plan.emplace(environment, cases[call.case_index]->golden, call);
    made.push_back(call);
    bool is_live = false;
    plan->runner.try_steps([&] { is_live = plan->make_call(call); });
    if (plan->runner.outcome().failed()) {
      Outcome outcome = plan->runner.finalize_outcome();
      return FailedSequence{{plan->prepare_call.case_index, std::move(outcome)}, std::move(made)};
    }
    if (!is_live) plan.reset();
  }
  return std::nullopt;
}

// Removes whole plans first, and then single calls.
void shrink_calls(const CheckEnvironment& environment, std::span<const LoadedCase* const> cases,
                  FailedSequence& failed) {
  const Stopwatch stopwatch;
  for (const bool removes_plans : {true, false}) {
    for (size_t index = failed.calls.size(); index-- > 0;) {
      if (index >= failed.calls.size() || stopwatch.seconds() > max_shrink_seconds) continue;
      if (removes_plans != (failed.calls[index].kind == CallKind::prepare)) continue;
      std::vector<Call> calls = failed.calls;
      calls.erase(calls.begin() + static_cast<ptrdiff_t>(index));
      environment.worker.close();
      auto shorter = execute_calls(environment, cases, std::move(calls));
      if (shorter && shorter->calls.size() < failed.calls.size()) failed = std::move(*shorter);
    }
  }
}

std::string format_calls(std::span<const Call> calls, std::span<const LoadedCase* const> cases) {
  constexpr std::array placements{"before a guard page", "after a guard page", "unaligned"};
  std::string text;
  for (const Call& call : calls) {
    const bool is_permuted = call.data == InputData::permuted;
    text += std::format("{}{} {}", text.empty() ? "" : "; ", call_names[int(call.kind)],
                        char('A' + call.plan_id));
    if (call.kind == CallKind::prepare) {
      text += std::format(" ({}{})", cases[call.case_index]->test_case.full_name(),
                          is_permuted ? ", other weights" : "");
    } else if (call.kind == CallKind::bind) {
      text += std::format(" ({}{}{})", placements[int(call.placement)],
                          call.moved_buffer < 0 ? "" : " but for one buffer",
                          is_permuted ? ", other data" : "");
    }
  }
  return text;
}

}  // namespace

std::optional<SequenceFailure> run_call_sequence(const CheckEnvironment& environment,
                                                 std::span<const LoadedCase* const> cases,
                                                 bool shrinks) {
  std::optional<FailedSequence> failed = execute_calls(environment, cases, make_calls(cases));
  if (!failed) return std::nullopt;
  shrinks &= failed->failure.outcome.status != Status::timeout;
  if (shrinks) shrink_calls(environment, cases, *failed);
  environment.worker.close();  // Other plans may have been running.
  failed->failure.outcome.message +=
      shrinks ? ", after these calls: " + format_calls(failed->calls, cases)
              : std::format(", after a sequence of {} calls", failed->calls.size());
  return std::move(failed->failure);
}

}  // namespace kernelgold
