// The state that the checking commands share: cases, targets, results and their files.
#pragma once

#include "commands/commands.hpp"
#include "output/terminal.hpp"

namespace kernelgold {

class Session {
 public:
  // Resolves the engines, and prints those that are skipped.
  Session(const Settings& settings, std::vector<Case> selected_cases);

  // Checks all cases and calls `after_checks`. Writes the result files even if that is interrupted,
  // then prints the summary and returns the exit status.
  int run_checks(const std::function<void()>& after_checks = {});

  const std::vector<Case> cases;
  Context context;
  std::vector<Target> targets;
  std::vector<Result> results;

 private:
  void write_files();

  const Settings& settings_;
};

// Returns an error if no valid problem was verified at all, or by one of `required_engines`, which
// are values of --engine. Invalid problems count only if the run has no others.
std::vector<std::string> find_verification_errors(std::span<const Result> results,
                                                  std::span<const std::string> required_engines);

// Appends each result to `results` as it completes, so that an interrupted run keeps them. Prints
// the first `max_printed_count` failures.
void collect_results(std::span<const Case> cases, std::span<const Target> targets,
                     const Settings& settings, int max_printed_count, std::vector<Result>& results);

// Returns callbacks that join each TimingResult into its entry of `results`, and print failures.
TimingCallbacks make_timing_callbacks(const Settings& settings, std::vector<Result>& results,
                                      ProgressDisplay& progress);

}  // namespace kernelgold
