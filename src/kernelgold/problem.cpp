#include "kernelgold/problem.hpp"

#include <algorithm>

#include "kernelgold/errors.hpp"

namespace kernelgold {

std::optional<Attribute> AttributeReader::extract_attribute(std::string_view name) {
  const auto found = unread_.find(name);
  if (found == unread_.end()) return std::nullopt;
  return std::move(unread_.extract(found).mapped());
}

std::optional<Integers> AttributeReader::read_integers(std::string_view name) {
  auto value = extract_attribute(name);
  if (!value) return std::nullopt;
  invalid_unless(std::holds_alternative<Integers>(*value), name, " must hold integers");
  return std::get<Integers>(std::move(*value));
}

std::optional<int64_t> AttributeReader::read_integer(std::string_view name) {
  const auto values = read_integers(name);
  if (!values) return std::nullopt;
  invalid_unless(values->size() == 1, name, " must be one integer, not ", values->size());
  return values->front();
}

bool AttributeReader::read_flag(std::string_view name) {
  const int64_t value = read_integer(name).value_or(0);
  invalid_unless(value == 0 || value == 1, name, " must be 0 or 1, not ", value);
  return value == 1;
}

std::optional<Reals> AttributeReader::read_reals(std::string_view name) {
  auto value = extract_attribute(name);
  if (!value) return std::nullopt;
  if (const auto* integers = std::get_if<Integers>(&*value))
    return Reals(integers->begin(), integers->end());
  invalid_unless(std::holds_alternative<Reals>(*value), name, " must hold numbers");
  return std::get<Reals>(std::move(*value));
}

std::optional<int> AttributeReader::read_enum_index(std::string_view name,
                                                    std::initializer_list<std::string_view> names) {
  const auto value = extract_attribute(name);
  if (!value) return std::nullopt;
  const auto* text = std::get_if<std::string>(&*value);
  invalid_unless(text != nullptr, name, " must be text");
  const auto* found = std::ranges::find(names, *text);
  decline_unless(found != names.end(), "unknown ", name, " '", *text, "'");
  return static_cast<int>(found - names.begin());
}

void AttributeReader::check_all_read() const {
  if (!unread_.empty())
    throw Unsupported(concat("unknown attribute '", unread_.begin()->first, "'"));
}

void check_output(const Tensor& declared, DType dtype, const Shape& shape) {
  declared.validate();
  invalid_unless(declared.dtype == dtype, declared.name, " must have the type ", name(dtype),
                 ", not ", name(declared.dtype));
  invalid_unless(declared.shape == shape, declared.name, " must have the shape ", to_string(shape),
                 ", not ", to_string(declared.shape));
}

}  // namespace kernelgold
