#include "kernelgold/operators/registry.hpp"

#include "kernelgold/errors.hpp"
#include "kernelgold/operators/conv.hpp"
#include "kernelgold/operators/pool.hpp"
#include "kernelgold/operators/split.hpp"

namespace kernelgold {
namespace {

constexpr std::array registered_operators{Split::get_definition, Pool::get_definition,
                                          Conv::get_definition};

void check_tensors(std::string_view op, const char* role, const std::vector<ArgSpec>& specs,
                   const std::vector<Tensor>& tensors) {
  for (size_t index = 0; index < specs.size(); ++index) {
    const ArgSpec& spec = specs[index];
    const bool present = index < tensors.size();
    invalid_unless(present || spec.optional, op, " needs the ", role, " ", spec.name);
    invalid_unless(!present || !spec.constant || tensors[index].constant, spec.name,
                   " must be a constant");
  }
  invalid_unless(tensors.size() <= specs.size() || specs.back().variadic, op, " cannot have ",
                 tensors.size(), " ", role, "s");
}

}  // namespace

const OperatorDef& find_operator(std::string_view name) {
  for (const auto get_definition : registered_operators) {
    if (get_definition().name == name) return get_definition();
  }
  throw Unsupported(concat("unknown operator '", name, "'"));
}

void check_arguments(const OperatorDef& definition, const Problem& problem) {
  decline_unless(problem.op == definition.name, "no operator '", problem.op, "'");
  check_tensors(problem.op, "input", definition.inputs, problem.inputs);
  check_tensors(problem.op, "output", definition.outputs, problem.outputs);
  for (const Tensor& input : problem.inputs) input.validate();
}

Description describe(const Problem& problem) {
  Description description = find_operator(problem.op).describe_problem(problem);
  for (const auto* tensors : {&problem.inputs, &problem.outputs}) {
    for (const Tensor& tensor : *tensors) description.bytes += static_cast<double>(tensor.bytes());
  }
  return description;
}

}  // namespace kernelgold
