// Loads a plugin as a C++ engine, for the harness's worker and for engines that wrap another.
#pragma once

#include <string>

#include "kernelgold/engine.hpp"

namespace kernelgold {

// Returns a copy of the plugin's table, in which the callbacks that it predates are null. Throws
// Unsupported if `path` cannot be loaded or is not a plugin of this interface version. The library
// is never unloaded, since its threads may outlive its engines.
kg_plugin load_plugin(const std::string& path);

std::unique_ptr<Engine> open_engine(const kg_plugin& plugin, const Options& options);

}  // namespace kernelgold
