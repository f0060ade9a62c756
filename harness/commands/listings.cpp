// The commands that only print information.
#include <iostream>
#include <print>

#include "commands/commands.hpp"
#include "commands/python.hpp"
#include "kernelgold/operators/registry.hpp"
#include "output/terminal.hpp"
#include "support/text.hpp"

namespace kernelgold {
namespace {

Json serialize_arguments(const std::vector<ArgSpec>& specs) {
  Json list;
  for (const auto& [name, optional, variadic, constant] : specs)
    list.push_back({name, optional, variadic, constant});
  return list;
}

Json serialize_spec(const Problem& problem) try {
  const Description description = describe(problem);
  const OperatorDef& definition = find_operator(problem.op);
  Json spec{{"inputs", serialize_arguments(definition.inputs)},
            {"outputs", serialize_arguments(definition.outputs)},
            {"operations", description.operations}};
  for (const OutputSpec& output : description.outputs) {
    Json model{{"copies_bits", std::holds_alternative<BitExact>(output.error_model)}};
    if (const auto* sum = std::get_if<SumBound>(&output.error_model)) {
      model["sum"] = {{"terms", sum->term_count},
                      {"weights", sum->has_weights},
                      {"squares", sum->squares_inputs}};
    }
    spec["error_models"].push_back(model);
  }
  return spec;
} catch (const std::runtime_error& error) {
  return {{"invalid", error.what()}};
}

}  // namespace

int print_engines(const Settings& settings) {
  std::vector<Row> rows;
  for (const std::string& name :
       settings.engines.empty() ? list_bundled_engines() : settings.engines) {
    const EngineSpec engine = inspect_engine(name, settings.check.worker);
    const auto& reason = engine.unavailable_reason;
    Row details{reason ? "unavailable: " + *reason : "available", engine.info.library,
                engine.info.device};
    std::erase(details, "");
    rows.push_back({name, join(details, "; ")});
    if (!engine.info.variants.empty())
      rows.push_back({"", "variants: " + join(engine.info.variants, " ")});
  }
  print_table(rows, 2);
  return exit_success;
}

int print_cases(const Settings& settings) {
  std::vector<Row> rows;
  for (const Case& test_case : select_cases(settings.selection, index_with_python)) {
    rows.push_back({test_case.full_name(), test_case.op, std::string(name(test_case.dtype)),
                    std::string(name(test_case.tier))});
  }
  print_table(rows, 4);
  return exit_success;
}

// Maps each JSON problem on standard input to the C++ spec, for comparison with the generators'.
int print_problem_specs(const Settings& /*settings*/) {
  for (std::string line; std::getline(std::cin, line);) {
    std::println("{}", dump_json(serialize_spec(parse_json(line))));
  }
  return exit_success;
}

}  // namespace kernelgold
