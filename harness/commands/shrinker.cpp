// Minimizes failing cases. The generators propose smaller cases, and the harness checks each.
#include <print>
#include <set>

#include "commands/options.hpp"
#include "commands/python.hpp"
#include "output/terminal.hpp"

namespace kernelgold {
namespace {

// One fault often fails hundreds of cases, which all shrink to the same few.
constexpr size_t max_shrunk_count = 20;
// A failure typically takes one or two seconds, but each candidate that hangs takes a full timeout.
constexpr double shrink_budget_seconds = 300;

std::string get_failed_check(const Outcome& outcome) {
  return outcome.failure ? outcome.failure->check : "";
}

// Returns each failing case once per target, cheapest first, round-robin over kinds of failure.
std::vector<const Result*> order_failures(std::span<const Result> results) {
  std::vector<const Result*> failures;
  std::set<std::pair<size_t, size_t>> seen;
  for (const Result& result : results) {
    if (!result.failed() || get_failed_check(result) == "expectation") continue;
    if (result.message.contains(HangMonitor::skip_message)) continue;
    if (seen.emplace(result.test_case.index, result.target.index).second)
      failures.push_back(&result);
  }
  std::ranges::stable_sort(failures, {},
                           [](const Result* result) { return result->test_case.cost; });
  std::map<std::tuple<size_t, std::string, DType, std::string>, int> counts;
  std::map<const Result*, int> ranks;
  for (const Result* result : failures) {
    const Case& test_case = result->test_case;
    ranks[result] =
        counts[{result->target.index, test_case.op, test_case.dtype, get_failed_check(*result)}]++;
  }
  std::ranges::stable_sort(failures, {}, [&](const Result* result) { return ranks[result]; });
  return failures;
}

class Shrinker {
 public:
  explicit Shrinker(Settings settings)
      : settings_(std::move(settings)),
        checker_(settings_.check, make_reproduce_formatter(settings_)) {
    settings_.selection = {.golden = settings_.check.output_directory / "shrunk"};
  }

  bool is_out_of_time() const { return stopwatch_.seconds() > shrink_budget_seconds; }

  void shrink_failure(const Result& failure) {
    settings_.check.worker.hang_monitor->reset();  // Each candidate may hang.
    const Json suite_file = find_minimal_suite(failure);
    const std::string name = failure.test_case.full_name();
    if (suite_file.is_null()) {
      return std::println("\n{} fails only on its own tensors, so it was not shrunk.", name);
    }
    const std::string file = suite_file;
    if (!printed_.emplace(file, failure.target.index).second) {
      return std::println("{} shrinks to {} too.", name, fs::path(file).stem().string());
    }
    const Case minimal = select_cases({.suites = {file}, .golden = settings_.selection.golden})[0];
    const Golden golden = read_golden(minimal);
    int64_t element_count = 0;
    for (const Tensor& input : golden.problem.inputs) element_count += input.elements();
    std::println("\n{} shrinks to {} input elements{}:\n\n{}", name, element_count,
                 is_out_of_time() ? ", within the time limit" : "", read_file(file));
    const CheckResult rerun =
        checker_.check_case({minimal, failure.target, failure.layout}, golden);
    if (rerun.failed()) return print_failure(rerun);
    std::println("It passed on a rerun, so the failure is intermittent:\n  {}",
                 rerun.reproduce_command);
  }

 private:
  // Returns the suite file of the minimal case, or null.
  Json find_minimal_suite(const Result& failure) {
    const auto check_candidate = [&](const Json& query) -> Json {
      if (is_out_of_time()) return "stop";
      Case candidate = failure.test_case;
      candidate.name = query.at("name");
      candidate.hash = query.at("hash");
      candidate.file = query.at("file").get<std::string>();
      const CheckResult result =
          checker_.check_case({candidate, failure.target, failure.layout}, read_golden(candidate));
      // A different status or check probably indicates a different fault.
      const bool is_same =
          result.status == failure.status && get_failed_check(result) == get_failed_check(failure);
      return is_same ? "fails" : "passes";
    };
    const Json arguments{{"suite", failure.test_case.suite->file.string()},
                         {"case_name", failure.test_case.name},
                         {"directory", settings_.selection.golden->string()}};
    return call_generators("shrink", arguments, check_candidate);
  }

  Settings settings_;
  Checker checker_;
  Stopwatch stopwatch_;
  std::set<std::pair<std::string, size_t>> printed_;
};

}  // namespace

void shrink_failures(std::span<const Result> results, const Settings& settings) {
  const std::vector<const Result*> failures = order_failures(results);
  Shrinker shrinker(settings);
  size_t done = 0;
  while (done < std::min(failures.size(), max_shrunk_count) && !shrinker.is_out_of_time()) {
    shrinker.shrink_failure(*failures[done++]);
  }
  if (done == failures.size()) return;
  std::println(
      "\n{} more were not shrunk. To shrink one, replace `check` with `shrink` in its reproduce "
      "command.",
      failures.size() - done);
}

}  // namespace kernelgold
