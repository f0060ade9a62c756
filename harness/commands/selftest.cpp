// `selftest`: runs each injected fault through the ordinary checks until a case catches it.
#include <format>
#include <mutex>
#include <print>

#include "commands/allclose.hpp"
#include "commands/options.hpp"
#include "output/terminal.hpp"
#include "support/machine.hpp"
#include "support/parallel.hpp"
#include "support/text.hpp"
#include "timing/timed_case.hpp"

namespace kernelgold {
namespace {

constexpr std::string_view trigger_suite = "edge-cases";
// Long enough for hundreds of runs of a small case.
constexpr double timing_seconds = 0.02;
// The allclose baseline fills its inputs element by element, which is too slow for larger cases.
constexpr double max_baseline_bytes = 1 << 24;

// The trigger suite comes first, because it gives the clearest diagnoses, and then the cheapest.
std::vector<LoadedCase> load_cases(std::vector<Case> cases) {
  std::ranges::stable_sort(cases, {}, [](const Case& test_case) {
    return std::pair(test_case.suite->name != trigger_suite, test_case.cost);
  });
  std::vector<LoadedCase> loaded;
  for (const Case& test_case : cases) loaded.push_back({test_case, read_golden(test_case)});
  return loaded;
}

struct FaultResult {
  std::optional<CheckResult> caught;
  std::optional<CheckResult> false_alarm;  // The kernel without the fault fails that case too.

  std::string format_diagnosis() const {
    if (!caught || !caught->failure) return "";
    const Failure& failure = *caught->failure;
    // A mismatch count explains nothing, but the message of another check does.
    const bool is_count = failure.verification.mismatch_count > 0 &&
                          caught->message == failure.verification.error_message;
    Row parts{is_count ? "" : caught->message, failure.diagnosis.pattern,
              failure.diagnosis.hypothesis};
    std::erase(parts, "");
    return join(parts, "; ");
  }
};

// The same calls as in one process of `bench`.
Outcome time_once(const Configuration& configuration, const Golden& golden,
                  const WorkerSettings& settings) {
  Arena arena;
  std::vector<std::byte> scratch;
  Worker worker(configuration.engine().make_open_request(1), settings, arena);
  CaseBuffers buffers(arena, golden, configuration.layout, scratch);
  TimedCase timed_case(worker, buffers, /*audits=*/true, /*offloads=*/false);
  timed_case.time_repetition(timing_seconds, /*cold=*/false, /*is_last=*/true);
  return timed_case.outcome();
}

FaultResult test_fault(const faults::FaultInfo& fault, std::span<const LoadedCase> cases,
                       const Target& control, const Settings& settings) {
  EngineSpec engine = *control.chain[0];
  engine.variant = fault.name;
  engine.text += ":" + engine.variant;
  const Target faulty{engine.text, {std::make_shared<EngineSpec>(engine)}};
  Checker checker(settings.check, make_reproduce_formatter(settings));
  double min_cost = 1;
  for (const LoadedCase& loaded : cases) {
    const auto& [test_case, golden] = loaded;
    if (test_case.op != fault.op) continue;
    // Timing is slow, and a false time shows on any case that is large enough.
    if (fault.trigger == faults::Trigger::timing) {
      if (test_case.cost < min_cost) continue;
      min_cost = 4 * test_case.cost;
    }
    for (const Layout layout : settings.check.layouts) {
      const auto find_failure = [&](const Target& target) {
        CheckResult result = fault.trigger == faults::Trigger::sequence
                                 ? checker.check_group({&loaded, 1}, target, layout).front()
                                 : checker.check_case({test_case, target, layout}, golden);
        if (fault.trigger == faults::Trigger::timing && !result.failed()) {
          static_cast<Outcome&>(result) = time_once(result, golden, settings.check.worker);
        }
        return result.failed() ? std::optional(result) : std::nullopt;
      };
      if (const auto caught = find_failure(faulty)) return {caught, find_failure(control)};
    }
  }
  return {};
}

std::vector<faults::Fault> select_faults(const std::vector<std::string>& globs, bool with_huge) {
  std::vector<faults::Fault> selected;
  std::vector<std::string> names;
  for (const faults::Fault& fault : faults::list_all_faults()) {
    const std::string& name = names.emplace_back(fault.info.name);
    const bool requested = std::ranges::any_of(
        globs, [&](const std::string& glob) { return matches_glob(glob, name); });
    if (!globs.empty() && !requested) continue;
    if (fault.info.trigger == faults::Trigger::huge_case && !with_huge && !requested) {
      std::println("Skipping {}: it needs `selftest edge-huge --fault {}`", name, name);
    } else {
      selected.push_back(fault);
    }
  }
  if (selected.empty()) throw make_unknown_name_error("fault", globs.front(), names);
  return selected;
}

int print_fault_results(std::span<const faults::Fault> selected,
                        std::span<const FaultResult> results,
                        const std::vector<bool>& caught_by_baseline) {
  std::vector<Row> case_rows{{"fault", "kind", "allclose", "caught by"}};
  std::vector<Row> diagnosis_rows{{"fault", "named", "diagnosis"}};
  size_t caught_count = 0;
  size_t named_count = 0;
  size_t undiagnosed_count = 0;
  for (size_t index = 0; index < selected.size(); ++index) {
    const faults::FaultInfo& fault = selected[index].info;
    const auto& [caught, false_alarm] = results[index];
    const std::string diagnosis = results[index].format_diagnosis();
    const bool is_named = !fault.diagnosis.empty() && diagnosis.contains(fault.diagnosis);
    case_rows.push_back(
        {std::string(fault.name), std::string(fault.kind),
         caught_by_baseline[index] ? "caught" : "missed",
         caught ? concat(caught->test_case.full_name(), ", ", name(caught->layout)) : "NOTHING"});
    diagnosis_rows.push_back({std::string(fault.name), is_named ? "yes" : "no", diagnosis});
    caught_count += size_t{caught && !false_alarm};
    named_count += size_t{is_named};
    undiagnosed_count += size_t{caught && diagnosis.empty()};
    if (!false_alarm) continue;
    std::println("The case that caught {} fails the correct kernel too:", fault.name);
    print_failure(*false_alarm);
  }
  print_table(case_rows, 4);
  std::println("");
  print_table(diagnosis_rows, 3);
  std::println(
      "\nCaught {0} of {1} faults; uniform data with allclose catches {2}.\n"
      "The diagnosis names {3} of {1}, and is empty for {4}.",
      caught_count, selected.size(), std::ranges::count(caught_by_baseline, true), named_count,
      undiagnosed_count);
  return caught_count == selected.size() ? exit_success : exit_kernel_failed;
}

}  // namespace

int run_selftest(const Settings& settings) {
  const std::vector<faults::Fault> selected = select_faults(
      settings.fault_globs, std::ranges::contains(settings.selection.suites, "edge-huge"));
  if (run_generate(settings) != exit_success) return exit_invalid_input;
  const std::vector<LoadedCase> cases = load_cases(select_cases(settings.selection));

  // The baseline gets the shapes of the trigger suite, which few real tests have.
  const bool has_triggers = !cases.empty() && cases[0].test_case.suite->name == trigger_suite;
  std::vector<Problem> problems;
  for (const auto& [test_case, golden] : cases) {
    if (golden.violated_rule || golden.description.bytes > max_baseline_bytes) continue;
    if (test_case.suite->name == trigger_suite || !has_triggers) problems.push_back(golden.problem);
  }
  const std::vector<bool> caught_by_baseline = run_allclose_baseline(selected, problems);

  const std::string plugin = get_installation().library_directory() / "faulty.so";
  const Target control =
      resolve_targets(std::array{plugin}, std::array{1}, settings.check.worker).targets.at(0);
  std::vector<FaultResult> results(selected.size());
  ProgressDisplay progress;
  std::mutex progress_mutex;
  size_t done = 0;
  run_jobs(selected.size(), get_core_count(), [&](JobQueue& queue) {
    while (const auto index = queue.pop()) {
      results[*index] = test_fault(selected[*index].info, cases, control, settings);
      const std::scoped_lock lock(progress_mutex);
      progress.show_progress("Testing faults", ++done, selected.size());
    }
  });
  progress.clear_line();
  return print_fault_results(selected, results, caught_by_baseline);
}

}  // namespace kernelgold
