#include "results/context.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <chrono>
#include <format>
#include <sstream>

#include "support/machine.hpp"

namespace kernelgold {
namespace {

// CI services check out a detached commit, and name its branch in the environment. For a pull
// request, the first variable of each pair has the branch that it comes from.
std::string read_ci_branch() {
  for (const char* name : {"GITHUB_HEAD_REF", "GITHUB_REF_NAME",
                           "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME", "CI_COMMIT_REF_NAME"}) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != '\0') return value;
  }
  return "";
}

std::optional<Checkout> read_checkout() {
  const FileDescriptor null_device(open("/dev/null", O_WRONLY | O_CLOEXEC), "/dev/null");
  const Command git{.arguments = {"git", "--no-optional-locks", "status", "--porcelain=v2",
                                  "--branch", "--no-ahead-behind", "--untracked-files=no"},
                    .descriptors = {{null_device.get(), STDERR_FILENO}}};
  std::string status;
  try {
    if (run_process(git, &status) != 0) return std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;  // git is not installed.
  }
  Checkout checkout;
  std::istringstream lines(status);
  for (std::string line; std::getline(lines, line);) {
    const std::string value = line.substr(line.rfind(' ') + 1);
    if (line.starts_with("# branch.oid ")) checkout.commit = value;
    if (line.starts_with("# branch.head ")) checkout.branch = value;
    if (!line.starts_with('#')) checkout.dirty = true;
  }
  if (checkout.commit == "(initial)") return std::nullopt;
  if (checkout.branch == "(detached)") checkout.branch = read_ci_branch();
  return checkout;
}

// The name is stable across reboots, and across cloud runners of the same type.
std::string derive_machine_name() {
  std::string name;
  for (const unsigned char character :
       std::format("{} {} cores", get_cpu_name(), get_core_count())) {
    if (std::isalnum(character) != 0) {
      name += static_cast<char>(std::tolower(character));
    } else if (!name.empty() && name.back() != '-') {
      name += '-';
    }
  }
  return name;
}

}  // namespace

Context capture_context(const std::optional<std::string>& machine) {
  // With milliseconds, since the history tells runs apart by their start.
  const auto now = std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now());
  return {.time = std::format("{:%FT%T}+00:00", now),
          .checkout = read_checkout(),
          .machine = machine.value_or(derive_machine_name())};
}

}  // namespace kernelgold
