#include "targets/expectations.hpp"

#include <format>

#include "support/names.hpp"
#include "support/toml_file.hpp"

namespace kernelgold {
namespace {

constexpr int64_t expectations_format = 1;

class ExpectationsReader {
 public:
  explicit ExpectationsReader(fs::path file) : file_(std::move(file)) {}

  Expectations read(const toml::table& root) const {
    if (const toml::node* format = root.get("format")) {
      require(*format, format->value_exact<int64_t>() == expectations_format,
              std::format("this kernelgold reads only format {}", expectations_format));
    }
    require_known_keys(root, {"format", "engine", "supported", "known_failure"});
    require(root, root["engine"].is_string(), "`engine` must be a string with the engine's name");
    Expectations expectations{root["engine"].value_or("")};
    for (const toml::table* entry : list_entries(root, "supported")) {
      require_known_keys(*entry, {"cases", "op", "dtype", "layout", "variant"});
      // A forced variant is expected to support only some cases.
      expectations.supported.emplace_back(read_entry(*entry)).globs.try_emplace("variant", 1, "");
    }
    for (const toml::table* entry : list_entries(root, "known_failure")) {
      require_known_keys(*entry, {"cases", "op", "dtype", "layout", "variant", "algorithm", "check",
                                  "message", "pattern", "reason", "always"});
      const Expectation& known = expectations.known_failures.emplace_back(read_entry(*entry));
      require(*entry, !known.reason.empty(), "a known failure needs a `reason`");
      require(*entry, !known.globs.empty(),
              "a known failure needs a key that selects results, such as `cases` or `check`");
    }
    return expectations;
  }

 private:
  void require(const toml::node& node, bool condition, std::string_view cause) const {
    if (!condition) throw InputError(format_location(file_, node.source()), cause);
  }

  // A misspelt key would otherwise widen an entry silently.
  void require_known_keys(const toml::table& table, const std::vector<std::string>& known) const {
    for (const auto& [key, value] : table) require_one_of(value, "key", key.str(), known);
  }

  void require_one_of(const toml::node& node, std::string_view kind, std::string_view value,
                      const std::vector<std::string>& known) const {
    if (!std::ranges::contains(known, value))
      require(node, false, make_unknown_name_error(kind, value, known).what());
  }

  std::vector<const toml::table*> list_entries(const toml::table& root,
                                               std::string_view key) const {
    std::vector<const toml::table*> tables;
    const toml::node* list = root.get(key);
    if (list == nullptr) return tables;
    require(*list, list->is_array_of_tables(), std::format("write each entry as [[{}]]", key));
    for (const toml::node& entry : *list->as_array()) tables.push_back(entry.as_table());
    return tables;
  }

  std::vector<std::string> read_strings(std::string_view key, const toml::node& value) const {
    if (value.is_string()) return {value.value_or("")};
    require(value, value.is_array() && value.is_homogeneous(toml::node_type::string),
            std::format("`{}` must be a string or a list of strings", key));
    std::vector<std::string> values;
    for (const toml::node& item : *value.as_array()) values.emplace_back(item.value_or(""));
    return values;
  }

  template <NamedEnum Enum>
  void require_enum_name(const toml::node& value, const std::string& glob) const {
    if (glob.find_first_of("*?[") != std::string::npos) return;
    const auto& values = EnumNames<Enum>::all;
    require_one_of(value, EnumNames<Enum>::kind, glob, {values.begin(), values.end()});
  }

  Expectation read_entry(const toml::table& entry) const {
    Expectation expectation{.location = format_location(file_, entry.source())};
    for (const auto& [key, value] : entry) {
      if (key == "reason") {
        expectation.reason = value.value_or("");
      } else if (key == "always") {
        require(value, value.is_boolean(), "`always` must be true or false");
        expectation.always = value.value_or(true);
      } else {
        for (const std::string& glob :
             expectation.globs[std::string(key)] = read_strings(key, value)) {
          if (key == "dtype") require_enum_name<DType>(value, glob);
          if (key == "layout") require_enum_name<Layout>(value, glob);
          require(value, key != "cases" || glob.starts_with('*') || glob.contains('/'),
                  std::format("write '{0}' as SUITE/CASE, such as '*/{0}' or '{0}/*'", glob));
        }
      }
    }
    return expectation;
  }

  fs::path file_;
};

}  // namespace

Expectations read_expectations(const fs::path& file) {
  return ExpectationsReader(file).read(read_toml(file));
}

}  // namespace kernelgold
