#include "results/comparison.hpp"

namespace kernelgold {
namespace {

struct ScoreRule {
  double Accuracy::* score;
  double min_ratio;
  double floor;
};

// In order of precedence. ACCURACY_SCORES in the reports' changes.py derives the values.
constexpr ScoreRule score_rules[] = {{&Accuracy::rms, 1.5, 0.01}, {&Accuracy::max, 2.6, 0.1}};

bool violates_expectation(const Result& result) {
  return result.failure && result.failure->check == "expectation";
}

}  // namespace

AccuracyChange classify_accuracy_change(const Accuracy& before, const Accuracy& after) {
  for (const auto& [score, min_ratio, floor] : score_rules) {
    const double ratio = std::max(after.*score, floor) / std::max(before.*score, floor);
    if (ratio >= min_ratio) return AccuracyChange::worse;
    if (ratio <= 1 / min_ratio) return AccuracyChange::better;
  }
  return AccuracyChange::same;
}

bool Comparison::is_new_failure() const {
  if (candidate.status == Status::unsupported) {
    return base.status == Status::pass &&
           base.engine().format_label() == candidate.engine().format_label();
  }
  // A base that was not run, or that only violates an expectation, has not shown a kernel's fault.
  const bool base_failed = base.failed() && !base.message.contains(HangMonitor::skip_message) &&
                           (!violates_expectation(base) || violates_expectation(candidate));
  return candidate.failed() && !base_failed;
}

bool Comparison::is_regression() const {
  return is_new_failure() || lost_accuracy ||
         (ratio && (ratio->change == Change::slower || ratio->is_unresolved_slowdown));
}

AccuracyChange Comparison::get_accuracy_change() const {
  if (base.status != Status::pass || candidate.status != Status::pass || !base.accuracy ||
      !candidate.accuracy) {
    return AccuracyChange::same;
  }
  return classify_accuracy_change(*base.accuracy, *candidate.accuracy);
}

}  // namespace kernelgold
