#include "checks/case_checks.hpp"

#include <sys/mman.h>

#include <format>

#include "kernelgold/errors.hpp"
#include "kernelgold/operators/registry.hpp"

namespace kernelgold {
namespace {

// A run takes at most tens of milliseconds.
bool has_cheap_runs(const Golden& golden) { return golden.description.operations <= 5e8; }

// Returns a golden for a second plan, with no expected outputs.
Golden make_second_golden(const Golden& golden, bool resized) try {
  const Problem& original = golden.problem;
  Golden second{.problem =
                    resized ? find_operator(original.op).resize_problem(original) : original};
  second.description = describe(second.problem);
  for (std::span<const std::byte> data : golden.inputs) {
    const size_t bytes = second.problem.inputs[second.inputs.size()].bytes();
    if (bytes > data.size()) {
      const MemoryMapping& copy =
          second.storage.emplace_back(bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS);
      for (size_t index = 0; index < bytes && !data.empty(); ++index) {
        copy.data()[index] = data[index % data.size()];
      }
      data = {copy.data(), bytes};
    }
    second.inputs.push_back(data.first(bytes));
  }
  return second;
} catch (const Invalid&) {
  return make_second_golden(golden, /*resized=*/false);
}

class CaseChecks {
 public:
  CaseChecks(const CheckEnvironment& environment, const Golden& golden)
      : environment_(environment),
        golden_(golden),
        buffers_(environment.arena, golden, environment.layout, environment.scratch) {
    // 0xff bytes are a common correct value of an integer output, for example when it saturates.
    if (!std::ranges::all_of(golden.problem.outputs, is_float, &Tensor::dtype)) {
      std::swap(first_poison_, second_poison_);
    }
  }

  Outcome run_checks() {
    if (!golden_.violated_rule) second_golden_ = make_second_golden(golden_, /*resized=*/true);
    Outcome combined = run_check("values", "", &CaseChecks::check_all);
    const bool is_final = golden_.violated_rule || combined.status == Status::timeout;
    return combined.failed() && !is_final ? isolate_failure(std::move(combined)) : combined;
  }

  // Call it after `run_checks` has passed.
  Outcome check_thread_count(const ThreadCheck& check, const Declaration& verified_plan) {
    CaseRunner runner(check.worker, buffers_);
    runner.begin_check("values", std::format("with {} threads, ", check.threads));
    runner.try_steps([&] {
      runner.prepare_plan();
      runner.run_plan(Placement::unaligned, first_poison_);
      if (runner.declaration() != verified_plan || buffers_.hash_outputs() != first_hash_) {
        runner.require_correct_outputs();
      }
    });
    return runner.finalize_outcome();
  }

 private:
  using Check = void (CaseChecks::*)(CaseRunner&);

  Outcome run_check(const char* name, const char* message_prefix, Check check) {
    CaseRunner runner(environment_.worker, buffers_);
    runner.begin_check(name, message_prefix);
    runner.try_steps([&] { (this->*check)(runner); });
    return runner.finalize_outcome();
  }

  Outcome isolate_failure(Outcome combined) {
    Outcome plain = run_check("values", "", &CaseChecks::check_values);
    // The engine's state may cause the failure. Most failures have none, and restarts are slow.
    if (plain.failed() && plain.failure->check == "values" && environment_.restart_budget > 0) {
      environment_.worker.close();
      plain = run_check("values", "", &CaseChecks::check_values);
      environment_.restart_budget -= int{plain.failed()};
    }
    if (plain.failed()) {
      if (plain.failure->check == "values" &&
          !run_check("", "", &CaseChecks::check_second_run).failed()) {
        plain.failure->check = "first_run";
        plain.message.insert(0, "on the first run of a new plan, ");
      }
      return plain;
    }
    // A fault on the resized problem alone is not a fault on this case.
    if (fails_on_second_problem()) {
      second_golden_ = make_second_golden(golden_, /*resized=*/false);
      combined = run_check("values", "", &CaseChecks::check_all);
      if (!combined.failed()) return combined;
    }
    const std::tuple<const char*, const char*, Check> checks[] = {
        {"new_weights", "after an earlier plan with other weights at the same address, ",
         &CaseChecks::check_new_weights},
        {"new_data", "after a run on other data at the same address, ",
         &CaseChecks::check_new_data},
        {"repeat", "on a second run, with other poison in the output and workspace, ",
         &CaseChecks::check_repeat},
        {"repeat", "after two runs that follow one bind, ", &CaseChecks::check_consecutive_runs},
        {"moved", "with its buffers just after a guard page, ", &CaseChecks::check_moved},
        {"unaligned", "with its buffers at the minimum alignment that it declares, ",
         &CaseChecks::check_unaligned},
        {"second_plan", "while a second plan is in use, ", &CaseChecks::check_second_plan},
        {"second_plan", "after a second plan was released, ", &CaseChecks::check_released_plan}};
    for (const auto& [name, message_prefix, check] : checks) {
      Outcome outcome = run_check(name, message_prefix, check);
      if (outcome.failed()) return outcome;
    }
    combined.message.insert(0, "intermittently, or only after earlier calls, ");
    return combined;
  }

  bool fails_on_second_problem() {
    environment_.worker.close();
    CaseBuffers buffers = make_second_buffers();
    CaseRunner runner(environment_.worker, buffers);
    runner.try_steps([&] {
      if (runner.prepare_plan(InputData::permuted))
        runner.run_plan(Placement::at_end, first_poison_);
    });
    return runner.finalize_outcome().failed();
  }

  // Each run on permuted data precedes a verified run at the same addresses, so that any cached
  // result is incorrect.
  void check_all(CaseRunner& runner) {
    if (runner.prepare_plan(InputData::permuted)) {
      if (has_cheap_runs(golden_)) runner.run_plan(Placement::at_start, first_poison_);
      runner.release_plan();
    }
    check_second_plan(runner);
    runner.run_plan(Placement::unaligned, first_poison_, InputData::permuted);
    run_twice(runner, Placement::unaligned);
    const std::string hash = buffers_.hash_outputs();
    if (hash == first_hash_) return;
    // The rounding may depend on the alignment, so only a run at the same addresses must be equal.
    runner.require_correct_outputs();
    require_equal_run(runner, Placement::unaligned, first_poison_, hash);
  }

  void check_values(CaseRunner& runner) {
    runner.prepare_plan();
    runner.run_plan(Placement::at_end, first_poison_);
    verify_first_run(runner);
  }

  void check_second_run(CaseRunner& runner) {
    runner.prepare_plan();
    runner.run_plan(Placement::at_end, first_poison_);
    run_and_verify(runner, Placement::at_end, first_poison_);
  }

  void check_new_weights(CaseRunner& runner) {
    if (!buffers_.has_constants()) return;
    if (runner.prepare_plan(InputData::permuted)) runner.run_plan(Placement::at_end, first_poison_);
    runner.release_plan();
    check_values(runner);
  }

  void check_new_data(CaseRunner& runner) {
    runner.prepare_plan();
    runner.run_plan(Placement::at_end, first_poison_, InputData::permuted);
    run_and_verify(runner, Placement::at_end, first_poison_);
  }

  void check_repeat(CaseRunner& runner) {
    check_values(runner);
    require_equal_run(runner, Placement::at_end, second_poison_, first_hash_);
  }

  void check_consecutive_runs(CaseRunner& runner) {
    runner.prepare_plan();
    run_twice(runner, Placement::at_end);
    runner.require_correct_outputs();
  }

  void check_moved(CaseRunner& runner) {
    check_values(runner);
    run_and_verify(runner, Placement::at_start, first_poison_);
  }

  void check_unaligned(CaseRunner& runner) {
    runner.prepare_plan();
    run_and_verify(runner, Placement::unaligned, first_poison_);
  }

  // Each call of the second plan follows the same call of the first, and it is released last.
  void check_second_plan(CaseRunner& runner) {
    CaseBuffers second_buffers = make_second_buffers();
    CaseRunner second(environment_.worker, second_buffers);
    bool is_supported = true;
    const auto call_second = [&](const std::function<void()>& call) {
      if (!is_supported) return;
      is_supported &= second.try_steps(call);
      if (second.outcome().failed()) {
        std::string shapes;
        for (const Tensor& input : second_golden_.problem.inputs) {
          if (!input.constant)
            shapes += std::format("{} of {}, ", input.name, to_string(input.shape));
        }
        runner.fail_check("in that plan, with " + shapes + second.outcome().message);
      }
    };
    runner.prepare_plan();
    call_second([&] { is_supported = second.prepare_plan(InputData::permuted).has_value(); });
    runner.run_plan(Placement::at_end, first_poison_, InputData::original, {});
    call_second(
        [&] { second.run_plan(Placement::at_end, first_poison_, InputData::permuted, {}); });
    runner.continue_plan({.run_count = 1});
    call_second([&] { second.continue_plan(complete_run); });
    runner.continue_plan({.sync = true, .fetch = true});
    verify_first_run(runner);
    call_second([&] { second.release_plan(); });
  }

  void check_released_plan(CaseRunner& runner) {
    check_second_plan(runner);
    run_and_verify(runner, Placement::at_end, first_poison_);
  }

  void verify_first_run(CaseRunner& runner) {
    first_hash_ = buffers_.hash_outputs();
    runner.require_correct_outputs();
  }

  static void run_and_verify(CaseRunner& runner, Placement placement, Poison poison) {
    runner.run_plan(placement, poison);
    runner.require_correct_outputs();
  }

  void run_twice(CaseRunner& runner, Placement placement) const {
    const int run_count = runner.declaration().modifies_input ? 1 : 2;
    runner.run_plan(placement, second_poison_, InputData::original, {run_count, true, true});
  }

  void require_equal_run(CaseRunner& runner, Placement placement, Poison poison,
                         const std::string& hash) const {
    runner.run_plan(placement, poison);
    if (buffers_.hash_outputs() == hash) return;
    runner.require_correct_outputs();
    if (!runner.declaration().nondeterministic) {
      runner.fail_check("the output's bits differ from the previous run's");
    }
  }

  CaseBuffers make_second_buffers() const {
    return {environment_.arena, second_golden_, environment_.layout, environment_.scratch, 1};
  }

  const CheckEnvironment& environment_;
  const Golden& golden_;
  Golden second_golden_;
  CaseBuffers buffers_;
  Poison first_poison_ = Poison::nan;
  Poison second_poison_ = Poison::finite;
  std::string first_hash_;
};

}  // namespace

Outcome run_case_checks(const CheckEnvironment& environment, const Golden& golden,
                        ThreadCheck* thread_check) {
  CaseChecks checks(environment, golden);
  Outcome outcome = checks.run_checks();
  if (thread_check == nullptr || outcome.status != Status::pass || golden.violated_rule ||
      !has_cheap_runs(golden)) {
    return outcome;
  }
  Outcome threaded = checks.check_thread_count(*thread_check, *outcome.plan);
  thread_check->failed = threaded.failed();
  return threaded.failed() ? threaded : outcome;
}

}  // namespace kernelgold
