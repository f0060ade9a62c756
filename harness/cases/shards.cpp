#include "cases/shards.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "support/hash.hpp"

namespace kernelgold {
namespace {

// Opening, checking and timing even an empty case takes about as long as this many operations.
constexpr double fixed_cost = 1e8;
// The maximum load of a shard relative to the mean. A larger factor reassigns fewer jobs.
constexpr double max_load_factor = 1.05;

}  // namespace

// Rendezvous hashing with bounded loads: a job goes to the shard that its name ranks highest among
// those with spare capacity. The largest jobs are assigned first.
std::vector<int> assign_shards(std::span<const Job> jobs, int count) {
  double total = 0;
  for (const Job& job : jobs) total += job.cost + fixed_cost;
  std::vector<size_t> order(jobs.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](size_t left, size_t right) {
    return std::tie(jobs[right].cost, jobs[left].name) <
           std::tie(jobs[left].cost, jobs[right].name);
  });

  std::vector<double> loads(count);
  std::vector<int> owners(jobs.size());
  auto jobs_left = std::ssize(jobs);
  for (const size_t index : order) {
    const Job& job = jobs[index];
    // The last jobs go to the shards that are still empty.
    const bool can_use_hash = jobs_left-- > std::ranges::count(loads, 0.0);
    int owner = static_cast<int>(std::ranges::min_element(loads) - loads.begin());
    uint64_t best_rank = 0;
    for (int shard = 0; can_use_hash && shard < count; ++shard) {
      const uint64_t rank = hash_with_seed(job.name, shard);
      if (rank > best_rank &&
          loads[shard] + job.cost + fixed_cost <= max_load_factor * total / count) {
        best_rank = rank;
        owner = shard;
      }
    }
    loads[owner] += job.cost + fixed_cost;
    owners[index] = owner;
  }
  return owners;
}

}  // namespace kernelgold
