#include "timing/probes.hpp"

#include <sys/mman.h>

#include <atomic>
#include <cstring>
#include <functional>
#include <thread>

#include "support/machine.hpp"
#include "support/statistics.hpp"
#include "support/stopwatch.hpp"
#include "timing/multiply_add.hpp"

namespace kernelgold {
namespace {

// Returns the nanoseconds of each pass. A barrier separates the passes, as it does a kernel's runs.
std::vector<double> time_passes(int threads, int pass_count, const std::function<void(int)>& work) {
  std::atomic<int> arrivals = 0;
  std::vector<double> times;
  const auto run_thread = [&](int index) {
    const auto wait_at_barrier = [&](int barrier_index) {
      for (++arrivals; arrivals < barrier_index * threads;) std::this_thread::yield();
    };
    wait_at_barrier(1);
    for (int pass = 0; pass < pass_count; ++pass) {
      const Stopwatch stopwatch;
      work(index);
      wait_at_barrier(pass + 2);
      if (index == 0) times.push_back(stopwatch.nanoseconds());
    }
  };
  {
    std::vector<std::jthread> others;
    for (int index = 1; index < threads; ++index) others.emplace_back(run_thread, index);
    run_thread(0);
  }
  return times;
}

MemoryMapping allocate_pages(size_t bytes) {
  MemoryMapping pages(bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS);
  madvise(pages.data(), bytes, MADV_HUGEPAGE);
  std::memset(pages.data(), 1, bytes);
  return pages;
}

// Copies partition `index` of the first half of `pages` to the second half.
void copy_partition(const MemoryMapping& pages, int index, int threads) {
  const size_t partition_bytes = pages.size() / 2 / threads;
  std::byte* source = pages.data() + index * partition_bytes;
  std::memcpy(source + pages.size() / 2, source, partition_bytes);
}

}  // namespace

Probe measure_peak_rates(int threads) {
  threads = std::min(threads, get_core_count());
  constexpr int64_t step_count = 500'000;  // About a millisecond.
  const auto arithmetic = time_passes(threads, 15, [](int) { run_multiply_adds(step_count); });
  // Larger than the last-level cache of one core on any current processor.
  const MemoryMapping pages = allocate_pages(size_t{256} << 20);
  const auto copies =
      time_passes(threads, 5, [&](int index) { copy_partition(pages, index, threads); });
  return {.multiply_add_gflops =
              threads * run_multiply_adds(1) * step_count / std::ranges::min(arithmetic),
          .copy_gbps = static_cast<double>(pages.size()) / std::ranges::min(copies)};
}

Calibration measure_calibration(int threads) {
  threads = std::min(threads, get_core_count());
  const auto arithmetic = time_passes(threads, 7, [](int) { run_multiply_adds(25'000); });

  // Each thread copies the block that the next thread wrote in the previous pass.
  constexpr size_t block = size_t{64} << 10;
  const MemoryMapping blocks = allocate_pages(block * 2 * threads);
  std::vector<int> sides(threads);
  const auto transfers = time_passes(threads, 31, [&](int index) {
    const int side = sides[index] ^= 1;
    std::memcpy(blocks.data() + block * (2 * index + side),
                blocks.data() + block * (2 * ((index + 1) % threads) + 1 - side), block);
  });
  const MemoryMapping pages = allocate_pages(threads * (size_t{4} << 20));
  const auto copies =
      time_passes(threads, 7, [&](int index) { copy_partition(pages, index, threads); });
  return {compute_median(arithmetic), compute_median(transfers), compute_median(copies)};
}

}  // namespace kernelgold
