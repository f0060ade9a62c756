// The option table. It drives parsing, kernelgold.toml, reproduce commands, the arguments of the
// Python commands, and docs/options.md.
#pragma once

#include "commands/commands.hpp"

namespace kernelgold {

inline constexpr std::string_view default_output_directory = "kernelgold-out";
inline constexpr std::string_view default_history_file = ".kernelgold/history.sqlite";

using OptionValues = std::vector<std::string>;

enum class ValueType { flag, text, path, suite, engine, integer, number };

// A `list` may be repeated or separated by commas. A `repeated` value may contain a comma.
enum class Arity { single, required, list, repeated };

struct OptionDef {
  std::string name;
  std::string value_name;
  std::string key;  // In kernelgold.toml. Empty for an option that is specific to one call.
  ValueType type;
  Arity arity;
  std::string commands;  // Separated by spaces.
  std::string help;
  // Called for each value, or for a flag that is set. Null if only Python commands have the option.
  void (*assign)(Settings&, const std::string& value) = nullptr;
  // Returns the values that reproduce one result. A flag is set if there is any.
  OptionValues (*reproduce)(const Settings&, const Configuration&) = nullptr;
  std::string_view default_path;  // Relative to the directory of kernelgold.toml.

  bool applies_to(const std::string& command) const;
  bool takes_many() const { return arity == Arity::list || arity == Arity::repeated; }
};

const std::vector<OptionDef>& get_options();

// Throws InputError for an invalid value.
void assign_option(const OptionDef& option, const OptionValues& values, Settings& settings);

// `command` is check or bench. The result refers to `settings`.
ReproduceFormatter make_reproduce_formatter(const Settings& settings,
                                            const char* command = "check");

}  // namespace kernelgold
