// Checks cases on targets, with workers that are reused across cases.
#pragma once

#include <functional>
#include <map>

#include "checks/call_sequence.hpp"
#include "checks/output_saver.hpp"

namespace kernelgold {

struct CheckSettings {
  std::vector<Layout> layouts;
  // Each case also runs once with this many threads, unless the engine uses a device.
  std::optional<int> extra_thread_count;
  std::optional<int> jobs;
  WorkerSettings worker;
  fs::path output_directory;
};

// Returns the command line that checks one configuration alone.
using ReproduceFormatter = std::function<std::string(const Configuration&)>;

// Use a Checker from one thread only, because its workers exit with that thread.
class Checker {
 public:
  Checker(const CheckSettings& settings, ReproduceFormatter formatter, OutputSaver* saver = nullptr)
      : settings_(settings), format_reproduce_command_(std::move(formatter)), saver_(saver) {}

  // The result is that of the first engine in the target's chain that supports the case.
  CheckResult check_case(const Configuration& configuration, const Golden& golden);
  // Checks each case, and then a random sequence of calls on those that passed.
  std::vector<CheckResult> check_group(std::span<const LoadedCase> cases, const Target& target,
                                       Layout layout);
  void release_memory();

 private:
  Worker& get_worker(const EngineSpec& engine, int threads);
  void finish_result(CheckResult& result, const Golden& golden);

  const CheckSettings& settings_;
  ReproduceFormatter format_reproduce_command_;
  OutputSaver* saver_;
  Arena arena_;
  std::vector<std::byte> scratch_;
  int restart_budget_ = 3;
  int sequence_failure_count_ = 0;
  std::map<std::pair<std::string, int>, Worker> workers_;
};

// Checks every case on every target in every layout, in parallel. The calls of `on_result` are
// serialized, and in no particular order.
void check_cases(std::span<const Case> cases, std::span<const Target> targets,
                 const CheckSettings& settings, const ReproduceFormatter& formatter,
                 const std::function<void(CheckResult)>& on_result);

}  // namespace kernelgold
