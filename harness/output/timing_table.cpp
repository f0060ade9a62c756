// The tables of times that `bench` and `run` print.
#include <format>
#include <map>
#include <print>

#include "output/terminal.hpp"
#include "support/statistics.hpp"

namespace kernelgold {
namespace {

// The results of one case and layout. An entry of `by_target` is null if it has no time.
struct CaseTimes {
  const Result* first;
  std::vector<const Result*> by_target;
};

std::vector<CaseTimes> group_by_case(std::span<const Result> results,
                                     std::span<const Target> targets) {
  std::vector<CaseTimes> lines;
  for (const Result& result : results) {
    if (!result.timing) continue;
    if (lines.empty() || lines.back().first->test_case.index != result.test_case.index ||
        lines.back().first->layout != result.layout) {
      lines.push_back({&result, std::vector<const Result*>(targets.size())});
    }
    lines.back().by_target[result.target.index] = &result;
  }
  return lines;
}

std::string format_timing(const Timing& timing) {
  return std::format("{} +-{:2.0f}%", format_time(timing.median),
                     50 * (timing.high - timing.low) / timing.median);
}

void print_rates(std::span<const CaseTimes> lines) {
  std::vector<Row> rows{{"case", "layout", "plan", "time", "GFLOP/s", "GB/s", "of limit"}};
  bool above_limit = false;
  for (const CaseTimes& line : lines) {
    const Result& result = *line.first;
    const Timing& timing = *result.timing;
    const double fraction = timing.roofline_fraction.value_or(0);
    above_limit = above_limit || fraction > 1;
    rows.push_back(
        {result.test_case.full_name(), std::string(name(result.layout)), result.plan->algorithm,
         format_timing(timing), std::format("{:.1f}", result.operations / timing.median),
         std::format("{:.1f}", result.bytes / timing.median),
         fraction > 0 ? std::format("{}{:.0f}%", fraction > 1 ? "*" : "", 100 * fraction) : "-"});
  }
  print_table(rows, 3);
  if (above_limit) {
    std::println(
        "* Above the machine's limit: it does less arithmetic than a direct algorithm, or its "
        "data stay in cache (see --cold).");
  }
}

// Appends the geometric means over `lines` of each target's time, and of its speed relative to the
// first target on the cases that both ran.
Row append_mean_times(Row row, std::span<const CaseTimes> lines) {
  for (size_t target = 0; target < lines.front().by_target.size(); ++target) {
    std::vector<double> times;
    std::vector<double> speeds;
    for (const CaseTimes& line : lines) {
      const Result* result = line.by_target[target];
      if (result == nullptr) continue;
      times.push_back(result->timing->median);
      if (line.by_target[0]) speeds.push_back(line.by_target[0]->timing->median / times.back());
    }
    row.push_back(times.empty()       ? "-"
                  : lines.size() == 1 ? format_timing(*lines.front().by_target[target]->timing)
                                      : format_time(compute_geometric_mean(times)));
    if (target > 0)
      row.push_back(speeds.empty() ? "-" : std::format("{:.2f}x", compute_geometric_mean(speeds)));
  }
  return row;
}

Row make_header(const char* title, std::span<const Target> targets) {
  Row row{title, "layout"};
  for (const Target& target : targets) {
    row.push_back(format_target(target, targets));
    if (&target != targets.data()) row.emplace_back("speed");
  }
  return row;
}

}  // namespace

void print_times(std::span<const Result> results, std::span<const Target> targets, bool per_case) {
  const std::vector<CaseTimes> lines = group_by_case(results, targets);
  if (lines.empty()) return;
  std::vector<Row> rows;
  if (per_case && targets.size() == 1) {
    print_rates(lines);
  } else if (per_case) {
    rows.push_back(make_header("case", targets));
    for (const CaseTimes& line : lines) {
      const Result& result = *line.first;
      rows.push_back(append_mean_times(
          {result.test_case.full_name(), std::string(name(result.layout))}, {&line, 1}));
    }
    rows.emplace_back();
  }
  std::map<Row, std::vector<CaseTimes>> suites;
  for (const CaseTimes& line : lines) {
    suites[{line.first->test_case.suite->name, std::string(name(line.first->layout))}].push_back(
        line);
  }
  rows.push_back(make_header("geometric mean", targets));
  for (const auto& [title, members] : suites) rows.push_back(append_mean_times(title, members));
  print_table(rows, 2);
  if (targets.size() > 1) {
    std::println("Speed is relative to {}, on the cases that both ran; above 1 is faster.",
                 format_target(targets.front(), targets));
  }
  std::println("");
}

}  // namespace kernelgold
