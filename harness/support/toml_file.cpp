#include "support/toml_file.hpp"

#include <format>

#include "support/input_error.hpp"

namespace kernelgold {
namespace {

constexpr uintmax_t max_toml_bytes = 16 << 20;
// toml++ limits the depth of values, but recurses once for each part of a dotted key.
constexpr int max_dots_per_line = 1000;

}  // namespace

toml::table read_toml(const fs::path& file) {
  if (!fs::is_regular_file(file)) throw InputError(file, "there is no such file");
  if (fs::file_size(file) > max_toml_bytes) throw InputError(file, "it is larger than 16 MiB");
  const std::string text = read_file(file);
  for (int dots = 0; const char character : text) {
    dots = character == '\n' ? 0 : dots + int{character == '.'};
    if (dots > max_dots_per_line) {
      throw InputError(file, std::format("a line has more than {} dots", max_dots_per_line));
    }
  }
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    throw InputError(format_location(file, error.source()), error.description());
  }
}

std::string format_location(const fs::path& file, const toml::source_region& source) {
  return std::format("{}:{}", file.string(), source.begin.line);
}

}  // namespace kernelgold
