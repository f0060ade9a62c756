#include "timing/sampler.hpp"

#include "support/statistics.hpp"
#include "support/stopwatch.hpp"
#include "timing/probes.hpp"
#include "timing/timed_case.hpp"

namespace kernelgold {
namespace {

constexpr double calibration_period_seconds = 0.05;

template <class Record>
double compute_field_median(const std::vector<Record>& records, double Record::* field) {
  std::vector<double> values(records.size());
  std::ranges::transform(records, values.begin(), field);
  return compute_median(values);
}

// Each repetition binds, warms up and fetches again, so a long kernel gets fewer.
int choose_repetition_count(const SeriesGroup& group) {
  constexpr double budget_ns = 5e6;
  double longest_ns = 1;
  for (const TimingSeries* series : group) {
    if (series->samples.empty()) return 1;
    longest_ns = std::max(longest_ns, series->samples.back().run + series->samples.back().transfer);
  }
  return std::max(1, static_cast<int>(budget_ns / longest_ns));
}

// Only the first repetition in a process measures a true preparation and first run.
void add_repetition(TimingSeries& series, const Sample& sample, bool is_first) {
  if (is_first) {
    series.samples.push_back(sample);
    series.repetitions.emplace_back();
  }
  series.repetitions.back().push_back(sample.run);
  series.samples.back().run = compute_median(series.repetitions.back());
}

}  // namespace

std::vector<double> TimingSeries::list_run_times() const {
  std::vector<double> times;
  for (const Sample& sample : samples) times.push_back(sample.run);
  return times;
}

bool can_be_timed(const CheckResult& result) {
  return result.status == Status::pass && !result.is_invalid_problem && result.test_case.timed;
}

Sampler::Sampler(const WorkerSettings& worker, const TimingCallbacks& callbacks, bool cold,
                 double repetition_seconds, int max_repetitions)
    : worker_(worker),
      callbacks_(callbacks),
      cold_(cold),
      repetition_seconds_(repetition_seconds),
      max_repetitions_(max_repetitions) {
  worker_.shares_cores = false;
}

struct Sampler::Round {
  Arena arena;
  std::map<std::pair<size_t, size_t>, Worker> workers;  // By target index and chain index.
  std::map<int, Stopwatch> since_calibration;
};

void Sampler::run_round(std::vector<SeriesGroup> groups, const std::string& activity) {
  Round round;
  std::ranges::shuffle(groups, rng_);
  for (size_t done = 0; SeriesGroup& group : groups) {
    std::ranges::shuffle(group, rng_);
    sample_group(group, round);
    callbacks_.on_progress(activity, ++done, groups.size());
  }
}

void Sampler::calibrate_if_due(int threads, Round& round) {
  const auto [since, is_first] = round.since_calibration.try_emplace(threads);
  if (!is_first && since->second.seconds() < calibration_period_seconds) return;
  calibrations_[threads].push_back(measure_calibration(threads));
  since->second = {};
}

void Sampler::sample_group(const SeriesGroup& group, Round& round) {
  struct Member {
    TimingSeries& series;
    Worker& worker;
    TimedCase timed_case;
  };
  const Golden golden = read_golden(group.front()->check.test_case, HashCheck::skip);
  const int count = cold_ ? 1 : std::min(max_repetitions_, choose_repetition_count(group));
  // The layouts share the arena, so one completes all its repetitions before the next starts.
  for (const Layout layout : {Layout::channels_first, Layout::channels_last}) {
    CaseBuffers buffers(round.arena, golden, layout, scratch_);
    std::vector<Member> members;
    for (TimingSeries* series : group) {
      const CheckResult& check = series->check;
      if (check.layout != layout || !series->is_valid()) continue;
      calibrate_if_due(check.target.threads, round);
      const OpenRequest request = check.engine().make_open_request(check.target.threads);
      const std::pair key(check.target.index, check.chain_index);
      Worker& worker = round.workers.try_emplace(key, request, worker_, round.arena).first->second;
      members.push_back({*series, worker,
                         TimedCase(worker, buffers, /*audits=*/series->samples.empty(),
                                   check.engine().info.offloads)});
    }
    for (int repetition = 1; repetition <= count; ++repetition) {
      for (auto& [series, worker, timed_case] : members) {
        if (!series.is_valid()) continue;
        const auto sample =
            timed_case.time_repetition(repetition_seconds_, cold_, repetition == count);
        worker.pause();
        series.outcome = timed_case.outcome();
        if (sample) {
          add_repetition(series, *sample, repetition == 1);
          continue;
        }
        // The engine supported this case when it was checked, so `unsupported` is a failure too.
        if (!series.outcome.failed()) series.outcome.status = Status::fail;
        callbacks_.on_result(series.index, {series.outcome});
      }
    }
  }
}

std::vector<Probe> Sampler::measure_probes() const {
  std::vector<Probe> probes;
  for (const auto& [threads, readings] : calibrations_) {
    Probe& probe = probes.emplace_back(measure_peak_rates(threads));
    probe.threads = threads;
    probe.calibration = {compute_field_median(readings, &Calibration::arithmetic_ns),
                         compute_field_median(readings, &Calibration::core_to_core_ns),
                         compute_field_median(readings, &Calibration::cache_ns)};
  }
  return probes;
}

void Sampler::report_timing(const TimingSeries& series, std::span<const Probe> probes) const {
  if (!series.is_valid() || series.samples.empty()) return;
  const std::vector<double> run_times = series.list_run_times();
  const Interval interval = compute_median_interval(run_times);
  Timing timing{.median = compute_median(run_times),
                .low = interval.low,
                .high = interval.high,
                .samples = run_times,
                .prepare = compute_field_median(series.samples, &Sample::prepare),
                .first_run = compute_field_median(series.samples, &Sample::first_run),
                .transfer = compute_field_median(series.samples, &Sample::transfer),
                .cold = cold_,
                .device_clock = series.samples.front().device_clock};
  const CheckResult& check = series.check;
  const auto probe = std::ranges::find(probes, check.target.threads, &Probe::threads);
  if (probe != probes.end() && !check.engine().info.offloads) {
    const double roofline_ns =
        std::max(check.operations / probe->multiply_add_gflops, check.bytes / probe->copy_gbps);
    timing.roofline_fraction = roofline_ns / timing.median;
  }
  callbacks_.on_result(series.index, {series.outcome, timing});
}

}  // namespace kernelgold
