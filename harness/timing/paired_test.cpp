#include "timing/paired_test.hpp"

#include <cmath>

namespace kernelgold {
namespace {

// Divided equally among the cases, and among each case's analyses (Bonferroni).
constexpr double false_alarms_per_run = 0.01;
constexpr int interim_count = 4;
constexpr double interim_growth = 1.5;
// `same` raises no alarm, so it is tested after every pair, at this level.
constexpr double false_same_rate = 0.005;

}  // namespace

PairedTest::PairedTest(size_t cases, double threshold_percent)
    : threshold_(std::log1p(threshold_percent / 100)),
      false_alarm_rate_(false_alarms_per_run / double(std::max<size_t>(cases, 1)) /
                        (interim_count + 1)) {
  // All n pairs have one sign with probability 2^-n. Two more pairs allow for a small outlier.
  double pairs = std::ceil(-std::log2(false_alarm_rate_)) + 2;
  for (int index = 0; index < interim_count; ++index, pairs *= interim_growth) {
    interim_pair_counts_.push_back(static_cast<size_t>(pairs));
  }
}

Change PairedTest::decide_early(std::span<const double> log_ratios) const {
  const SignedRanks ranks(log_ratios);
  const Interval loose = ranks.compute_interval(false_same_rate);
  if (loose.low > -threshold_ && loose.high < threshold_) return Change::same;
  if (!std::ranges::contains(interim_pair_counts_, log_ratios.size())) return Change::inconclusive;
  // In an interim analysis, the entire interval must be beyond the threshold.
  const Interval strict = ranks.compute_interval(false_alarm_rate_);
  if (strict.low > threshold_) return Change::slower;
  return strict.high < -threshold_ ? Change::faster : Change::inconclusive;
}

// The change must be significant, and beyond the threshold with 95% confidence.
Change PairedTest::decide_final(std::span<const double> log_ratios) const {
  const SignedRanks ranks(log_ratios);
  const Interval strict = ranks.compute_interval(false_alarm_rate_);
  const Interval loose = ranks.compute_interval(0.05);
  if (strict.low > 0 && loose.low > threshold_) return Change::slower;
  if (strict.high < 0 && loose.high < -threshold_) return Change::faster;
  return loose.low > -threshold_ && loose.high < threshold_ ? Change::same : Change::inconclusive;
}

}  // namespace kernelgold
