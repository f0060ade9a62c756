// Text output for a terminal or a CI log.
#pragma once

#include "results/result.hpp"
#include "support/stopwatch.hpp"

namespace kernelgold {

// Redraws one line on a terminal, or prints a line every 30 seconds to a log.
class ProgressDisplay {
 public:
  ProgressDisplay() = default;
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  ~ProgressDisplay() { clear_line(); }

  void show_progress(std::string_view activity, size_t done, size_t total);
  // Call before printing anything else.
  void clear_line();

 private:
  bool is_drawn_ = false;
  Stopwatch since_shown_;
};

using Row = std::vector<std::string>;

// The first `text_columns` columns are left-aligned, and the others right-aligned.
void print_table(std::span<const Row> rows, size_t text_columns);

// "812 ns", "1.25 ms"
std::string format_time(double nanoseconds);

// Appends the thread count if `all_targets` has several for this engine.
std::string format_target(const Target& target, std::span<const Target> all_targets);

// Returns indented lines with the cause, the details and the reproduce command.
std::string format_failure(const CheckResult& result);
void print_failure(const CheckResult& result);
// Prints each target's status counts and its most common reasons for `unsupported`.
void print_summary(std::span<const Result> results, std::span<const Target> targets);

// Prints one target's rates, or several targets' times relative to the first, and then the means
// per suite. Results of one case and layout must be adjacent.
void print_times(std::span<const Result> results, std::span<const Target> targets, bool per_case);

}  // namespace kernelgold
