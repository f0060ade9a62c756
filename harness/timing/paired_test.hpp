// A sequential test of paired timings, which controls the false alarm rate of an entire run.
#pragma once

#include <cmath>

#include "results/comparison.hpp"

namespace kernelgold {

class PairedTest {
 public:
  static constexpr size_t max_pair_count = 100;

  PairedTest(size_t cases, double threshold_percent);

  // With fewer pairs, no change can be significant.
  size_t get_min_pair_count() const { return interim_pair_counts_.front(); }
  // Call after each pair until the result is conclusive. The values are log(new / base).
  Change decide_early(std::span<const double> log_ratios) const;
  // Call once, for a case that is undecided when the budget is spent.
  Change decide_final(std::span<const double> log_ratios) const;
  // Whether the estimated ratio is more than `factor` times the threshold's, significantly or not.
  bool seems_slower(std::span<const double> log_ratios, double factor) const {
    return SignedRanks(log_ratios).estimate_centre() > threshold_ + std::log(factor);
  }

 private:
  double threshold_;
  double false_alarm_rate_;  // Per case and per analysis.
  std::vector<size_t> interim_pair_counts_;
};

}  // namespace kernelgold
