// Runs each of a problem's candidates, and compares it with the direct kernel.
#pragma once

#include <gtest/gtest.h>

#include <random>
#include <set>

#include "gpu/algorithms.hpp"

namespace kernelgold::gpu {

// A problem on small integers, whose direct sums are exact in any order.
class Sample {
 public:
  Sample(Backend& backend, std::string op, DType type, Layout layout, Attributes attributes)
      : problem{.op = std::move(op), .attributes = std::move(attributes)},
        backend_(backend),
        type_(type),
        layout_(layout) {}

  void add_input(const Shape& shape, bool constant = false) {
    Tensor& tensor = problem.inputs.emplace_back(describe_tensor(shape, constant));
    Bytes& values = inputs_.emplace_back(tensor.bytes());
    for (int64_t index = 0; index < tensor.elements(); ++index) {
      store(type_, values.data(), index, static_cast<int>(rng_() % 5) - 2);
    }
    if (constant) tensor.data = values.data();
  }
  void add_output(const Shape& shape) { problem.outputs.push_back(describe_tensor(shape, false)); }
  void add_conv_tensors(const Shape& x, const Shape& weights, const Shape& y) {
    add_input(x);
    add_input(weights, true);
    add_input({weights[0]}, true);
    add_output(y);
  }

  // Runs the variants whose names start with `family`, and returns their algorithms.
  std::set<std::string> expect_to_match_direct(std::string_view family, const Target& target) {
    const PlanCandidates default_candidates =
        list_candidates(problem, backend_, backend_.get_target());
    const std::vector<double> expected =
        run_candidate(*std::ranges::find_if(default_candidates, [](const PlanCandidate& candidate) {
          return candidate.variant == "direct" || candidate.variant == "depthwise";
        }));
    std::set<std::string> algorithms;
    for (const PlanCandidate& candidate : list_candidates(problem, backend_, target)) {
      if (!candidate.variant.starts_with(family)) continue;
      // Above Winograd's rounding and one ulp of an average, and below the error of one term.
      const bool is_inexact = candidate.variant.starts_with("winograd") ||
                              (candidate.variant == "stencil" && problem.op == "pool");
      const double tolerance = is_inexact ? 0.01 : 0;
      const std::vector<double> actual = run_candidate(candidate);
      const auto [actual_value, expected_value] = std::ranges::mismatch(
          actual, expected,
          [&](double first, double second) { return std::abs(first - second) <= tolerance; });
      EXPECT_TRUE(actual_value == actual.end())
          << candidate.algorithm << ": actual " << *actual_value << ", expected " << *expected_value
          << " at index " << actual_value - actual.begin();
      algorithms.insert(candidate.algorithm);
    }
    return algorithms;
  }

  Problem problem;

 private:
  Tensor describe_tensor(const Shape& shape, bool constant) const {
    return {.name = "tensor",
            .dtype = type_,
            .shape = shape,
            .layout = layout_,
            .channel_axis = constant ? -1 : 1,
            .constant = constant};
  }

  std::vector<double> run_candidate(const PlanCandidate& candidate) {
    std::vector<Bytes> outputs;
    Buffers buffers;
    for (const Bytes& input : inputs_) buffers.inputs.push_back(input.data());
    for (const Tensor& output : problem.outputs) {
      buffers.outputs.push_back(outputs.emplace_back(output.bytes(), device::poison).data());
    }
    const auto plan = candidate.make_plan();
    plan->bind(buffers);
    plan->run();
    plan->fetch();
    std::vector<double> values;
    for (const Bytes& output : outputs) {
      for (size_t index = 0; index < output.size() / size_of(type_); ++index) {
        values.push_back(load(type_, output.data(), index));
      }
    }
    return values;
  }

  using Bytes = std::vector<std::byte>;

  Backend& backend_;
  DType type_;
  Layout layout_;
  std::vector<Bytes> inputs_;
  std::mt19937 rng_;
};

inline bool any_contains(const std::set<std::string>& algorithms, std::string_view part) {
  return std::ranges::any_of(
      algorithms, [&](const std::string& algorithm) { return algorithm.contains(part); });
}

}  // namespace kernelgold::gpu
