// Launches kernels/split.cl.
#include <numeric>

#include "gpu/algorithms.hpp"
#include "gpu/narrow.hpp"

namespace kernelgold::gpu {
namespace {

// The input as rows of units, each as wide as the parts' sizes allow.
class Splitter {
 public:
  Splitter(const Split& split, LaunchPlan& plan) : plan_(plan), row_count_(split.outer()) {
    const auto inner_bytes = static_cast<int64_t>(split.inner() * size_of(split.x.dtype));
    for (const int64_t size : split.sizes) unit_bytes_ = std::gcd(unit_bytes_, size * inner_bytes);
    for (size_t part = 0; part < split.sizes.size(); ++part) {
      const int64_t size = split.sizes[part] * inner_bytes / unit_bytes_;
      const auto offset = static_cast<int64_t>(
          split.stacked ? part * row_count_ * size : plan.outputs().offset(part) / unit_bytes_);
      parts_.push_back({row_length_, size, offset});
      row_length_ += size;
    }
  }

  void add_launches(int64_t limit) {
    if (row_length_ <= limit) return add_complete_rows(limit);
    for (int64_t row = 0; row < row_count_; ++row) {
      for (const Part& part : parts_) {
        add_copy(row * row_length_ + part.start, part.target + row * part.size, part.size, limit);
      }
    }
  }

 private:
  struct Part {
    int64_t start, size, target;
  };

  void add_complete_rows(int64_t limit) {
    SplitArguments arguments{.parts = static_cast<unsigned>(parts_.size()),
                             .row = make_divisor(row_length_)};
    device::Address table = nullptr;
    if (std::ranges::all_of(parts_,
                            [&](const Part& part) { return part.size == parts_[0].size; })) {
      arguments.equal_size = make_divisor(parts_[0].size);
      arguments.equal_pitch = parts_.size() > 1 ? parts_[1].target : 0;
    } else {
      std::vector<SplitPart> entries;
      for (const auto& [start, size, target] : parts_) {
        entries.push_back({static_cast<unsigned>(start), static_cast<unsigned>(size), target});
      }
      table = plan_.add_constant("table of parts", device::bytes_of(entries));
    }
    for (const auto [first, rows] : partition_batch(row_count_, row_length_, limit)) {
      arguments.units = rows * row_length_;
      arguments.first_row = first;
      add_launch(arguments, table, first * row_length_, 0);
    }
  }

  // Copies `size` units of a row that exceeds `limit`, as a split into one part.
  void add_copy(int64_t from, int64_t to, int64_t size, int64_t limit) {
    for (const auto [first, units] : partition_batch(size, 1, limit)) {
      add_launch({static_cast<unsigned>(units), 1, make_divisor(units), make_divisor(units)},
                 nullptr, from + first, to + first);
    }
  }

  void add_launch(const SplitArguments& arguments, device::Address table, int64_t from,
                  int64_t to) {
    const int lanes = unit_bytes_ >= 8 ? 4 : 1;
    const int type = unit_bytes_ / lanes == 4 ? F32 : unit_bytes_ / lanes == 2 ? F16 : BYTE;
    plan_.add_launch(
        {Source::split, type, lanes},
        ceil_div(ceil_div(arguments.units, SPLIT_UNITS_PER_THREAD), GROUP_THREADS), arguments,
        {.source = plan_.input(0), .table = table, .target = plan_.outputs().get_base_address()},
        {from * unit_bytes_, to * unit_bytes_});
  }

  LaunchPlan& plan_;
  int64_t row_count_;
  int64_t unit_bytes_ = 16;
  int64_t row_length_ = 0;
  std::vector<Part> parts_;
};

}  // namespace

void add_split_candidates(const Split& split, CandidateList& candidates) {
  const size_t bytes = split.x.bytes();
  candidates.add("direct", "split", 0,
                 [=, limit = candidates.target.index_limit](LaunchPlan& plan) {
                   if (bytes > 0) Splitter(split, plan).add_launches(limit);
                 });
  if (split.sizes.size() == 1 && bytes > 0) {
    // The baseline of the memory-bound kernels. Its estimate keeps it from being the default.
    candidates.add("copy", "driver_copy", 1,
                   [=](LaunchPlan& plan) { plan.add_copy(plan.input(0), plan.output(0), bytes); });
  }
}

}  // namespace kernelgold::gpu
