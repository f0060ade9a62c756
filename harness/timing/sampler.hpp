// Takes timing samples in rounds. Most noise is between processes, so each round starts new
// processes with new memory, and gives each series one sample.
#pragma once

#include <random>

#include "results/context.hpp"
#include "results/result.hpp"

namespace kernelgold {

struct TimingSettings {
  bool cold = false;
  std::optional<double> budget_seconds;  // The default depends on the command.
  double threshold_percent = 2;          // The minimum change that `compare` reports.
};

struct TimingCallbacks {
  std::function<void(const std::string& activity, size_t done, size_t total)> on_progress;
  // `index` refers to the caller's list. A later call for the same index supersedes an earlier one,
  // and a failure is reported once.
  std::function<void(size_t index, const TimingResult&)> on_result;
};

// The samples of one configuration that passed its checks. It gets no more after a failure.
struct TimingSeries {
  size_t index;
  CheckResult check;
  Outcome outcome;
  std::vector<Sample> samples;
  std::vector<std::vector<double>> repetitions;  // Each sample's `run` is the median of its list.

  bool is_valid() const { return outcome.status == Status::pass; }
  std::vector<double> list_run_times() const;
};

bool can_be_timed(const CheckResult& result);

// Series of one case. They alternate in random order, so that drift cancels in their ratios.
using SeriesGroup = std::vector<TimingSeries*>;

class Sampler {
 public:
  Sampler(const WorkerSettings& worker, const TimingCallbacks& callbacks, bool cold,
          double repetition_seconds, int max_repetitions = 1);

  void run_round(std::vector<SeriesGroup> groups, const std::string& activity);
  // Returns one probe for each thread count that was sampled.
  std::vector<Probe> measure_probes() const;
  // Passes the statistics of a valid series to `on_result`.
  void report_timing(const TimingSeries& series, std::span<const Probe> probes) const;

 private:
  struct Round;
  void sample_group(const SeriesGroup& group, Round& round);
  void calibrate_if_due(int threads, Round& round);

  WorkerSettings worker_;
  const TimingCallbacks& callbacks_;
  bool cold_;
  double repetition_seconds_;
  int max_repetitions_;
  std::mt19937 rng_{std::random_device()()};
  std::vector<std::byte> scratch_;
  std::map<int, std::vector<Calibration>> calibrations_;  // By thread count.
};

}  // namespace kernelgold
