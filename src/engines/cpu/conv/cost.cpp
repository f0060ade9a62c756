#include "engines/cpu/conv/cost.hpp"

namespace kernelgold::cpu {
namespace {

// Returns the cycles per byte for one core to read `bytes` sequentially. The measured bandwidth is
// 12 bytes per cycle up to a quarter of L3, and 6 from three quarters of L3.
double estimate_cycles_per_byte(const Machine& machine, double bytes) {
  return std::clamp(2 * bytes / static_cast<double>(machine.l3_bytes) + 0.5, 1.0, 2.0) / 12;
}

// Returns the GEMM cycles for `rows` rows, per point and per vector of columns. The plain kernel
// issues two FMAs per cycle.
double estimate_gemm_cycles(const KernelTable& kernels, const Panel& panel,
                            const Workload& workload, int64_t rows) {
  if (workload.gemm_kind == GemmKind::fused) {
    // The fused kernel is limited by two loads per cycle: it needs one per tile and one for
    // weights.
    const int tiles = get_fused_tile_count(kernels.panel_vectors);
    return ceil_div(rows, tiles) * (tiles + 1) * 0.5 * workload.depth / panel.step;
  }
  if (workload.gemm_kind == GemmKind::plain) {
    return round_up(rows, 2) * (0.5 * workload.depth / panel.step + (panel.step == 1 ? 1.5 : 4.5));
  }
  // The fast inner product needs 0.375 cycles per word in theory. Narrow panels are load-bound.
  const int64_t vectors = panel.width / kernels.lanes;
  const double cycles_per_word = vectors > 2 ? 0.39 : vectors == 2 ? 0.42 : 0.6;
  return FastInnerProductTiles(vectors).get_padded_row_count(rows) *
         (cycles_per_word * workload.depth + 3.5);
}

double estimate_cycles(const Machine& machine, std::span<const Panel> all_panels,
                       const Workload& workload, const Schedule& schedule) {
  // Thread 0 has the largest partition.
  const std::span<const Panel> panels = schedule.get_thread_panels(0, all_panels);
  const int64_t thread_rows = schedule.get_thread_rows(0, workload.rows).size();
  const double rows = round_up(thread_rows, 2);
  const double blocks = ceil_div(thread_rows, schedule.block_rows);
  const double groups = panels.back().group + 1;
  const double columns = panels.back().get_end_column();
  const double vectors = columns * panels[0].step / machine.kernels.lanes;
  const double column_bytes = workload.points * workload.depth * word_bytes;

  const auto [full_blocks, remaining_rows] = std::div(thread_rows, schedule.block_rows);
  const double gemm_cycles =
      vectors * workload.points *
      (full_blocks *
           estimate_gemm_cycles(machine.kernels, panels[0], workload, schedule.block_rows) +
       estimate_gemm_cycles(machine.kernels, panels[0], workload, remaining_rows));
  // Per row: two passes over the row, and its fraction of a batch's horizontal reduction.
  const double normalization_cycles =
      workload.gemm_kind == GemmKind::fast_inner_product
          ? workload.points * (10 + 6.5 * ceil_div(workload.depth, machine.kernels.lanes))
          : 0;
  const double weight_bytes = columns * column_bytes;
  const double block_bytes = schedule.block_rows * (workload.input_bytes + workload.output_bytes);
  const double l2_capacity = 0.75 * machine.l2_bytes;
  const double weight_passes = block_bytes + weight_bytes <= l2_capacity            ? 0
                               : block_bytes + weight_bytes / groups <= l2_capacity ? 1
                                                                                    : blocks;
  const double total_weight_bytes = all_panels.back().get_end_column() * column_bytes;
  const double weight_load_cycles =
      weight_passes * weight_bytes * estimate_cycles_per_byte(machine, total_weight_bytes);

  // A block's intermediate data spills to L3 once it exceeds l2_capacity.
  const double spilled_fraction = std::clamp(
      (block_bytes + std::min(weight_bytes / groups, block_bytes) - l2_capacity) / l2_capacity, 0.0,
      1.0);
  const double l3_occupancy =
      std::min(block_bytes * schedule.get_thread_count() / machine.l3_bytes, 1.0);
  const double spill_cycles =
      spilled_fraction * rows *
      (groups * workload.input_bytes + std::ssize(panels) * workload.output_bytes) *
      (0.02 + 0.3 * l3_occupancy);
  // Threads that partition the filters write interleaved cache lines, and each one's hardware
  // prefetcher invalidates the others' lines.
  const double false_sharing_cycles =
      schedule.panel_partitions > 1 ? rows * workload.outputs * std::min(vectors, 8.0) * 8 : 0;
  // Prefetching overlaps most of the shorter of gemm_cycles and weight_load_cycles with the longer.
  // The fast inner product leaves less cache bandwidth for it.
  const double exposed_fraction = workload.gemm_kind == GemmKind::fast_inner_product ? 0.5 : 0.15;
  return std::max(gemm_cycles, weight_load_cycles) +
         exposed_fraction * std::min(gemm_cycles, weight_load_cycles) + spill_cycles +
         false_sharing_cycles + blocks * groups * workload.block_cycles +
         rows * (groups * (workload.input_cycles + normalization_cycles) +
                 vectors * workload.output_cycles) +
         (schedule.get_thread_count() > 1 ? fork_join_cycles : 0);
}

}  // namespace

Schedule choose_schedule(const Machine& machine, std::span<const Panel> panels,
                         const Workload& workload) {
  Schedule best;
  for (int threads = machine.threads; threads > 0; threads /= 2) {
    for (int panel_partitions = 1;
         panel_partitions <= std::min<int64_t>(threads, std::ssize(panels)); ++panel_partitions) {
      if (threads % panel_partitions != 0) continue;
      Schedule schedule{threads / panel_partitions, panel_partitions};
      const int64_t rows = schedule.get_thread_rows(0, workload.rows).size();
      for (const int64_t target_block_rows : {12, 24, 48, 96, 192, 384, 768, 1536}) {
        // Blocks are equal and consist of full tiles. Up to 25% extra rows do not add a block.
        const int64_t blocks = ceil_div(rows, target_block_rows + target_block_rows / 4);
        schedule.block_rows =
            blocks == 1 ? rows
                        : round_up(ceil_div(rows, std::max(blocks, rows / target_block_rows)),
                                   tile_rows_multiple / 2);
        if (blocks > 4) schedule.block_rows = target_block_rows;
        schedule.cycles = estimate_cycles(machine, panels, workload, schedule);
        if (schedule.cycles < best.cycles) best = schedule;
        if (blocks == 1) break;
      }
    }
  }
  return best;
}

double estimate_conversion_cycles(const ImageLayout& image, bool is_native) {
  return is_native ? 0 : image.planar ? 6 : 2;
}

}  // namespace kernelgold::cpu
