#include <gtest/gtest.h>

#include <cmath>
#include <map>
#include <numeric>
#include <random>

#include "timing/paired_test.hpp"

namespace kernelgold {
namespace {

std::vector<double> make_sequence(int count) {
  std::vector<double> values(count);
  std::iota(values.begin(), values.end(), 1);
  return values;
}

TEST(MedianInterval, UsesTheOrderStatisticsOfTheSignTest) {
  EXPECT_EQ(compute_median_interval(make_sequence(3)).low, 1);
  EXPECT_EQ(compute_median_interval(make_sequence(9)).low, 2);
  EXPECT_EQ(compute_median_interval(make_sequence(20)).low, 6);
  EXPECT_EQ(compute_median_interval(make_sequence(20)).high, 15);
}

TEST(SignedRanks, AgreesWithTheTableOfCriticalValues) {
  // For ten values the two-sided 5% point is 8, so the interval starts at the ninth average:
  // 1, 1.5, 2, 2, 2.5, 2.5, 3, 3, 3.
  const SignedRanks ranks(make_sequence(10));
  EXPECT_EQ(ranks.estimate_centre(), 5.5);
  EXPECT_EQ(ranks.compute_interval(0.025).low, 3);
  EXPECT_EQ(ranks.compute_interval(0.025).high, 8);
  EXPECT_TRUE(std::isinf(SignedRanks(make_sequence(5)).compute_interval(0.025).high));
}

// Simulates complete comparisons of one case, with heavy-tailed noise of about 4% on each pair.
std::map<Change, int> simulate_comparisons(double true_ratio, size_t cases, double threshold,
                                           int run_count) {
  std::mt19937 rng(7);
  std::student_t_distribution noise(4.0);
  const PairedTest test(cases, threshold);
  std::map<Change, int> counts;
  for (int run = 0; run < run_count; ++run) {
    std::vector<double> pairs;
    Change change = Change::inconclusive;
    while (change == Change::inconclusive && pairs.size() < 60) {
      pairs.push_back(std::log(true_ratio) + 0.03 * noise(rng));
      change = test.decide_early(pairs);
    }
    ++counts[change == Change::inconclusive ? test.decide_final(pairs) : change];
  }
  return counts;
}

TEST(PairedTest, KeepsFalseAlarmsUnderOnePercentWithoutAThreshold) {
  EXPECT_LE(simulate_comparisons(1, 1, 1e-6, 600)[Change::slower], 6);
}

TEST(PairedTest, FindsChangesOfFivePercentAmongManyCases) {
  EXPECT_GE(simulate_comparisons(1.05, 24, 2, 100)[Change::slower], 90);
  EXPECT_GE(simulate_comparisons(1 / 1.05, 24, 2, 100)[Change::faster], 90);
}

TEST(PairedTest, LetsAChangeBelowTheThresholdPass) {
  EXPECT_EQ(simulate_comparisons(1.05, 24, 10, 100)[Change::same], 100);
}

}  // namespace
}  // namespace kernelgold
