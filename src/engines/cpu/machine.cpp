#include "engines/cpu/machine.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <cstring>

namespace kernelgold::cpu {
namespace {

// sysconf reports no cache size on some systems, most of them Arm.
int64_t query_cache_bytes(int name, int64_t default_bytes) {
  const int64_t reported = sysconf(name);
  return reported > 0 ? reported : default_bytes;
}

}  // namespace

Machine::Machine(const KernelTable& kernels, int threads)
    : kernels(kernels),
      threads(std::max(threads, 1)),
      l1_bytes(query_cache_bytes(_SC_LEVEL1_DCACHE_SIZE, 32 << 10)),
      l2_bytes(query_cache_bytes(_SC_LEVEL2_CACHE_SIZE, 512 << 10)),
      // On a large processor, a core can use only its own cluster's part of the reported size.
      l3_bytes(std::min<int64_t>(query_cache_bytes(_SC_LEVEL3_CACHE_SIZE, 8 << 20), 32 << 20)) {}

int Machine::choose_thread_count(double cycles) const {
  return static_cast<int>(std::clamp<double>(cycles / fork_join_cycles, 1, threads));
}

void run_in_parallel(int thread_count, const std::function<void(int)>& run_task) {
  if (thread_count == 1) return run_task(0);
#pragma omp parallel for num_threads(thread_count) schedule(static, 1)
  for (int thread = 0; thread < thread_count; ++thread) run_task(thread);
}

void run_in_parallel(int threads, const std::function<int64_t(int owner)>& get_task_count,
                     const std::function<void(int thread, int owner, int64_t task)>& run_task) {
  // Work stealing cannot balance fewer than 4 tasks per thread, and its counters cost cache misses.
  if (threads == 1 || get_task_count(0) < 4) {
    return run_in_parallel(threads, [&](int thread) {
      for (int64_t task = 0, end = get_task_count(thread); task < end; ++task) {
        run_task(thread, thread, task);
      }
    });
  }
  struct alignas(2 * cache_line_bytes) Counter {
    std::atomic<int64_t> next;
  };
  std::vector<Counter> counters(threads);
  run_in_parallel(threads, [&](int thread) {
    // Each thread drains its own queue, then at most 3 others, which bounds the search.
    for (int iteration = 0; iteration < std::min(threads, 4); ++iteration) {
      const int owner = (thread + iteration) % threads;
      const int64_t end = get_task_count(owner);
      const auto claim_task = [&] {
        return counters[owner].next.fetch_add(1, std::memory_order_relaxed);
      };
      for (int64_t task = claim_task(); task < end; task = claim_task()) {
        run_task(thread, owner, task);
      }
    }
  });
}

PackedBuffer::PackedBuffer(int64_t bytes) {
  constexpr int64_t huge_page = 2 << 20;
  const int64_t alignment = bytes >= huge_page / 8 ? huge_page : cache_line_bytes;
  const int64_t rounded = round_up(std::max<int64_t>(bytes, 1), alignment);
  memory_.reset(std::aligned_alloc(alignment, rounded));
  if (memory_ == nullptr) throw std::bad_alloc();
  if (alignment == huge_page) madvise(memory_.get(), rounded, MADV_HUGEPAGE);
  std::memset(memory_.get(), 0, bytes);
}

Epilogue make_epilogue(const Tensor& y, const Activation& activation) {
  if (!is_quantized(y.dtype)) return {.bounds = activation};
  // Rounding is monotonic, so it can come before the activation.
  const auto quantize_bound = [&](double real_value) {
    return static_cast<float>(round_to(y.dtype, real_value / y.scale() + y.zero_point())) +
           magic_bias;
  };
  return {.offset = quantize_bound(0),
          .bounds = {quantize_bound(activation.low), quantize_bound(activation.high)}};
}

}  // namespace kernelgold::cpu
