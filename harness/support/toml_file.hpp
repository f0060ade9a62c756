// The TOML files that users write for the harness.
#pragma once

#include <toml++/toml.h>

#include "support/files.hpp"

namespace kernelgold {

// Throws InputError with the line number of a syntax error.
toml::table read_toml(const fs::path& file);

// FILE:LINE, for a message.
std::string format_location(const fs::path& file, const toml::source_region& source);

}  // namespace kernelgold
