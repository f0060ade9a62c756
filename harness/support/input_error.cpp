#include "support/input_error.hpp"

#include <algorithm>
#include <format>
#include <numeric>
#include <utility>
#include <vector>

#include "support/text.hpp"

namespace kernelgold {
namespace {

size_t compute_edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char character : from) {
    size_t diagonal = row[0]++;
    for (size_t column = 1; column < row.size(); ++column) {
      const size_t replaced = diagonal + (std::tolower(character) == to[column - 1] ? 0 : 1);
      diagonal = row[column];
      row[column] = std::min({replaced, row[column] + 1, row[column - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

InputError make_unknown_name_error(std::string_view kind, std::string_view name,
                                   std::span<const std::string> known) {
  const auto distance = [&](const std::string& other) {
    const bool lacks_suffix = other.starts_with(std::string(name) + ".");
    return lacks_suffix ? 0 : compute_edit_distance(name, other);
  };
  const auto nearest = std::ranges::min_element(known, {}, distance);
  const bool is_similar = nearest != known.end() && distance(*nearest) <= 2;
  return InputError(std::format("there is no {} '{}'; {}", kind, name,
                                is_similar ? std::format("did you mean '{}'?", *nearest)
                                           : std::format("there are: {}", join(known, ", "))));
}

}  // namespace kernelgold
