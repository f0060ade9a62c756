#include <format>
#include <print>
#include <set>

#include "commands/options.hpp"
#include "commands/python.hpp"
#include "commands/session.hpp"
#include "output/output_directory.hpp"
#include "output/writers.hpp"
#include "timing/comparison.hpp"

namespace kernelgold {
namespace {

constexpr int max_printed_comparison_failures = 5;
constexpr int accuracy_recheck_count = 5;

// Returns the base's target for each thread count, and then the candidate's.
std::vector<Target> resolve_sides(const Settings& settings, Context& context) {
  std::vector<Target> targets;
  ExpectationSettings expectations = settings.expectations;
  expectations.allow_unused = true;  // A file may be for the other side.
  for (const std::string& side : {settings.base_engine, settings.new_engine}) {
    const TargetSet resolved =
        resolve_targets({&side, 1}, settings.threads, settings.check.worker, expectations);
    if (resolved.targets.size() != settings.threads.size()) {
      throw InputError(std::format("--base and --new take one engine, and '{}' selects {}", side,
                                   resolved.targets.size() / settings.threads.size()));
    }
    targets.append_range(resolved.targets);
    context.engines.append_range(resolved.engines);
  }
  require_expectations_apply(settings.expectations, context.engines);
  for (size_t index = 0; Target& target : targets) target.index = index++;
  return targets;
}

// Returns each base result immediately before its candidate.
std::vector<Result> check_sides(std::span<const Case> cases, std::span<const Target> targets,
                                const Settings& settings) {
  std::vector<Result> results;
  collect_results(cases, targets, settings, /*max_printed_count=*/0, results);
  std::ranges::sort(results, {}, [&](const Result& result) {
    const size_t index = result.target.index;
    return std::tuple(result.test_case.index, result.layout, index % settings.threads.size(),
                      index);
  });
  return results;
}

// Returns the indices of the base results whose candidates lost accuracy. Scores vary with an
// engine's summation order or tuning, so its best score in several processes must still be worse
// than the base's worst.
std::set<size_t> find_accuracy_losses(std::span<const Result> results, const Settings& settings) {
  std::map<size_t, Comparison> losses;
  for (size_t index = 0; index < results.size(); index += 2) {
    const Comparison comparison{results[index], results[index + 1]};
    if (comparison.is_same_engine()) losses.emplace(index, comparison);
  }
  const auto is_refuted = [](const auto& entry) {
    return entry.second.get_accuracy_change() != AccuracyChange::worse;
  };
  std::erase_if(losses, is_refuted);
  for (int recheck = 0; recheck < accuracy_recheck_count; ++recheck) {
    // Each side has its own workers, even if both are the same plugin.
    for (Result Comparison::* side : {&Comparison::base, &Comparison::candidate}) {
      Checker checker(settings.check, make_reproduce_formatter(settings));
      for (auto& [index, comparison] : losses) {
        Result& result = comparison.*side;
        const auto rerun = checker.check_case(result, read_golden(result.test_case)).accuracy;
        if (!rerun) continue;
        const auto select = [&](double first, double second) {
          return side == &Comparison::base ? std::max(first, second) : std::min(first, second);
        };
        result.accuracy->rms = select(result.accuracy->rms, rerun->rms);
        result.accuracy->max = select(result.accuracy->max, rerun->max);
      }
    }
    std::erase_if(losses, is_refuted);
  }
  std::set<size_t> indices;
  for (const auto& [index, comparison] : losses) indices.insert(index);
  return indices;
}

std::vector<Comparison> time_sides(std::vector<Result> results, const Settings& settings,
                                   Context& context) {
  ProgressDisplay progress;
  const ComparisonTimes times = compare_times(results, settings.timing, settings.check.worker,
                                              make_timing_callbacks(settings, results, progress));
  context.probes = times.probes;
  std::vector<Comparison> comparisons;
  for (size_t index = 0; index < results.size(); index += 2) {
    comparisons.push_back({results[index], results[index + 1], times.ratios[index / 2]});
  }
  return comparisons;
}

}  // namespace

int run_compare(const Settings& settings) {
  const std::vector<Case> cases = select_cases(settings.selection);
  Context context = capture_context(settings.machine);
  context.command = settings.command_line;
  const std::vector<Target> targets = resolve_sides(settings, context);
  require_complete_locks(cases);
  require_goldens(cases, settings.selection);
  const fs::path json_file = settings.check.output_directory / "compare.json";
  const fs::path markdown_file = settings.check.output_directory / "compare.md";
  claim_output_directory(settings.check.output_directory, OutputFiles::comparison);
  // These files remain if the run is interrupted.
  context.interrupted = true;
  write_file(json_file, format_comparison_json(context, {}));
  write_file(markdown_file, "## kernelgold: the comparison did not finish\n");
  context.interrupted = false;

  const std::vector<Result> results = check_sides(cases, targets, settings);
  int printed_count = 0;
  for (size_t index = 0; index < results.size(); index += 2) {
    if (!Comparison{results[index], results[index + 1]}.is_new_failure()) continue;
    if (printed_count++ < max_printed_comparison_failures) print_failure(results[index + 1]);
  }
  const std::set<size_t> accuracy_losses = find_accuracy_losses(results, settings);
  std::vector<Comparison> comparisons = time_sides(results, settings, context);
  for (const size_t index : accuracy_losses) comparisons[index / 2].lost_accuracy = true;

  const bool has_regression = std::ranges::any_of(comparisons, &Comparison::is_regression);
  const auto has_ratio = [](const Comparison& comparison) { return comparison.ratio.has_value(); };
  if (!has_regression && std::ranges::none_of(comparisons, has_ratio)) {
    context.errors = {"nothing was compared: no case that can be timed passed on both sides"};
  }
  write_file(json_file, format_comparison_json(context, comparisons));
  print_comparison(comparisons, settings.timing.threshold_percent);
  if (!context.errors.empty()) throw InputError(context.errors.front());
  write_file(markdown_file,
             format_comparison_markdown(comparisons, settings.timing.threshold_percent));
  std::println("Results: {} and {}", json_file.string(), markdown_file.string());
  return has_regression ? exit_kernel_failed : exit_success;
}

}  // namespace kernelgold
