#pragma once

#include <cstdint>

namespace kernelgold {

// The byte that fills outputs and workspaces before a run. `nan` is NaN in every float type.
// `finite` is a large finite value, for outputs where NaN is correct or a maximum would drop it.
enum class Poison : uint8_t { nan = 0xff, finite = 0x7b };

}  // namespace kernelgold
