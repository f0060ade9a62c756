// Convolution: cross-correlation with groups, an optional bias and an optional activation.
#pragma once

#include "kernelgold/operators/registry.hpp"

namespace kernelgold {

struct Conv {
  static constexpr std::string_view name = "conv";
  static const OperatorDef& get_definition();

  // Throws Invalid, or Unsupported for another operator or an unknown attribute.
  explicit Conv(const Problem& problem);

  Tensor x;
  Tensor weights;  // Filters, channels per group, then the window, in either layout.
  std::optional<Tensor> bias;
  Tensor y;
  int64_t batch;
  int64_t channels;
  int64_t filters;
  int64_t groups;
  Window window;
  Activation activation;
  Arithmetic precision;

  int64_t group_channels() const { return channels / groups; }
  int64_t group_filters() const { return filters / groups; }
  int64_t terms() const { return group_channels() * window.taps(); }
  Description describe() const;
  // `x_data` is in x's layout. It and the constants must outlive the result.
  ExactValue make_exact_value(const void* x_data) const;
};

}  // namespace kernelgold
