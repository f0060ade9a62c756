#include "timing/comparison.hpp"

#include <cmath>
#include <format>

#include "support/stopwatch.hpp"
#include "timing/paired_test.hpp"

namespace kernelgold {
namespace {

constexpr double default_comparison_seconds = 25;
// Interference comes in bursts of milliseconds, so only short repetitions share it evenly.
constexpr double repetition_seconds = 3e-4;
constexpr int repetitions_per_pair = 5;
// An undecided case that seems slower by this factor is sampled beyond the budget.
constexpr double extension_factor = 1.1;
// After the last pair, this factor fails the comparison. For identical code it is four standard
// errors of the estimate even if the pairs' log ratios have a standard deviation of 1.
constexpr double unresolved_factor = 1.5;

struct PairedSeries {
  TimingSeries base;
  TimingSeries candidate;
  Change change = Change::inconclusive;

  bool is_valid() const { return base.is_valid() && candidate.is_valid() && !base.samples.empty(); }

  // For each pair of processes, the median of log(candidate / base) over its repetitions.
  std::vector<double> compute_log_ratios() const {
    std::vector<double> medians;
    for (size_t pair = 0; pair < base.samples.size(); ++pair) {
      std::vector<double> log_ratios;
      std::ranges::transform(
          candidate.repetitions[pair], base.repetitions[pair], std::back_inserter(log_ratios),
          [](double time, double base_time) { return std::log(time / base_time); });
      medians.push_back(compute_median(log_ratios));
    }
    return medians;
  }
};

}  // namespace

ComparisonTimes compare_times(std::span<const Result> results, const TimingSettings& settings,
                              const WorkerSettings& worker, const TimingCallbacks& callbacks) {
  std::vector<PairedSeries> all_pairs;
  for (size_t index = 0; index < results.size(); index += 2) {
    if (!can_be_timed(results[index]) || !can_be_timed(results[index + 1])) continue;
    all_pairs.push_back({{index, results[index]}, {index + 1, results[index + 1]}});
  }
  std::vector<PairedSeries*> undecided;
  for (PairedSeries& pair : all_pairs) undecided.push_back(&pair);
  const PairedTest test(undecided.size(), settings.threshold_percent);
  // A large selection exceeds the default budget if no case could otherwise be found slower.
  const size_t min_rounds = settings.budget_seconds ? 1 : test.get_min_pair_count() * 3 / 2;
  const double budget = settings.budget_seconds.value_or(default_comparison_seconds);
  Sampler sampler(worker, callbacks, settings.cold, repetition_seconds, repetitions_per_pair);
  const Stopwatch total_time;
  size_t round = 0;
  const auto can_continue = [&] {
    return !undecided.empty() && round < PairedTest::max_pair_count;
  };
  const auto sample_undecided = [&] {
    std::vector<SeriesGroup> groups;
    for (PairedSeries* pair : undecided) groups.push_back({&pair->base, &pair->candidate});
    sampler.run_round(std::move(groups), std::format("Timing, pair {}:", ++round));
    std::erase_if(undecided, [&](PairedSeries* pair) {
      if (pair->is_valid()) pair->change = test.decide_early(pair->compute_log_ratios());
      return !pair->is_valid() || pair->change != Change::inconclusive;
    });
  };
  while (can_continue() && (round < min_rounds || total_time.seconds() <= budget))
    sample_undecided();
  for (PairedSeries* pair : undecided) pair->change = test.decide_final(pair->compute_log_ratios());
  // Further pairs get only the remaining interim analyses, which the false alarm rate includes.
  const auto seems_slower = [&](const PairedSeries& pair, double factor) {
    return pair.change == Change::inconclusive &&
           test.seems_slower(pair.compute_log_ratios(), factor);
  };
  while (true) {
    std::erase_if(undecided,
                  [&](PairedSeries* pair) { return !seems_slower(*pair, extension_factor); });
    if (!can_continue()) break;
    sample_undecided();
  }

  ComparisonTimes times{std::vector<std::optional<TimeRatio>>(results.size() / 2),
                        sampler.measure_probes()};
  for (const PairedSeries& pair : all_pairs) {
    sampler.report_timing(pair.base, times.probes);
    sampler.report_timing(pair.candidate, times.probes);
    if (!pair.is_valid()) continue;
    const SignedRanks ranks(pair.compute_log_ratios());
    const auto [low, high] = ranks.compute_interval(0.025);
    times.ratios[pair.base.index / 2] = {pair.change,
                                         std::exp(ranks.estimate_centre()),
                                         {std::exp(low), std::exp(high)},
                                         pair.base.samples.size(),
                                         seems_slower(pair, unresolved_factor)};
  }
  return times;
}

}  // namespace kernelgold
