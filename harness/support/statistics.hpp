// Nonparametric estimators, because timings have heavy tails.
#pragma once

#include <span>
#include <vector>

namespace kernelgold {

struct Interval {
  double low;
  double high;
};

double compute_median(std::vector<double> values);
double compute_geometric_mean(std::span<const double> values);

// Uses order statistics, with at least 95% confidence for six or more values. For fewer it returns
// their range, which has 94% confidence for five and 75% for three.
Interval compute_median_interval(std::vector<double> values);

// The Hodges-Lehmann estimate of a symmetric distribution's centre, with the intervals that invert
// Wilcoxon's signed-rank test. Timing differences of identical code in random order are symmetric.
class SignedRanks {
 public:
  explicit SignedRanks(std::span<const double> differences);

  double estimate_centre() const { return compute_median(averages_); }
  // The centre lies beyond each end with at most `tail_probability`. The interval is infinite if
  // there are too few values.
  Interval compute_interval(double tail_probability) const;

 private:
  size_t count_;
  std::vector<double> averages_;  // The sorted Walsh averages.
};

}  // namespace kernelgold
