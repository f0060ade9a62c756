#include "verification/score.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "verification/score.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace kernelgold::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// Scores full vectors starting at `index`, and returns the first index that it did not score.
template <class Tag>
size_t score_vectors(Tag tag, const BlockTolerance& shared_tolerance, const float* actual,
                     const double* expected, const double* norms, size_t index, size_t count,
                     double* scores, ScoreSummary& summary) {
  const BlockTolerance tolerance = shared_tolerance;  // A copy cannot alias the scores.
  const auto exponent_bits = hn::Inf(tag);
  auto largest = hn::Zero(tag);
  auto squares = hn::Zero(tag);
  for (; index + hn::Lanes(tag) <= count; index += hn::Lanes(tag)) {
    const auto exact = hn::LoadU(tag, expected + index);
    const auto computed = hn::PromoteTo(tag, hn::LoadU(hn::Rebind<float, Tag>(), actual + index));
    const auto magnitude = hn::Abs(exact);
    const auto binade =
        hn::And(hn::Max(magnitude, hn::Set(tag, tolerance.smallest_normal)), exponent_bits);
    const auto allowance =
        hn::MulAdd(binade, hn::Set(tag, tolerance.allowance_per_binade),
                   hn::MulAdd(magnitude, hn::Set(tag, tolerance.allowance_per_value),
                              hn::Set(tag, tolerance.allowance)));
    const auto unit =
        hn::MulAdd(hn::LoadU(tag, norms + index), hn::Set(tag, tolerance.unit_per_norm),
                   hn::MulAdd(magnitude, hn::Set(tag, tolerance.unit_per_value),
                              hn::Set(tag, tolerance.unit)));
    const auto excess = hn::Sub(hn::Abs(hn::Sub(computed, exact)), allowance);
    // The comparison is false for NaN, which therefore reaches the sum of squares.
    const auto score = hn::IfThenZeroElse(hn::Le(excess, hn::Zero(tag)), hn::Div(excess, unit));
    hn::StoreU(score, tag, scores + index);
    largest = hn::Max(largest, score);
    squares = hn::MulAdd(score, score, squares);
    summary.unsaturated_count +=
        hn::CountTrue(tag, hn::And(hn::Gt(exact, hn::Set(tag, tolerance.low)),
                                   hn::Lt(exact, hn::Set(tag, tolerance.high))));
  }
  summary.max = std::max(summary.max, hn::GetLane(hn::MaxOfLanes(tag, largest)));
  summary.square_sum += hn::GetLane(hn::SumOfLanes(tag, squares));
  return index;
}

ScoreSummary score_all(const BlockTolerance& tolerance, const float* actual, const double* expected,
                       const double* norms, size_t count, double* scores) {
  ScoreSummary summary;
  const size_t done = score_vectors(hn::ScalableTag<double>(), tolerance, actual, expected, norms,
                                    0, count, scores, summary);
  score_vectors(hn::CappedTag<double, 1>(), tolerance, actual, expected, norms, done, count, scores,
                summary);
  return summary;
}

}  // namespace kernelgold::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kernelgold {

HWY_EXPORT(score_all);

ScoreSummary score_elements(const BlockTolerance& tolerance, const float* actual,
                            const double* expected, const double* norms, size_t count,
                            double* scores) {
  return HWY_DYNAMIC_DISPATCH(score_all)(tolerance, actual, expected, norms, count, scores);
}

}  // namespace kernelgold
#endif
