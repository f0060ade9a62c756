// The vectorized inner loop of verification.
#pragma once

#include <span>

#include "verification/tolerance.hpp"

namespace kernelgold {

struct ScoreSummary {
  double max = 0;
  double square_sum = 0;  // Not finite if any score is not finite, and then `max` is invalid.
  int64_t unsaturated_count = 0;
};

// Writes the scores of `count` elements, as BlockTolerance defines them. A non-finite operand gives
// a non-finite score, which the caller must resolve.
ScoreSummary score_elements(const BlockTolerance& tolerance, const float* actual,
                            const double* expected, const double* norms, size_t count,
                            double* scores);

}  // namespace kernelgold
