// The result of one case, in one layout at one thread count, on both sides of `compare`.
#pragma once

#include "results/result.hpp"
#include "support/statistics.hpp"

namespace kernelgold {

enum class Change { inconclusive, same, faster, slower };

template <>
struct EnumNames<Change> {
  static constexpr auto kind = "verdict";
  static constexpr std::array all{"unsure", "same", "faster", "slower"};
};

// The candidate's time divided by the base's.
struct TimeRatio {
  Change change;
  double estimate;
  Interval interval;  // 95% confidence.
  size_t pair_count;
  bool is_unresolved_slowdown;  // Inconclusive after the last pair, but estimated as far slower.
};

enum class AccuracyChange { same, better, worse };

// The rule of docs/changes.md, which the history's change detection applies too.
AccuracyChange classify_accuracy_change(const Accuracy& before, const Accuracy& after);

struct Comparison {
  Result base;
  Result candidate;
  std::optional<TimeRatio> ratio;  // Present if both sides passed and were timed.
  bool lost_accuracy = false;      // The same engine was less accurate in every repeated check.

  // Whether the sides are builds of one engine, and so would be one series in the history.
  bool is_same_engine() const {
    return base.target.format_label() == candidate.target.format_label();
  }
  // Whether only the candidate fails, or it is a build of the base's engine that lost support.
  bool is_new_failure() const;
  bool is_regression() const;
  // `same` unless both sides passed and have scores.
  AccuracyChange get_accuracy_change() const;
};

}  // namespace kernelgold
