#include "commands/session.hpp"

#include <format>
#include <print>
#include <set>

#include "checks/apply_expectations.hpp"
#include "checks/monitor_hangs.hpp"
#include "commands/options.hpp"
#include "commands/python.hpp"
#include "output/output_directory.hpp"
#include "output/writers.hpp"
#include "support/hash.hpp"
#include "support/text.hpp"

namespace kernelgold {
namespace {

// One fault often fails hundreds of cases, and the result files list them all.
constexpr int max_printed_failures = 20;

// Excludes paths and the core count, which may differ between the machines of one run group.
std::string compute_job_digest(const Settings& settings, std::span<const EngineSpec> engines) {
  Selection unsharded = settings.selection;
  unsharded.shard.reset();
  Hash hash;
  for (const Case& test_case : select_cases(unsharded)) hash.add(test_case.full_name());
  for (const EngineSpec& engine : engines) hash.add(engine.format_label());
  for (const Layout layout : settings.check.layouts) hash.add(name(layout));
  return hash.add(settings.timing.cold ? "cold" : "warm").hex();
}

std::vector<std::string> list_selected_labels(std::span<const Target> targets,
                                              const std::string& engine) {
  std::set<std::string> labels;
  for (const Target& target : targets) {
    if (target.is_selected_by(engine)) labels.insert(target.format_label());
  }
  return {labels.begin(), labels.end()};
}

}  // namespace

std::vector<std::string> find_verification_errors(std::span<const Result> results,
                                                  std::span<const std::string> required_engines) {
  if (results.empty()) return {"nothing was verified: there are fewer cases than shards"};
  const bool has_valid_problem = !std::ranges::all_of(results, &Result::is_invalid_problem);
  const auto is_verified = [&](const Result& result) {
    return result.verified && !(has_valid_problem && result.is_invalid_problem);
  };
  if (std::ranges::none_of(results, is_verified)) {
    return {"nothing was verified: every valid case is unsupported"};
  }
  std::vector<std::string> errors;
  for (const std::string& engine : required_engines) {
    const auto is_verified_on_engine = [&](const Result& result) {
      return is_verified(result) && result.target.is_selected_by(engine);
    };
    if (std::ranges::any_of(results, is_verified_on_engine)) continue;
    errors.push_back(
        std::format("nothing was verified on {}: every valid case is unsupported", engine));
  }
  return errors;
}

Session::Session(const Settings& settings, std::vector<Case> selected_cases)
    : cases(std::move(selected_cases)),
      context(capture_context(settings.machine)),
      settings_(settings) {
  TargetSet resolved = resolve_targets(settings.engines, settings.threads, settings.check.worker,
                                       settings.expectations);
  targets = std::move(resolved.targets);
  context.command = settings.command_line;
  context.shard = settings.selection.shard;
  context.engines = std::move(resolved.engines);
  if (context.shard) {
    require_distinct_labels(targets);  // Shards are merged in the history.
    context.job_digest = compute_job_digest(settings, context.engines);
    for (const std::string& engine : settings.engines) {
      context.required_labels.push_back(list_selected_labels(targets, engine));
    }
  }
  for (const EngineSpec& engine : context.engines) {
    if (engine.unavailable_reason)
      std::println("Skipping {}: {}", engine.text, *engine.unavailable_reason);
  }
  require_complete_locks(cases);
  require_goldens(cases, settings.selection);
}

void collect_results(std::span<const Case> cases, std::span<const Target> targets,
                     const Settings& settings, int max_printed_count,
                     std::vector<Result>& results) {
  ProgressDisplay progress;
  const size_t total = cases.size() * targets.size() * settings.check.layouts.size();
  int failure_count = 0;
  const auto on_result = [&](CheckResult result) {
    if (result.failed() && ++failure_count <= max_printed_count) {
      progress.clear_line();
      print_failure(result);
    }
    results.emplace_back(std::move(result));
    progress.show_progress("Checking", results.size(), total);
  };
  check_cases(cases, targets, settings.check, make_reproduce_formatter(settings), on_result);
  settings.check.worker.hang_monitor->reset();  // The cases that passed can still be timed.
  progress.clear_line();
  if (max_printed_count > 0 && failure_count > max_printed_count) {
    std::println("... and {} more failures", failure_count - max_printed_count);
  }
}

int Session::run_checks(const std::function<void()>& after_checks) {
  claim_output_directory(settings_.check.output_directory, OutputFiles::results);
  // These files remain if the run is killed. Writing them also detects a read-only directory early.
  context.interrupted = true;
  write_files();
  const Stopwatch stopwatch;
  try {
    collect_results(cases, targets, settings_, max_printed_failures, results);
    std::ranges::sort(results, {}, [](const Result& result) {
      return std::tuple(result.test_case.index, result.layout, result.target.index);
    });
    for (const CheckResult& removed : find_removed_cases(cases, targets)) {
      print_failure(results.emplace_back(removed));
    }
    if (after_checks) after_checks();
  } catch (...) {
    write_files();
    throw;
  }
  context.interrupted = false;
  // An engine may support none of one shard's cases, so the gate decides for the run group.
  const std::vector<std::string> errors = find_verification_errors(
      results, context.shard ? std::vector<std::string>() : settings_.engines);
  if (!context.shard) context.errors = errors;
  write_files();
  print_summary(results, targets);
  std::println("{} in {}. Results: {}", format_count(cases.size(), "case"),
               format_time(stopwatch.nanoseconds()),
               (settings_.check.output_directory / "results.json").string());
  if (!errors.empty()) {
    std::fflush(stdout);
    std::println(stderr, "kernelgold: {}", join(errors, "; "));
  }
  if (std::ranges::any_of(results, &Result::failed)) return exit_kernel_failed;
  return errors.empty() ? exit_success : exit_invalid_input;
}

void Session::write_files() {
  const fs::path& directory = settings_.check.output_directory;
  write_file(directory / "results.json", format_results_json(context, results));
  write_file(directory / "junit.xml", format_junit_xml(context, results));
  if (const auto& file = settings_.google_benchmark_file) {
    write_file(*file, format_google_benchmark_json(context, results));
  }
}

TimingCallbacks make_timing_callbacks(const Settings& settings, std::vector<Result>& results,
                                      ProgressDisplay& progress) {
  const auto join_timing = [&, format_command = make_reproduce_formatter(settings, "bench")](
                               size_t index, const TimingResult& timed) {
    Result& result = results[index];
    result.timing = timed.timing;
    result.reproduce_command = format_command(result);
    if (timed.outcome.plan) result.plan = timed.outcome.plan;
    if (!timed.outcome.failed()) return;
    result.status = timed.outcome.status;
    result.message = timed.outcome.message;
    result.failure = timed.outcome.failure;
    if (timed.outcome.accuracy) result.accuracy = timed.outcome.accuracy;
    monitor_hangs(result, settings.check.worker);
    progress.clear_line();
    print_failure(result);
  };
  return {std::bind_front(&ProgressDisplay::show_progress, &progress), join_timing};
}

int run_check(const Settings& settings) {
  if (settings.random_count > 0) return run_random_check(settings);
  return Session(settings, select_cases(settings.selection)).run_checks();
}

}  // namespace kernelgold
