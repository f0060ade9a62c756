// Split: each thread copies one range of the input to the outputs.
#include "engines/cpu/plans.hpp"

namespace kernelgold::cpu {
namespace {

class SplitPlan : public Plan {
 public:
  SplitPlan(const Machine& machine, const Split& split)
      : stacked_(split.stacked),
        row_count_(split.outer()),
        block_bytes_(machine.l2_bytes / 16),
        thread_count_(machine.choose_thread_count(static_cast<double>(split.x.bytes()) /
                                                  cache_line_bytes * 2)) {
    for (const int64_t size : split.sizes) {
      part_offsets_.push_back(part_offsets_.back() + size * split.inner() * size_of(split.x.dtype));
    }
    // Non-temporal stores avoid reading outputs into a cache that cannot hold them.
    const bool nontemporal = machine.exceeds_cache(static_cast<int64_t>(split.x.bytes()));
    copy_rows_ = nontemporal ? machine.kernels.copy_rows_nontemporal : machine.kernels.copy_rows;
    declaration.algorithm = nontemporal ? "streaming copy" : "copy";
  }

  void run() override {
    if (row_count_ == 0) return;
    const int64_t row_bytes = part_offsets_.back();
    run_in_parallel(thread_count_, [&](int thread) {
      if (row_count_ < 8 * thread_count_) {
        copy_to_outputs({0, row_count_},
                        get_partition(row_bytes, thread_count_, thread, cache_line_bytes));
      } else {
        // A block of input rows stays in L2 while it is copied to each output in turn.
        const Range rows = get_partition(row_count_, thread_count_, thread);
        const int64_t block_rows = ceil_div(block_bytes_, row_bytes);
        for (int64_t row = rows.begin; row < rows.end; row += block_rows) {
          copy_to_outputs({row, std::min(row + block_rows, rows.end)}, {0, row_bytes});
        }
      }
      fence_nontemporal_stores();
    });
  }

 private:
  void copy_to_outputs(Range rows, Range columns) const {
    const int64_t row_bytes = part_offsets_.back();
    for (size_t part = 0; part + 1 < part_offsets_.size(); ++part) {
      const int64_t part_bytes = part_offsets_[part + 1] - part_offsets_[part];
      const Range overlap{std::max(columns.begin, part_offsets_[part]),
                          std::min(columns.end, part_offsets_[part + 1])};
      if (overlap.size() <= 0) continue;
      std::byte* output = static_cast<std::byte*>(buffers.outputs[stacked_ ? 0 : part]) +
                          (stacked_ ? row_count_ * part_offsets_[part] : 0);
      // Each call writes one contiguous range.
      const int64_t rows_per_call = overlap.size() == part_bytes ? rows.size() : 1;
      for (int64_t row = rows.begin; row < rows.end; row += rows_per_call) {
        copy_rows_({.src = static_cast<const std::byte*>(buffers.inputs[0]) + row * row_bytes +
                           overlap.begin,
                    .src_stride = row_bytes,
                    .dst = output + row * part_bytes + overlap.begin - part_offsets_[part],
                    .dst_stride = part_bytes,
                    .rows = rows_per_call,
                    .columns = overlap.size()});
      }
    }
  }

  bool stacked_;
  int64_t row_count_;
  int64_t block_bytes_;
  int thread_count_;
  // The byte offset of each part within an input row, followed by the row's size.
  std::vector<int64_t> part_offsets_{0};
  ReorderKernel copy_rows_;
};

}  // namespace

std::unique_ptr<Plan> make_split_plan(const Machine& machine, const Split& split) {
  return std::make_unique<SplitPlan>(machine, split);
}

}  // namespace kernelgold::cpu
