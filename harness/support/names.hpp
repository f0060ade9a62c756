// The names of enumerators in files and on the command line.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernelgold/engine.hpp"
#include "support/input_error.hpp"

namespace kernelgold {

// Specialised per enumeration: `kind` names it, and `all` names its enumerators in order.
template <class Enum>
struct EnumNames;

template <class Enum>
concept NamedEnum = requires { EnumNames<Enum>::all; };

template <NamedEnum Enum>
constexpr std::string_view name(Enum value) {
  return EnumNames<Enum>::all.at(static_cast<size_t>(value));
}

template <NamedEnum Enum>
Enum parse_enum(std::string_view text) {
  const auto& all = EnumNames<Enum>::all;
  const auto found = std::ranges::find(all, text);
  if (found != all.end()) return static_cast<Enum>(found - all.begin());
  throw make_unknown_name_error(EnumNames<Enum>::kind, text,
                                std::vector<std::string>(all.begin(), all.end()));
}

template <>
struct EnumNames<DType> {
  static constexpr auto kind = "type";
  static constexpr auto all = [] {
    std::array<std::string_view, dtype_traits.size()> names;
    std::ranges::transform(dtype_traits, names.begin(), &DTypeTraits::name);
    return names;
  }();
};

template <>
struct EnumNames<Layout> {
  static constexpr auto kind = "layout";
  static constexpr std::array all{"nchw", "nhwc"};
};

template <>
struct EnumNames<Arithmetic> {
  static constexpr auto kind = "arithmetic";
  static constexpr std::array all{"f32", "tf32", "f16"};
};

template <>
struct EnumNames<AlgorithmClass> {
  static constexpr auto kind = "algorithm class";
  static constexpr std::array all{"direct", "winograd", "fft"};
};

template <>
struct EnumNames<IntegerRounding> {
  static constexpr auto kind = "rounding";
  static constexpr std::array all{"ties_to_even", "ties_to_even_with_offset", "ties_away",
                                  "ties_up", "fixed_point"};
};

}  // namespace kernelgold
