// `coverage`, which lists the combinations that a selection, or an engine's part of it, lacks.
#include <set>

#include "commands/python.hpp"
#include "commands/session.hpp"

namespace kernelgold {

fs::path write_coverage(const Settings& settings, std::span<const Result> results, bool quiet) {
  std::map<std::string, std::set<std::string>> accepted;
  for (const Result& result : results) {
    std::set<std::string>& names = accepted[result.target.format_label()];
    if (result.verified) names.insert(result.test_case.full_name());
  }
  fs::path file = settings.check.output_directory / "coverage.json";
  call_generators("coverage", {{"suites", serialize_selection(settings.selection)},
                               {"engines", accepted},
                               {"output", file.string()},
                               {"quiet", quiet}});
  return file;
}

int run_coverage(const Settings& settings) {
  std::vector<Result> results;
  if (!settings.engines.empty()) {
    const TargetSet resolved = resolve_targets(settings.engines, settings.threads,
                                               settings.check.worker, settings.expectations);
    if (run_generate(settings) != exit_success) return exit_invalid_input;
    collect_results(select_cases(settings.selection), resolved.targets, settings,
                    /*max_printed_count=*/0, results);
  }
  write_coverage(settings, results, /*quiet=*/false);
  return exit_success;
}

}  // namespace kernelgold
