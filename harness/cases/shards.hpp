// Partitions a run among machines.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace kernelgold {

// It equals MAX_SHARDS of the reports package.
inline constexpr int max_shard_count = 100'000;

struct Job {
  std::string name;
  double cost;
};

// Returns each job's zero-based shard. Loads are balanced, and most jobs keep their shard when
// others are added or removed, so that a case's history stays on one machine.
std::vector<int> assign_shards(std::span<const Job> jobs, int count);

}  // namespace kernelgold
