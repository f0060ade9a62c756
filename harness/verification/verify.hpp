// Compares a plan's outputs with the golden, by each output's error model.
#pragma once

#include <optional>

#include "cases/golden.hpp"

namespace kernelgold {

struct Accuracy {
  double max;
  double rms;
  double max_limit;
  double rms_limit;
};

struct WorstElement {
  size_t output_index;
  std::string output_name;
  Shape index;
  double expected;
  double actual;
  double score;  // Infinite in an exact comparison.
};

struct Verification {
  std::string error_message;          // Empty if the outputs are correct.
  std::optional<Accuracy> accuracy;   // Of the first failing output, or else the least accurate.
  std::optional<WorstElement> worst;  // Of the first failing output.
  int64_t mismatch_count = 0;
  int64_t element_count = 0;

  bool passed() const { return error_message.empty(); }
};

// For each output, each element's score divided by its limit. A ratio above 1 is a mismatch.
using ErrorRatios = std::vector<std::vector<float>>;

// `outputs` are channels first. Fills `error_ratios` unless it is null.
Verification verify_outputs(const Golden& golden, const Declaration& plan,
                            std::span<const std::byte* const> outputs,
                            ErrorRatios* error_ratios = nullptr);

// Returns an error message if the plan declares less precision than the case allows.
std::optional<std::string> check_precision(const Golden& golden, const Declaration& plan);
// Returns the reason if no output of this plan could be verified.
std::optional<std::string> check_verifiable(const Golden& golden, const Declaration& plan);

}  // namespace kernelgold
