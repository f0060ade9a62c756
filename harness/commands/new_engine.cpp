#include <format>
#include <print>

#include "commands/commands.hpp"
#include "support/process.hpp"
#include "support/text.hpp"

namespace kernelgold {
namespace {

// The starter projects build unmodified under this name.
constexpr std::string_view placeholder = "my_engine";

void validate_engine_name(const std::string& name) {
  const auto is_allowed = [](unsigned char character) {
    return std::isalnum(character) != 0 || character == '_' || character == '-';
  };
  if (name.size() > 64 || !std::ranges::all_of(name, is_allowed) || std::isalpha(name[0]) == 0) {
    throw InputError(std::format(
        "an engine's name is a letter and then up to 63 letters, digits, '_' or '-', not '{}'",
        name));
  }
  // Results and the history identify an engine only by its name.
  if (std::ranges::contains(list_bundled_engines(), name)) {
    throw InputError(std::format("'{}' is a bundled engine; choose another name", name));
  }
  constexpr std::array reserved{"all", "clean", "help", "install", "package", "test"};
  if (std::ranges::contains(reserved, name) || name.starts_with("kernelgold_")) {
    throw InputError(std::format("'{}' is reserved in CMake; choose another name", name));
  }
}

}  // namespace

int create_engine_project(const Settings& settings) {
  const fs::path directory = (fs::path(settings.starter_directory) / "").parent_path();
  const std::string name = directory.filename();
  validate_engine_name(name);
  if (fs::exists(directory) && !(fs::is_directory(directory) && fs::is_empty(directory))) {
    throw InputError(directory, "it already exists, and was not modified");
  }
  const fs::path starters = get_installation().prefix / "share/kernelgold/starters";
  for (const char* part : {"common", settings.starter_uses_cuda ? "cuda" : "cpu"}) {
    for (const fs::path& file : fs::directory_iterator(starters / part)) {
      write_file(directory / file.filename(), replace_all(read_file(file), placeholder, name));
    }
  }
  std::println(
      "Wrote {0}. Call your kernel from engine.cpp. To build and test it:\n\n"
      "  cd {0}\n"
      "  cmake -B build -Dkernelgold_ROOT={1}\n"
      "  cmake --build build\n"
      "  ctest --test-dir build --output-on-failure\n"
      "  kernelgold run",
      quote_for_shell(directory), quote_for_shell(get_installation().prefix));
  return exit_success;
}

}  // namespace kernelgold
