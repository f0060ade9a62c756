// The processor's parameters, and the threading and memory utilities that all plans use.
#pragma once

#include <atomic>
#include <cstdlib>
#include <functional>
#include <memory>
#include <utility>

#include "engines/cpu/kernels/kernels.hpp"
#include "kernelgold/engine.hpp"

namespace kernelgold::cpu {

struct Machine {
  Machine(const KernelTable& kernels, int threads);

  const KernelTable& kernels;
  int threads;
  // Data cache sizes. L1 and L2 are per core, and L3 is shared.
  int64_t l1_bytes;
  int64_t l2_bytes;
  int64_t l3_bytes;

  // Tensors that fit in L3 need no software prefetch. Larger ones are prefetched, or written with
  // non-temporal stores. Half of L3 is reserved for weights, scratch memory and other processes.
  bool exceeds_cache(int64_t bytes) const { return 2 * bytes > l3_bytes; }
  // Returns the useful thread count for work that takes `cycles` on one thread.
  int choose_thread_count(double cycles) const;
};

// The cost of forking and joining spinning OpenMP threads: about one microsecond.
inline constexpr double fork_join_cycles = 4000;

constexpr int64_t round_up(int64_t value, int64_t multiple) {
  return ceil_div(value, multiple) * multiple;
}

// Rows whose stride is an odd number of cache lines map to all cache sets, avoiding conflict
// misses.
constexpr int64_t pad_to_odd_cache_lines(int64_t floats) {
  constexpr int64_t line_floats = cache_line_bytes / word_bytes;
  return (ceil_div(floats, line_floats) | 1) * line_floats;
}

struct Range {
  int64_t begin;
  int64_t end;

  int64_t size() const { return end - begin; }
};

// Splits `item_count` items into `partition_count` nearly equal ranges, at multiples of
// `granularity`, and returns range `index`.
inline Range get_partition(int64_t item_count, int64_t partition_count, int64_t index,
                           int64_t granularity = 1) {
  const int64_t unit_count = ceil_div(item_count, granularity);
  const auto get_boundary = [&](int64_t partition) {
    return std::min(ceil_div(unit_count * partition, partition_count) * granularity, item_count);
  };
  return {get_boundary(index), get_boundary(index + 1)};
}

// Calls `run_task` with 0 to thread_count - 1, each on its own thread.
void run_in_parallel(int thread_count, const std::function<void(int)>& run_task);

// Runs one queue of tasks per thread, with work stealing, because cores differ in speed. `owner` is
// the thread whose queue holds the task, and `thread` is the one that runs it.
void run_in_parallel(int threads, const std::function<int64_t(int owner)>& get_task_count,
                     const std::function<void(int thread, int owner, int64_t task)>& run_task);

inline void fence_nontemporal_stores() { std::atomic_thread_fence(std::memory_order_seq_cst); }

// Assigns offsets to the regions of one thread's workspace.
struct ScratchLayout {
  // Returns the region's offset. It is padded, so a full vector can be loaded from any address in
  // it.
  int64_t add_region(int64_t region_bytes) {
    return std::exchange(bytes,
                         bytes + round_up(region_bytes, cache_line_bytes) + cache_line_bytes);
  }

  int64_t bytes = 0;
};

// Zero-initialized memory for packed weights, aligned to a cache line or, if large, to a huge page.
class PackedBuffer {
 public:
  explicit PackedBuffer(int64_t bytes);

  template <class T = std::byte>
  T* data() const {
    return static_cast<T*>(memory_.get());
  }

 private:
  std::unique_ptr<void, decltype(&std::free)> memory_{nullptr, std::free};
};

// Returns the epilogue that stores into `y` with `activation`. If `y` is quantized, the epilogue's
// inputs are in units of its scale.
Epilogue make_epilogue(const Tensor& y, const Activation& activation);

}  // namespace kernelgold::cpu
