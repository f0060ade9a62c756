// An operator's name, tensors and attributes, as stored in a golden and passed to an engine.
// operators/ validates a Problem and converts it to typed fields.
#pragma once

#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "kernelgold/tensor.hpp"

namespace kernelgold {

using Integers = std::vector<int64_t>;
using Reals = std::vector<double>;
using Attribute = std::variant<Integers, Reals, std::string>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

struct Problem {
  std::string op;
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  Attributes attributes;
};

// Reads attributes by name and type, and tracks the unread ones.
class AttributeReader {
 public:
  explicit AttributeReader(const Problem& problem) : unread_(problem.attributes) {}

  bool has(std::string_view name) const { return unread_.contains(name); }
  std::optional<Integers> read_integers(std::string_view name);
  std::optional<int64_t> read_integer(std::string_view name);
  bool read_flag(std::string_view name);
  std::optional<Reals> read_reals(std::string_view name);

  // Returns the enumerator whose value is the index of the attribute's text in `names`.
  template <class Enum>
  std::optional<Enum> read_enum(std::string_view name,
                                std::initializer_list<std::string_view> names) {
    const std::optional<int> index = read_enum_index(name, names);
    return index ? std::optional(static_cast<Enum>(*index)) : std::nullopt;
  }

  // Throws Unsupported if an attribute is unread, since ignoring it would change the result.
  void check_all_read() const;

 private:
  std::optional<Attribute> extract_attribute(std::string_view name);
  std::optional<int> read_enum_index(std::string_view name,
                                     std::initializer_list<std::string_view> names);

  Attributes unread_;
};

// Throws Invalid unless the `declared` output has this `dtype` and `shape`.
void check_output(const Tensor& declared, DType dtype, const Shape& shape);

}  // namespace kernelgold
