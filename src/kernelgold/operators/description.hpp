// The operator-independent description of a problem, from which the harness works.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "kernelgold/operators/window.hpp"

namespace kernelgold {

// One pointer per tensor, in the problem's order and in each tensor's own layout.
using InputPointers = std::span<const void* const>;
using OutputPointers = std::span<void* const>;

// The output is a copy of input bits.
struct BitExact {};

// The output has one correct value. NaN payloads and the sign of zero are not compared.
struct ValueExact {};

// The operands of consecutive output elements that share their weights and bias.
struct OperandBlock {
  double weight_norm;  // The 2-norm, scaled to the output's stored units.
  double bias_magnitude;
  // The 2-norm of each element's data operands. Infinity exempts the element from verification.
  std::span<const double> data_norms;
};

class OperandNorms {
 public:
  virtual ~OperandNorms() = default;
  // The blocks cover the output in channels-first order. Each is valid until the next call.
  virtual OperandBlock compute_next_block() = 0;
};

// The terms of one output element, which are products of real values. A bias is one more term.
struct ElementTerms {
  std::vector<std::pair<double, double>> operands;
  double output_scale;  // The derivative of the stored output with respect to their sum.
};

// Each output element is a rounded sum. docs/verdict.md derives the bound on its error.
struct SumBound {
  double term_count;            // The maximum over all elements.
  bool has_weights = false;     // The terms are products, so Winograd and FFT apply.
  bool squares_inputs = false;  // The result is the square root of a sum of squares.
  DType operand_dtype;
  Activation activation;
  Arithmetic min_precision;
  // The inputs are channels first, and must outlive the result.
  std::function<std::unique_ptr<OperandNorms>(InputPointers, AlgorithmClass, const TileShape&)>
      make_norms;
  // The inputs and the element's index are channels first.
  std::function<ElementTerms(InputPointers, int64_t index)> list_terms;
};

using ErrorModel = std::variant<BitExact, ValueExact, SumBound>;

// The indices of a spatial axis whose windows extend beyond the input.
struct BorderRanges {
  std::array<std::string_view, 2> names;  // "left", "right"
  int64_t leading_end;
  int64_t trailing_begin;
};

// The terms in which a diagnosis refers to one axis of an output.
struct AxisSpec {
  std::string name;             // "width"
  std::string index_name;       // "columns"
  std::string_view group_name;  // "images" or "groups", if the axis has groups of `group_size`.
  int64_t group_size = 0;
  std::optional<BorderRanges> borders;  // For spatial axes, which come last.
};

struct OutputSpec {
  ErrorModel error_model;
  std::vector<AxisSpec> axes;  // Empty if the axes are known only by their numbers.
};

struct Description {
  double operations = 0;  // Multiplications and additions of a direct algorithm.
  double bytes = 0;       // The total size of all tensors.
  std::vector<OutputSpec> outputs;
};

// Throws Invalid for an invalid problem, and Unsupported for an unknown operator or attribute.
Description describe(const Problem& problem);

}  // namespace kernelgold
