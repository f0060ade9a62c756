// `bench`, and `run`, which generates goldens before it and records and reports after it.
#include "timing/bench.hpp"
#include "commands/python.hpp"
#include "commands/session.hpp"

namespace kernelgold {
namespace {

int check_and_time(Session& session, const Settings& settings, size_t max_listed_cases) {
  return session.run_checks([&] {
    ProgressDisplay progress;
    session.context.probes = time_cases(session.results, settings.timing, settings.check.worker,
                                        make_timing_callbacks(settings, session.results, progress));
    progress.clear_line();
    print_times(session.results, session.targets, session.cases.size() <= max_listed_cases);
  });
}

}  // namespace

// A longer table would hide the summary, and the result files have every case.
int run_bench(const Settings& settings) {
  Session session(settings, select_cases(settings.selection));
  return check_and_time(session, settings, 200);
}

int run_pipeline(const Settings& settings) {
  // Report a misspelt engine, or two that `record` would reject, before generating goldens.
  if (!settings.engines.empty()) {
    require_distinct_labels(
        resolve_targets(settings.engines, settings.threads, settings.check.worker).targets);
  }
  // A mismatch with the lock is an input error here, not a kernel failure.
  if (run_generate(settings) != exit_success) return exit_invalid_input;
  Session session(settings, select_cases(settings.selection));
  const int kernel_status = check_and_time(session, settings, 0);
  const fs::path& directory = settings.check.output_directory;
  std::vector<std::string> record = settings.python_arguments.at("record");
  record.insert(record.end(), {"--history", settings.history, directory / "results.json"});
  if (run_python(reports_module, record) != 0) return exit_invalid_input;
  // --run is needed because another job may have recorded a later run in the meantime.
  std::vector<std::string> report = settings.python_arguments.at("report");
  report.insert(report.end(), {"--history", settings.history, "--out", directory / "report",
                               "--run", directory / "results.json"});
  // The gate and the coverage need all shards of the run group.
  if (!settings.selection.shard) {
    report.insert(report.end(), {"--gate", "--coverage",
                                 write_coverage(settings, session.results, /*quiet=*/true)});
  }
  return std::max(kernel_status, run_python(reports_module, report));
}

}  // namespace kernelgold
