// The metadata of a run, which determines the runs that it can be compared with.
#pragma once

#include "cases/selection.hpp"
#include "targets/targets.hpp"

namespace kernelgold {

struct Checkout {
  std::string commit;
  std::string branch;  // Empty if unknown.
  bool dirty = false;
};

// The median times of small fixed workloads. A machine's speed varies in several independent ways,
// so they are recorded separately.
struct Calibration {
  double arithmetic_ns = 0;    // Follows the clock rate.
  double core_to_core_ns = 0;  // Halves when a host moves two virtual cores to one shared cache.
  double cache_ns = 0;         // Doubles when other processes compete for the cores.
};

// Measurements of the machine that do not depend on any engine.
struct Probe {
  int threads = 1;
  double multiply_add_gflops = 0;
  double copy_gbps = 0;
  Calibration calibration;
};

struct Context {
  std::string time;
  std::string command;
  std::optional<Checkout> checkout;
  std::string machine;
  std::optional<Shard> shard;
  std::string job_digest;  // Equal for all shards of one job.
  // For a shard: for each value of --engine, the labels of the targets that it selects.
  std::vector<std::vector<std::string>> required_labels;
  std::vector<EngineSpec> engines;
  std::vector<Probe> probes;
  bool interrupted = false;
  std::vector<std::string> errors;  // Each fails the run, whatever its results.
};

// Records the time and the working directory's checkout. `machine` overrides the derived name.
Context capture_context(const std::optional<std::string>& machine);

}  // namespace kernelgold
