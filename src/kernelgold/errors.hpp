// The two exceptions with which an engine rejects a problem. Any other exception is a failure.
#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

namespace kernelgold {

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

// No engine may accept this problem.
struct Invalid : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// This engine does not implement the problem, or cannot run on this machine.
struct Unsupported : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <class... Parts>
void invalid_unless(bool condition, const Parts&... reason) {
  if (!condition) throw Invalid(concat(reason...));
}

template <class... Parts>
void decline_unless(bool condition, const Parts&... reason) {
  if (!condition) throw Unsupported(concat(reason...));
}

}  // namespace kernelgold
