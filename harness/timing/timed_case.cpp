#include "timing/timed_case.hpp"

#include <cmath>
#include <format>

#include "support/machine.hpp"

namespace kernelgold {
namespace {

// Per nanosecond and core. Each is above the peak of any processor, with matrix units and Winograd.
constexpr double max_written_bytes = 1024;
constexpr double max_f32_operations = 6000;
constexpr double max_narrow_operations = 50'000;
constexpr int cores_per_device = 1024;

// An FFT, a running sum and a kernel that skips zeros may need any fraction of the operations.
double compute_min_nanoseconds(const Golden& golden, const Declaration& plan, int core_count) {
  double bytes = 0;
  for (const Tensor& output : golden.problem.outputs) bytes += double(output.bytes());
  double nanoseconds = bytes / max_written_bytes;
  const bool needs_all_operations =
      golden.bound == Bound::statistical && plan.algorithm_class != AlgorithmClass::fft;
  for (size_t index = 0; needs_all_operations && index < golden.expected.size(); ++index) {
    const SumBound* sum = golden.find_sum_bound(index);
    if (sum == nullptr || !sum->has_weights) continue;
    const bool is_f32 = sum->operand_dtype == DType::f32 && plan.arithmetic == Arithmetic::f32;
    const double rate = is_f32 ? max_f32_operations : max_narrow_operations;
    nanoseconds = std::max(nanoseconds, golden.description.operations / rate);
  }
  return nanoseconds / core_count;
}

}  // namespace

TimedCase::TimedCase(Worker& worker, CaseBuffers& buffers, bool audits, bool offloads)
    : worker_(worker),
      runner_(worker, buffers),
      buffers_(buffers),
      audits_(audits),
      offloads_(offloads) {
  runner_.begin_check("after_timing", "when timed, ");
}

std::optional<Sample> TimedCase::time_repetition(double seconds, bool cold, bool is_last) {
  Sample sample;
  const bool completed = runner_.try_steps([&] {
    if (!prepare_ns_) prepare_ns_ = runner_.prepare_plan();
    sample = std::get<Sample>(runner_.time_plan({.seconds = seconds, .cold = cold}).value);
    sample.prepare = *prepare_ns_;
    if (!is_last) return;
    runner_.require_correct_outputs();
    require_true_time(sample);
  });
  if (!completed || is_last) {
    outcome_ = runner_.finalize_outcome();
    diagnose_failure(outcome_, buffers_.golden(), buffers_.layout());
    if (outcome_.failure) outcome_.failure->outputs = {};
  }
  return outcome_.status == Status::pass ? std::optional(sample) : std::nullopt;
}

void TimedCase::require_true_time(const Sample& sample) {
  runner_.begin_check("timing", "its time is false: ");
  const int core_count = offloads_ || sample.device_clock ? cores_per_device : get_core_count();
  const double min_ns =
      compute_min_nanoseconds(buffers_.golden(), runner_.declaration(), core_count);
  if (!std::isfinite(sample.run) || sample.run <= min_ns) {
    runner_.fail_check(std::format(
        "a run is timed at {:.4g} ns, and no processor needs under {:.4g} ns", sample.run, min_ns));
  }
  if (!audits_) return;
  const std::string hash = buffers_.hash_outputs();
  const std::string error = runner_.time_plan({.audited_ns = sample.run}).message;
  if (!error.empty()) runner_.fail_check(error);
  runner_.begin_check("timing", "with its input changed in place before bind and after sync, ");
  if (buffers_.hash_outputs() != hash) runner_.require_correct_outputs();
  require_new_output(hash);
}

// Permuted data can have the original's result, so the output is stale only if a new process
// differs.
void TimedCase::require_new_output(const std::string& original_hash) {
  const auto run_on_permuted_data = [&] {
    runner_.run_plan(Placement::at_start, Poison::nan, InputData::permuted);
    return buffers_.hash_outputs() == original_hash;
  };
  runner_.begin_check("timing", "after it was timed, ");
  if (!run_on_permuted_data() || runner_.declaration().nondeterministic) return;
  const Declaration timed_plan = runner_.declaration();
  worker_.close();
  runner_.prepare_plan();
  if (!run_on_permuted_data() && runner_.declaration() == timed_plan) {
    runner_.fail_check("it has stopped computing: other input gives the previous output");
  }
}

}  // namespace kernelgold
