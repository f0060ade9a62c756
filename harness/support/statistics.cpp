#include "support/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace kernelgold {
namespace {

// Returns the null distribution of the signed-rank statistic if `ranked`, or else of the sign test.
std::vector<double> compute_null_distribution(size_t count, bool ranked) {
  std::vector<double> probabilities{1.0};
  for (size_t item = 1; item <= count; ++item) {
    const size_t weight = ranked ? item : 1;
    probabilities.resize(probabilities.size() + weight);
    for (size_t sum = probabilities.size(); sum-- > 0;) {
      probabilities[sum] =
          (probabilities[sum] + (sum >= weight ? probabilities[sum - weight] : 0)) / 2;
    }
  }
  return probabilities;
}

// Returns the number of smallest values whose total probability is at most `tail_probability`.
size_t count_tail_values(std::span<const double> probabilities, double tail_probability) {
  size_t length = 0;
  double total = probabilities[0];
  while (total <= tail_probability) total += probabilities[++length];
  return length;
}

}  // namespace

double compute_median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

double compute_geometric_mean(std::span<const double> values) {
  double logs = 0;
  for (const double value : values) logs += std::log(value);
  return std::exp(logs / static_cast<double>(values.size()));
}

Interval compute_median_interval(std::vector<double> values) {
  std::ranges::sort(values);
  const size_t tail = std::max<size_t>(
      count_tail_values(compute_null_distribution(values.size(), false), 0.025), 1);
  return {values[tail - 1], values[values.size() - tail]};
}

SignedRanks::SignedRanks(std::span<const double> differences) : count_(differences.size()) {
  for (size_t first = 0; first < count_; ++first) {
    for (size_t second = first; second < count_; ++second) {
      averages_.push_back((differences[first] + differences[second]) / 2);
    }
  }
  std::ranges::sort(averages_);
}

Interval SignedRanks::compute_interval(double tail_probability) const {
  thread_local std::map<size_t, std::vector<double>> cache;
  std::vector<double>& probabilities = cache[count_];
  if (probabilities.empty()) probabilities = compute_null_distribution(count_, true);
  const size_t tail = count_tail_values(probabilities, tail_probability);
  if (tail == 0) return {-INFINITY, INFINITY};
  return {averages_[tail - 1], averages_[averages_.size() - tail]};
}

}  // namespace kernelgold
