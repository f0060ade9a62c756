// Finds a property that all mismatching values share, regardless of their positions.
#pragma once

#include <functional>

#include "diagnosis/output_diff.hpp"

namespace kernelgold {

struct ErrorPattern {
  std::string text;  // Empty if there is none.
  // Whether the pattern can occur at an element with this expected value; for example, only an
  // expected NaN can be lost. Regions are tested against those elements. Empty means all elements.
  std::function<bool(double)> can_occur_at;
};

ErrorPattern find_error_pattern(const OutputDiff& diff);

// "everywhere, at about 11 bits of precision", if the errors are small and evenly spread.
std::string find_lost_precision(const OutputDiff& diff);

}  // namespace kernelgold
