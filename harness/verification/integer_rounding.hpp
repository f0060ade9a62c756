// Checks of an 8-bit output's rounding that a per-element bound cannot express.
#pragma once

#include "cases/golden.hpp"

namespace kernelgold {

// Returns the indices of the ties that were not rounded by `rule`. Only Bound::exact guarantees
// that a kernel sees a tie as one, so the result is empty for other goldens.
std::vector<int64_t> find_misrounded_ties(const Golden& golden, size_t output_index,
                                          IntegerRounding rule, const std::byte* actual);

// Returns an error message if the rounding is biased, as truncation is, or else an empty string.
std::string check_rounding_bias(const Golden& golden, size_t output_index, const std::byte* actual);

}  // namespace kernelgold
