// Calls the installed Python packages.
#pragma once

#include "cases/selection.hpp"
#include "support/json.hpp"

namespace kernelgold {

inline constexpr auto generators_module = "kernelgold_generators";
inline constexpr auto reports_module = "kernelgold_reports";

// Python has already printed the error message, so the program only has to exit.
struct PythonFailed {
  int status;
};

// Runs a command that parses its own arguments, and returns its exit status.
int run_python(const char* module, const std::vector<std::string>& arguments);

// Sends one request to a new generators process, and returns its result. The process may first send
// queries, which `answer_query` answers. kernelgold_generators/server.py defines the protocol.
Json call_generators(const char* command, const Json& arguments,
                     const std::function<Json(const Json&)>& answer_query = {});

// Returns the `suites` argument of a request.
Json serialize_selection(const Selection& selection);

// An Indexer.
std::string index_with_python(const Suite& suite);

// Calls require_complete_lock for each suite of `cases`. It needs no Python, but uses it if it can.
void require_complete_locks(std::span<const Case> cases);

}  // namespace kernelgold
