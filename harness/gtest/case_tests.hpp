// Golden cases as GoogleTest tests. A `kernelgold serve-tests` process runs the checks, so a test
// program links only its own version of GoogleTest. This file is C++17.
#pragma once

#include <string>
#include <vector>

namespace kernelgold {

// One test for each case and layout. `command` starts the server. Call it before RUN_ALL_TESTS.
void register_case_tests(const std::vector<std::string>& command);

// The `main` of a program that has no other tests.
int run_case_tests(const std::vector<std::string>& command, int count, char** arguments);

}  // namespace kernelgold
