// `check --random`, which searches for a failing case, and `shrink`, which minimizes one.

#include <format>
#include <print>
#include <random>
#include <set>

#include "commands/python.hpp"
#include "commands/session.hpp"
#include "output/output_directory.hpp"
#include "support/machine.hpp"
#include "support/parallel.hpp"

namespace kernelgold {
namespace {

// A generators process takes about one second to start, and three to make this many problems.
constexpr int problems_per_suite = 2000;

// Writes ordinary suites with their locks and goldens, and returns the suite files.
std::vector<std::string> make_random_suites(int count, uint32_t seed, const fs::path& directory) {
  std::vector<std::string> files;
  for (int first = 0; first < count; first += problems_per_suite) {
    files.push_back(directory / std::format("random-{}-{}.toml", seed, files.size()));
  }
  run_jobs(files.size(), get_core_count(), [&](JobQueue& queue) {
    while (const auto index = queue.pop()) {
      const int first = static_cast<int>(*index) * problems_per_suite;
      call_generators("random", {{"suite", files[*index]},
                                 {"seed", seed},
                                 {"first", first},
                                 {"count", std::min(problems_per_suite, count - first)}});
    }
  });
  return files;
}

// Keeps only the goldens that the reproduce commands of failures need.
void remove_passed_goldens(const Selection& selection, std::span<const Result> results) {
  std::set<fs::path> retained_files;
  for (const Result& result : results) {
    if (result.failed() || result.status == Status::known_failure)
      retained_files.insert(result.test_case.file);
  }
  for (const Case& test_case :
       select_cases({.suites = selection.suites, .golden = selection.golden})) {
    if (!retained_files.contains(test_case.file)) fs::remove(test_case.file);
  }
}

}  // namespace

int run_random_check(const Settings& original) {
  Settings settings = original;
  Selection& selection = settings.selection;
  if (!selection.suites.empty() || selection.tier) {
    throw InputError("--random generates its own cases, so it takes no suite and no --tier");
  }
  // Report a misspelt engine before generating thousands of problems.
  resolve_targets(settings.engines, settings.threads, settings.check.worker);
  const uint32_t seed = settings.random_seed.value_or(std::random_device()());
  std::println("Generating {} random problems from --seed {}", settings.random_count, seed);
  selection.golden = settings.check.output_directory / "random";
  selection.suites = make_random_suites(settings.random_count, seed, *selection.golden);

  Session session(settings, select_cases(selection));
  const int status = session.run_checks();
  remove_passed_goldens(selection, session.results);
  shrink_failures(session.results, settings);
  return status;
}

int run_shrink(const Settings& original) {
  // Do not overwrite the results of the run that found the failure.
  Settings settings = original;
  settings.check.output_directory /= "shrunk";
  clear_output_directory(settings.check.output_directory, OutputFiles::results);
  Session session(settings, select_cases(settings.selection));
  const int status = session.run_checks();
  if (status == exit_success) {
    const bool has_known_failure =
        std::ranges::contains(session.results, Status::known_failure, &Result::status);
    std::println("{}", has_known_failure
                           ? "Only known failures; --no-expectations shrinks those too."
                           : "Nothing failed, so there is nothing to shrink.");
  }
  shrink_failures(session.results, original);
  return status;
}

}  // namespace kernelgold
