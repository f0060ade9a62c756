// Classifies the mismatches of a failed output (docs/checks.md).
#pragma once

#include "cases/golden.hpp"

namespace kernelgold {

struct HeatMap {
  std::string rows;
  std::string columns;
  std::vector<std::vector<float>> values;  // The maximum error ratio of each bin.
};

// A string is empty if nothing significant was found.
struct Diagnosis {
  std::string pattern;
  std::string hypothesis;
  std::string declaration;  // With which the output would pass: "drops_nan = true".
  HeatMap heat_map;
};

// `outputs` are channels first and failed verification. The engine ran in `layout`.
Diagnosis diagnose_outputs(const Golden& golden, const Declaration& plan, Layout layout,
                           std::span<const std::byte* const> outputs);

}  // namespace kernelgold
