// A cost model for ranking algorithms. The figures are an H100's from its data sheet, and none was
// fitted to a measurement. On a GPU the leading candidates are timed, so an approximation suffices.
#pragma once

#include <algorithm>

#include "gpu/backend.hpp"

namespace kernelgold::gpu {

inline constexpr double launch_cycles = 3000;  // Under 2 microseconds.
inline constexpr double lanes_per_unit = 128;
inline constexpr double bytes_per_unit_cycle = 13;  // 3 TB/s over 132 units at 1.75 GHz.

struct Work {
  double instructions = 0;  // Of all threads.
  double bytes = 0;
  double dependent_loads = 0;  // The length of one thread's chain of dependent loads.
};

inline double estimate_cycles(const Work& work, const Target& target) {
  return launch_cycles + work.dependent_loads * target.load_cycles +
         std::max(work.instructions / lanes_per_unit, work.bytes / bytes_per_unit_cycle) /
             target.units;
}

}  // namespace kernelgold::gpu
