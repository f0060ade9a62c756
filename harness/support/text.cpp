#include "support/text.hpp"

#include <fnmatch.h>

#include "kernelgold/errors.hpp"

namespace kernelgold {

std::string join(std::span<const std::string> parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) {
    if (&part != parts.data()) text += separator;
    text += part;
  }
  return text;
}

std::string replace_all(std::string text, std::string_view pattern, std::string_view replacement) {
  for (size_t offset = text.find(pattern); offset != std::string::npos;
       offset = text.find(pattern, offset + replacement.size())) {
    text.replace(offset, pattern.size(), replacement);
  }
  return text;
}

std::vector<std::string> split_text(std::string_view text, char separator) {
  std::vector<std::string> parts(1);
  for (const char character : text) {
    character == separator ? void(parts.emplace_back()) : parts.back().push_back(character);
  }
  return parts;
}

bool matches_glob(const std::string& glob, const std::string& text) {
  return glob == text || fnmatch(glob.c_str(), text.c_str(), 0) == 0;
}

std::string format_count(size_t count, std::string_view noun) {
  return concat(count, " ", noun, count == 1 ? "" : "s");
}

}  // namespace kernelgold
