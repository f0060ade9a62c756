// The cost model: estimates a convolution's cycles, and chooses its partition among threads.
#pragma once

#include "engines/cpu/conv/operands.hpp"

namespace kernelgold::cpu {

// Direct and Winograd convolution both consist of `points` GEMMs per group. Each multiplies a
// matrix of `rows` (pixels or tiles) by `depth` with a matrix of `depth` by filters.
struct Workload {
  int64_t rows;
  int64_t depth;  // In words.
  int64_t points = 1;
  GemmKind gemm_kind;
  // Per row and group: the cycles to prepare lhs, and its size.
  double input_cycles;
  double input_bytes;
  double block_cycles;   // Per block and group.
  double output_cycles;  // Per row and vector of filters.
  double outputs = 1;    // Pixels per row.
  double output_bytes;   // Per row and panel. It stays in the cache until the block ends.
};

// Threads form a grid of row_partitions by panel_partitions. Each processes its rows in blocks of
// block_rows, so no barrier is needed.
struct Schedule {
  int row_partitions = 1;
  int panel_partitions = 1;
  int64_t block_rows = 0;
  double cycles = std::numeric_limits<double>::infinity();

  int get_thread_count() const { return row_partitions * panel_partitions; }
  Range get_thread_rows(int thread, int64_t rows) const {
    return get_partition(rows, row_partitions, thread / panel_partitions, 2);
  }
  int64_t get_block_count(int thread, int64_t rows) const {
    return ceil_div(get_thread_rows(thread, rows).size(), block_rows);
  }
  // Returns an empty range if `index` is past the thread's last block.
  Range get_block_rows(int thread, int64_t rows, int64_t index) const {
    const Range thread_rows = get_thread_rows(thread, rows);
    return {std::min(thread_rows.begin + index * block_rows, thread_rows.end),
            std::min(thread_rows.begin + (index + 1) * block_rows, thread_rows.end)};
  }
  std::span<const Panel> get_thread_panels(int thread, std::span<const Panel> panels) const {
    const Range range =
        get_partition(std::ssize(panels), panel_partitions, thread % panel_partitions);
    return panels.subspan(range.begin, range.size());
  }
};

Schedule choose_schedule(const Machine& machine, std::span<const Panel> panels,
                         const Workload& workload);

// Returns the cycles to reorder one vector between `image` and the kernels' format.
double estimate_conversion_cycles(const ImageLayout& image, bool is_native);

}  // namespace kernelgold::cpu
