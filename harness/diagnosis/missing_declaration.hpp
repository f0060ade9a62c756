// Recognises an output that is correct for a declaration that its plan did not make.
#pragma once

#include "cases/golden.hpp"

namespace kernelgold {

// Returns the one change to `plan` with which `outputs` pass, or an empty string.
// `output_index` is that of the failed output.
std::string find_missing_declaration(const Golden& golden, const Declaration& plan,
                                     std::span<const std::byte* const> outputs,
                                     size_t output_index);

}  // namespace kernelgold
