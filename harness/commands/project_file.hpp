// kernelgold.toml: a project's defaults for options.
#pragma once

#include "commands/options.hpp"

namespace kernelgold {

// The values of one option, with paths relative to the working directory.
struct Preset {
  OptionValues values;
  std::string location;  // "FILE:LINE"
};

using Presets = std::map<std::string, Preset>;  // By option name.

struct ProjectFile {
  fs::path directory;                      // Relative to the working directory.
  std::map<std::string, Presets> presets;  // By command.
};

// Removes each `NAME VALUE` and `NAME=VALUE` from `arguments`, and returns the last value.
std::optional<std::string> extract_option(std::vector<std::string>& arguments,
                                          const std::string& name);

// Returns the file of --settings, none for --no-settings, or else the nearest one between the
// working directory and the checkout's root. Outside a checkout, no parent directory's file is
// used. Removes those two options from `arguments`.
std::optional<fs::path> choose_project_file(std::vector<std::string>& arguments);

// Throws InputError with the file and the line.
ProjectFile read_project_file(const fs::path& file, const std::vector<std::string>& commands);
// Reads only one key of one command, and ignores errors, which read_project_file reports.
ProjectFile read_project_key(const fs::path& file, const std::string& command,
                             const std::string& key);

}  // namespace kernelgold
