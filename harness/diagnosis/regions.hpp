// Locates the mismatches within an output.
#pragma once

#include "diagnosis/diagnosis.hpp"
#include "diagnosis/error_pattern.hpp"

namespace kernelgold {

// Each phrase, such as "in the channel tail (16 to 18)", holds for every mismatch.
std::vector<std::string> find_regions(const OutputDiff& diff, const ErrorPattern& pattern);

// Uses the two axes along which the mismatches are most concentrated.
HeatMap make_heat_map(const OutputDiff& diff);

}  // namespace kernelgold
