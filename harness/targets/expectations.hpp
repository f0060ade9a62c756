// The cases that an engine is known to support or to fail (docs/checks.md).
#pragma once

#include <map>

#include "support/files.hpp"

namespace kernelgold {

struct Expectation {
  // For each field of a result, such as `op`, the globs of which one must match.
  std::map<std::string, std::vector<std::string>> globs;
  std::string location;  // "FILE:LINE"
  std::string reason;
  bool always = true;  // Every matching result must fail.
};

struct Expectations {
  std::string engine;
  std::vector<Expectation> supported;
  std::vector<Expectation> known_failures;
  std::vector<std::string> added_files;  // From --expectations, for the reproduce command.
};

// Throws InputError with the file and the line.
Expectations read_expectations(const fs::path& file);

}  // namespace kernelgold
