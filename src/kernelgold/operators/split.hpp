// Split: copies slices of one tensor along an axis, bit for bit.
#pragma once

#include "kernelgold/operators/registry.hpp"

namespace kernelgold {

struct Split {
  static constexpr std::string_view name = "split";
  static const OperatorDef& get_definition();

  // Throws Invalid, or Unsupported for another operator or an unknown attribute.
  explicit Split(const Problem& problem);

  Tensor x;
  std::vector<Tensor> outputs;
  int axis;  // Not negative.
  Shape sizes;
  bool stacked;  // The parts are consecutive in a single output.

  // In memory, in either layout, x is outer() rows of length x inner() elements, and part i is
  // outer() rows of sizes[i] x inner().
  int64_t length() const { return x.shape[axis]; }
  int64_t inner() const { return x.strides()[axis]; }
  int64_t outer() const { return x.elements() == 0 ? 0 : x.elements() / (length() * inner()); }
};

}  // namespace kernelgold
