// JSON conversions of shared types. This header compiles slowly, so keep it out of other headers.
#pragma once

#include <nlohmann/json.hpp>

#include "kernelgold/engine.hpp"
#include "support/names.hpp"

namespace kernelgold {

using Json = nlohmann::json;

// Rejects text that is nested deeper than any kernelgold format, to avoid a stack overflow.
Json parse_json(std::string_view text);
// Replaces invalid UTF-8, because an engine's message may contain any bytes.
std::string dump_json(const Json& json, int indent = -1);
// Throws InputError unless `actual` equals `supported`.
void check_format_version(int64_t actual, int64_t supported);

template <NamedEnum Enum>
void to_json(Json& json, Enum value) {
  json = name(value);
}

template <NamedEnum Enum>
void from_json(const Json& json, Enum& value) {
  value = parse_enum<Enum>(json.get_ref<const std::string&>());
}

void to_json(Json& json, const Problem& problem);
void from_json(const Json& json, Problem& problem);
void to_json(Json& json, const Declaration& declaration);
void from_json(const Json& json, Declaration& declaration);

}  // namespace kernelgold
