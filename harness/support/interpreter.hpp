// Runs the Python interpreter in which kernelgold's packages are installed.
#pragma once

#include "support/process.hpp"

namespace kernelgold {

// Returns the equivalent of `python -m module arguments...`.
Command make_python_command(const char* module, const std::vector<std::string>& arguments);

}  // namespace kernelgold
