#include "worker/timing_loop.hpp"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <functional>

#include "support/stopwatch.hpp"

namespace kernelgold {
namespace {

// The sample is the median over batches, so short batches reject bursts of interference. At this
// duration, reading the clocks costs under 0.5% of a batch.
constexpr double batch_seconds = 200e-6;
constexpr double warm_up_fraction = 0.25;
constexpr int max_batch_count = 101;
// A run of this length warms the caches and wakes the threads by itself, and is the only batch.
constexpr double long_run_seconds = 0.1;

class BatchTimes final : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context&) override { return true; }
  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.run_type == Run::RT_Iteration) nanoseconds.push_back(run.GetAdjustedRealTime());
    }
  }

  std::vector<double> nanoseconds;
};

// Returns the median time of one call, over batches that `body` runs.
double measure_median(const std::function<void(benchmark::State&)>& body, bool manual_time,
                      int64_t call_count, int batch_count) {
  benchmark::ClearRegisteredBenchmarks();
  auto* registered =
      benchmark::RegisterBenchmark("plan", [&](benchmark::State& state) { body(state); });
  manual_time ? registered->UseManualTime() : registered->UseRealTime();
  registered->Iterations(call_count)->Repetitions(batch_count);
  BatchTimes times;
  benchmark::RunSpecifiedBenchmarks(&times, "plan");
  std::ranges::sort(times.nanoseconds);
  return times.nanoseconds.at(times.nanoseconds.size() / 2);
}

// Returns an odd count, so that the median is a measured value.
int choose_batch_count(double seconds, double batch_duration) {
  return static_cast<int>(std::clamp(seconds / batch_duration, 1.0, double{max_batch_count})) | 1;
}

// Writes twice the size of the largest cache, because only the last level is shared by all threads.
void flush_host_caches() {
  static std::vector<unsigned char> lines = [] {
    size_t max_cache_bytes = size_t{16} << 20;
    for (const auto& cache : benchmark::CPUInfo::Get().caches) {
      max_cache_bytes = std::max<size_t>(max_cache_bytes, cache.size);
    }
    return std::vector<unsigned char>(2 * max_cache_bytes);
  }();
  for (size_t index = 0; index < lines.size(); index += 64) ++lines[index];
  benchmark::ClobberMemory();
}

// `time_run` does its own setup and returns the seconds of one run.
double time_individually(const std::function<double()>& time_run, double seconds) {
  const Stopwatch warm_up;
  time_run();
  const auto body = [&](benchmark::State& state) {
    while (state.KeepRunning()) state.SetIterationTime(time_run());
  };
  return measure_median(body, true, 1, std::max(choose_batch_count(seconds, warm_up.seconds()), 3));
}

double time_back_to_back(TimedPlan& timed, double seconds, double first_run_seconds) {
  double run_seconds = first_run_seconds;
  if (run_seconds < long_run_seconds) {
    const Stopwatch warm_up;
    do {
      run_seconds = std::min(run_seconds, timed.time_run());
    } while (warm_up.seconds() < warm_up_fraction * seconds);
  }
  const double batch_duration = std::max(batch_seconds, seconds / max_batch_count);
  const auto call_count = static_cast<int64_t>(batch_duration / std::max(run_seconds, 1e-8)) + 1;
  const auto body = [&](benchmark::State& state) {
    while (state.KeepRunningBatch(call_count)) {
      for (int64_t call = 0; call < call_count; ++call) timed.plan.run();
      timed.plan.sync();
    }
  };
  return measure_median(body, false, call_count,
                        choose_batch_count((1 - warm_up_fraction) * seconds,
                                           run_seconds * static_cast<double>(call_count)));
}

}  // namespace

Sample time_plan(TimedPlan& timed, const TimeRequest& request) {
  Sample sample;
  sample.transfer = 1e9 * timed.time_bind();
  sample.first_run = 1e9 * timed.time_run();
  timed.poison_outputs();

  Plan& plan = timed.plan;
  sample.device_clock = plan.timed_run(request.cold).has_value();
  if (sample.device_clock) {
    sample.run =
        time_individually([&] { return plan.timed_run(request.cold).value(); }, request.seconds);
  } else if (request.cold) {
    const auto time_cold_run = [&] {
      flush_host_caches();
      return timed.time_run();
    };
    sample.run = time_individually(time_cold_run, request.seconds);
  } else {
    sample.run = time_back_to_back(timed, request.seconds, sample.first_run / 1e9);
  }

  // The verified output is that of one last run, to catch a plan that skips some of its runs.
  if (plan.declaration.modifies_input) {
    timed.write_inputs(0);
    timed.time_bind();
    timed.time_run();
  } else if (sample.run < 1e9 * long_run_seconds) {
    timed.poison_outputs();
    sample.device_clock ? plan.timed_run(request.cold) : timed.time_run();
  }
  plan.sync();
  sample.transfer += 1e9 * timed.time_fetch();
  return sample;
}

}  // namespace kernelgold
