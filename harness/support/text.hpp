// String operations that would otherwise need <regex> or range pipelines, which compile slowly.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace kernelgold {

std::string join(std::span<const std::string> parts, std::string_view separator);
// `pattern` is literal text, and must not be empty.
std::string replace_all(std::string text, std::string_view pattern, std::string_view replacement);
// Keeps empty parts.
std::vector<std::string> split_text(std::string_view text, char separator);
// Text that equals the glob matches too, so that a name with metacharacters selects itself.
bool matches_glob(const std::string& glob, const std::string& text);
// "1 case", "2 cases"
std::string format_count(size_t count, std::string_view noun);

}  // namespace kernelgold
