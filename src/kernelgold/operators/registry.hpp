// The definition of an operator. The harness and the reference engine use only this interface.
#pragma once

#include "kernelgold/operators/description.hpp"

namespace kernelgold {

// Optional and variadic arguments come last. Variadic ones are named NAME0, NAME1 and so on.
struct ArgSpec {
  std::string_view name;
  bool optional = false;
  bool variadic = false;
  bool constant = false;
};

// Maps a channels-first index to that output element in stored units, unrounded and unsaturated.
using ExactValue = std::function<double(int64_t)>;

using ReferenceKernel = std::function<void(InputPointers, OutputPointers)>;

// The output that a kernel with one specific bug would compute.
struct FaultHypothesis {
  std::string name;  // "bias missing"
  ExactValue value;
};

struct OperatorDef {
  std::string_view name;
  std::vector<ArgSpec> inputs;
  std::vector<ArgSpec> outputs;
  // Validates the problem. `describe` adds the byte count.
  Description (*describe_problem)(const Problem&);
  // Validates the problem. The kernel sums in double, and rounds each element once.
  ReferenceKernel (*make_reference)(const Problem&);
  // Returns a small problem with the same constants and other extents, which may be invalid.
  Problem (*resize_problem)(Problem);
  // Optional. The most likely come first, and some may equal the correct output. The inputs must
  // outlive the result.
  std::vector<FaultHypothesis> (*list_hypotheses)(const Problem&, InputPointers,
                                                  size_t output_index) = nullptr;
};

// The extent that `resize_problem` gives an output's axis.
constexpr int64_t resize_extent(int64_t extent) { return extent > 4 ? 4 : extent + 1; }

// Throws Unsupported for an unknown name.
const OperatorDef& find_operator(std::string_view name);

// Throws Unsupported if `problem` has another operator, and Invalid if its arguments do not match.
void check_arguments(const OperatorDef& definition, const Problem& problem);

}  // namespace kernelgold
