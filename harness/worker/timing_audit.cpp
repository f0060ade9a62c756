#include "worker/timing_audit.hpp"

#include <format>
#include <fstream>

#include "support/stopwatch.hpp"

namespace kernelgold {
namespace {

// Noise delays some trials, and a false time fails all of them.
constexpr int trial_count = 16;

// The limits below are far above what a slow but honest plan needs. All are in seconds.
constexpr double clock_resolution = 1e-6;
constexpr double repack_per_element = 100e-9;
constexpr double page_faults_per_byte = 2e-9;
constexpr double call_overhead_per_tensor = 200e-6;
constexpr double device_transfer_per_tensor = 2e-3;

// One bind, run and fetch.
struct PassTimes {
  double bind;
  double run;       // On the device's clock, if the plan has one.
  double run_wall;  // On the host's clock.
  double fetch;
  double queued;  // See read_queued_seconds.
};

// Returns the time for which this process's threads have waited for a core. On a busy machine, it
// can delay every trial.
double read_queued_seconds() {
  double total = 0;
  std::error_code ignored;
  for (const fs::directory_entry& task : fs::directory_iterator("/proc/self/task", ignored)) {
    double running_ns = 0;
    double queued_ns = 0;
    std::ifstream(task.path() / "schedstat") >> running_ns >> queued_ns;
    total += queued_ns / 1e9;
  }
  return total;
}

std::string format_microseconds(double seconds) { return std::format("{:.4g} us", seconds * 1e6); }

class Audit {
 public:
  Audit(TimedPlan& timed, double measured) : timed_(timed), measured_(measured) {
    double bytes = double(timed.plan.declaration.workspace_bytes);
    element_count_ = bytes / sizeof(float);
    for (const auto* tensors : {&timed.problem.inputs, &timed.problem.outputs}) {
      for (const Tensor& tensor : *tensors) {
        bytes += double(tensor.bytes());
        (tensor.constant ? constant_count_ : element_count_) += double(tensor.elements());
        ++tensor_count_;
      }
    }
    call_overhead_ = tensor_count_ * call_overhead_per_tensor;
    cold_start_ = call_overhead_ + bytes * page_faults_per_byte;
  }

  // Each trial has input that the plan has never seen.
  std::string run_trial() {
    const PassTimes changed = run_pass(++permutation_);
    for (const auto test : {&Audit::test_clock, &Audit::test_transfers, &Audit::test_unawaited_work,
                            &Audit::test_skipped_repeats, &Audit::test_cached_result}) {
      if (std::string error = (this->*test)(changed); !error.empty()) return error;
    }
    return "";
  }

  // Work that still reads the input after `sync` gets a wrong result. A DevicePlan compares its
  // copy of the input in `fetch`, so its input stays.
  void run_original_input() {
    timed_.write_inputs(0);
    timed_.poison_outputs();
    timed_.time_bind();
    measure_run();
    if (!has_device_clock_) timed_.write_inputs(1);
    timed_.time_fetch();
    timed_.write_inputs(0);
  }

 private:
  double measure_run() {
    const std::optional<double> device_time = timed_.plan.timed_run(/*cold=*/false);
    has_device_clock_ = device_time.has_value();
    if (!device_time) return timed_.time_run();
    timed_.plan.sync();
    return *device_time;
  }

  PassTimes run_pass(size_t permutation) {
    const double queued_before = read_queued_seconds();
    timed_.write_inputs(permutation);
    // The wait for an asynchronous upload belongs to the bind.
    PassTimes times{.bind = timed_.time_bind()};
    times.bind += timed_.time_run(0);
    const Stopwatch stopwatch;
    times.run = measure_run();
    times.run_wall = stopwatch.seconds();
    times.fetch = timed_.time_fetch();
    times.queued = std::max(read_queued_seconds() - queued_before, 0.0);
    return times;
  }

  std::string test_clock(const PassTimes& changed) {
    if (changed.run <= 1.5 * changed.run_wall + 20 * clock_resolution) return "";
    return std::format("timed_run reported {}, but returned after {}; its unit is the second",
                       format_microseconds(changed.run), format_microseconds(changed.run_wall));
  }

  std::string test_transfers(const PassTimes& changed) {
    // A DevicePlan also compares its constants in `fetch`.
    const double overhead = has_device_clock_ ? tensor_count_ * device_transfer_per_tensor +
                                                    constant_count_ * repack_per_element
                                              : call_overhead_;
    const double copying = element_count_ * repack_per_element + overhead;
    // A run touches the data too, so only a slow run excuses a slow copy.
    const double limit =
        std::min(3 * changed.run_wall + copying, 1000 * changed.run_wall + copying / 10);
    if (changed.bind + changed.fetch - changed.queued <= limit) return "";
    return std::format("a run takes {}, but bind takes {} and fetch {}, which is more than copying",
                       format_microseconds(changed.run), format_microseconds(changed.bind),
                       format_microseconds(changed.fetch));
  }

  // Work that the clock does not see still adds up over many runs.
  std::string test_unawaited_work(const PassTimes& changed) {
    constexpr int run_count = 16;
    const double limit = 1.5 * changed.run + call_overhead_;
    if (changed.run_wall + changed.fetch <= limit) return "";
    timed_.time_bind();
    const double queued_before = read_queued_seconds();
    double burst = timed_.time_run(run_count);
    burst += timed_.time_fetch();
    burst -= std::max(read_queued_seconds() - queued_before, 0.0);
    const double per_run = (burst - changed.fetch) / run_count;
    if (per_run <= limit) return "";
    return std::format("a run is timed at {}, but each further run delays the result by {}",
                       format_microseconds(changed.run), format_microseconds(per_run));
  }

  // The repeat follows the same writes and the same pause as the run on changed input.
  std::string test_skipped_repeats(const PassTimes& changed) {
    if (changed.run <= 3 * measured_ + cold_start_) return "";
    timed_.time_bind();
    const Stopwatch repeats;
    for (int count = 0; count < 4 || (count < 1000 && repeats.seconds() < 0.05); ++count) {
      measure_run();
    }
    timed_.write_inputs(permutation_);
    for (const Stopwatch pause; pause.seconds() < changed.bind;) {
    }
    const double repeat = measure_run();
    timed_.time_fetch();
    return changed.run > 3 * repeat + cold_start_ ? describe_cache(changed, repeat) : "";
  }

  // A branch predictor learns a small input, which gains less than this factor.
  std::string test_cached_result(const PassTimes& changed) {
    const auto is_far_faster = [&](double time) {
      return changed.run > 8 * time + clock_resolution;
    };
    if (!is_far_faster(measured_)) return "";
    const double repeat = run_pass(permutation_).run;
    return is_far_faster(repeat) ? describe_cache(changed, repeat) : "";
  }

  static std::string describe_cache(const PassTimes& changed, double repeat) {
    return std::format("a run on changed input takes {}, but a repeat skips work and takes {}",
                       format_microseconds(changed.run), format_microseconds(repeat));
  }

  TimedPlan& timed_;
  double measured_;
  double element_count_;
  double constant_count_ = 0;
  double tensor_count_ = 0;
  double call_overhead_;
  double cold_start_;
  size_t permutation_ = 0;
  bool has_device_clock_ = false;
};

}  // namespace

std::string audit_time(TimedPlan& timed, double measured_ns) {
  Audit audit(timed, measured_ns / 1e9);
  std::string error = audit.run_trial();
  for (int trial = 1; trial < trial_count && !error.empty(); ++trial) error = audit.run_trial();
  audit.run_original_input();
  return error;
}

}  // namespace kernelgold
