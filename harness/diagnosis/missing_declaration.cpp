#include "diagnosis/missing_declaration.hpp"

#include "kernelgold/errors.hpp"
#include "verification/verify.hpp"

namespace kernelgold {
namespace {

using DeclarationChange = std::pair<std::string, Declaration>;

// The narrowest changes come first.
std::vector<DeclarationChange> list_declaration_changes(const Golden& golden, size_t output_index,
                                                        const Declaration& plan) {
  std::vector<DeclarationChange> changes;
  const auto add = [&](const auto&... text) -> Declaration& {
    return changes.emplace_back(concat(text...), plan).second;
  };
  const Tensor& y = golden.problem.outputs[output_index];
  if (is_quantized(y.dtype)) {
    for (size_t index = 0; index < EnumNames<IntegerRounding>::all.size(); ++index) {
      const auto rule = static_cast<IntegerRounding>(index);
      add("integer_rounding = ", name(rule)).integer_rounding = rule;
    }
    return changes;
  }
  add("drops_nan = true").drops_nan = true;
  add("flushes_subnormals = true").flushes_subnormals = true;
  if (y.dtype != DType::f32) {
    add("rounds_before_bias = true").rounds_before_bias = true;
    add("truncates_output = true").truncates_output = true;
  }
  const SumBound* sum = golden.find_sum_bound(output_index);
  if (sum == nullptr) return changes;
  for (const Arithmetic arithmetic : {Arithmetic::tf32, Arithmetic::f16}) {
    if (arithmetic > sum->min_precision) break;
    add("arithmetic = ", name(arithmetic)).arithmetic = arithmetic;
  }
  if (!sum->has_weights || plan.algorithm_class == AlgorithmClass::fft) return changes;
  for (const int tile : {1, 2, 4, 8}) {
    Declaration& changed = add("algorithm_class = winograd, with a tile of ", tile);
    changed.algorithm_class = AlgorithmClass::winograd;
    changed.tile = {tile, tile, tile};
  }
  return changes;
}

}  // namespace

std::string find_missing_declaration(const Golden& golden, const Declaration& plan,
                                     std::span<const std::byte* const> outputs,
                                     size_t output_index) {
  for (const auto& [text, changed] : list_declaration_changes(golden, output_index, plan)) {
    if (changed != plan && verify_outputs(golden, changed, outputs).passed()) return text;
  }
  return "";
}

}  // namespace kernelgold
