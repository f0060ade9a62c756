#include "support/json.hpp"

#include <format>

namespace kernelgold {
namespace {

Attribute read_attribute(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  const Json list = value.is_array() ? value : Json::array({value});
  if (std::all_of(list.begin(), list.end(),
                  [](const Json& item) { return item.is_number_integer(); })) {
    return list.get<Integers>();
  }
  return list.get<Reals>();
}

std::string get_json_key(const std::string& field) {
  return field == "algorithm_class" ? "class" : field;
}

}  // namespace

Json parse_json(std::string_view text) {
  constexpr int max_depth = 32;
  return Json::parse(text, [](int depth, Json::parse_event_t, Json&) {
    if (depth > max_depth) throw InputError("JSON is nested more than 32 deep");
    return true;
  });
}

std::string dump_json(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

void check_format_version(int64_t actual, int64_t supported) {
  if (actual == supported) return;
  throw InputError(std::format("it has format {}, and this kernelgold reads format {}{}", actual,
                               supported, actual > supported ? "; upgrade kernelgold" : ""));
}

void to_json(Json& json, const Tensor& tensor) {
  json = {{"name", tensor.name}, {"dtype", tensor.dtype}, {"shape", tensor.shape}};
  if (tensor.layout != Layout::channels_first) json["layout"] = tensor.layout;
  if (tensor.channel_axis != -1) json["channel_axis"] = tensor.channel_axis;
  if (!tensor.scales.empty()) json["scales"] = tensor.scales;
  if (!tensor.zero_points.empty()) json["zero_points"] = tensor.zero_points;
  if (tensor.constant) json["constant"] = true;
}

void from_json(const Json& json, Tensor& tensor) {
  tensor = {.name = json.at("name"),
            .dtype = json.at("dtype"),
            .shape = json.at("shape"),
            .layout = json.value("layout", Layout::channels_first),
            .channel_axis = json.value("channel_axis", -1),
            .scales = json.value("scales", std::vector<float>()),
            .zero_points = json.value("zero_points", std::vector<int32_t>()),
            .constant = json.value("constant", false)};
}

void to_json(Json& json, const Problem& problem) {
  json = {{"op", problem.op}, {"inputs", problem.inputs}, {"outputs", problem.outputs}};
  for (const auto& attribute : problem.attributes) {
    std::visit([&](const auto& value) { json["attributes"][attribute.first] = value; },
               attribute.second);
  }
}

void from_json(const Json& json, Problem& problem) {
  problem = {json.at("op"), json.at("inputs"), json.at("outputs")};
  const Json attributes = json.value("attributes", Json::object());
  for (const auto& item : attributes.items()) {
    problem.attributes[item.key()] = read_attribute(item.value());
  }
}

// Most fields are omitted at their default, which keeps results short.
void to_json(Json& json, const Declaration& declaration) {
  static const Declaration defaults;
  constexpr std::array required{"algorithm", "class", "arithmetic", "workspace_bytes"};
  const auto write = [&](const char* field, const auto& value, const auto& default_value) {
    const std::string key = get_json_key(field);
    if (value != default_value || std::ranges::contains(required, key)) json[key] = value;
  };
  visit_declaration_fields(write, declaration, defaults);
}

void from_json(const Json& json, Declaration& declaration) {
  const auto read = [&](const char* field, auto& value) {
    value = json.value(get_json_key(field), value);
  };
  visit_declaration_fields(read, declaration);
}

}  // namespace kernelgold
