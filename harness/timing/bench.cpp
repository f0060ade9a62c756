#include "timing/bench.hpp"

#include <format>

#include "support/statistics.hpp"
#include "support/stopwatch.hpp"

namespace kernelgold {
namespace {

constexpr double default_bench_seconds = 40;
// The median of three ignores one outlier, and that of six has a 95% interval.
constexpr size_t min_process_count = 3;
constexpr size_t target_process_count = 6;
constexpr size_t max_process_count = 25;
constexpr double target_half_width = 0.02;

bool needs_more_samples(const TimingSeries& series) {
  if (!series.is_valid()) return false;
  if (series.samples.size() < target_process_count) return true;
  const Interval interval = compute_median_interval(series.list_run_times());
  return (interval.high - interval.low) / (interval.high + interval.low) > target_half_width;
}

std::vector<SeriesGroup> group_pending_series(std::span<TimingSeries> all_series) {
  std::vector<SeriesGroup> groups;
  for (TimingSeries& series : all_series) {
    if (!needs_more_samples(series)) continue;
    if (groups.empty() || groups.back()[0]->check.test_case.index != series.check.test_case.index) {
      groups.emplace_back();
    }
    groups.back().push_back(&series);
  }
  return groups;
}

}  // namespace

std::vector<Probe> time_cases(std::span<const Result> results, const TimingSettings& settings,
                              const WorkerSettings& worker, const TimingCallbacks& callbacks) {
  std::vector<TimingSeries> all_series;
  for (size_t index = 0; index < results.size(); ++index) {
    if (can_be_timed(results[index])) all_series.push_back({index, results[index]});
  }
  if (all_series.empty()) return {};
  const double budget = settings.budget_seconds.value_or(default_bench_seconds);
  // More processes help more than longer samples, so the first six use a quarter of the budget.
  const double sample_seconds = budget / 4 / target_process_count / double(all_series.size());
  Sampler sampler(worker, callbacks, settings.cold, std::clamp(sample_seconds, 1e-3, 10e-3));

  const Stopwatch total_time;
  double round_seconds = 0;
  for (size_t round = 0; round < max_process_count; ++round) {
    std::vector<SeriesGroup> groups = group_pending_series(all_series);
    const bool exceeds_budget = total_time.seconds() + round_seconds > budget;
    if (groups.empty() || (round >= min_process_count && exceeds_budget)) break;
    const Stopwatch round_time;
    sampler.run_round(std::move(groups), std::format("Timing, process {}:", round + 1));
    round_seconds = round_time.seconds();
    for (const TimingSeries& series : all_series) sampler.report_timing(series, {});
  }
  std::vector<Probe> probes = sampler.measure_probes();
  for (const TimingSeries& series : all_series) sampler.report_timing(series, probes);
  return probes;
}

}  // namespace kernelgold
