#pragma once

#include <cstdint>

namespace kernelgold {

// Runs f32 multiply-adds at this core's peak rate, and returns the number of operations.
double run_multiply_adds(int64_t step_count);

}  // namespace kernelgold
