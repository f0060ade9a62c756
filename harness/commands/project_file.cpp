#include "commands/project_file.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <format>
#include <print>

#include "support/toml_file.hpp"

namespace kernelgold {
namespace {

class ProjectFileReader {
 public:
  explicit ProjectFileReader(fs::path file) : file_(std::move(file)) {}

  ProjectFile read(const toml::table& root, const std::vector<std::string>& commands) const {
    ProjectFile project{file_.parent_path()};
    Presets common;
    for (const auto& [name, value] : root) {
      const std::string key(name);
      if (!value.is_table()) {
        add_preset(key, value, common);
        continue;
      }
      if (!std::ranges::contains(commands, key)) {
        throw_error(value, make_unknown_name_error("command", key, commands).what());
      }
      for (const auto& [inner_key, inner_value] : *value.as_table()) {
        if (add_preset(inner_key.str(), inner_value, project.presets[key]).applies_to(key))
          continue;
        throw_error(inner_value,
                    std::format("`{}` does not apply to {}; a key for every command goes "
                                "above the first [table]",
                                inner_key.str(), key));
      }
    }
    for (const std::string& command : commands) {
      project.presets[command].insert(common.begin(), common.end());
    }
    return project;
  }

 private:
  [[noreturn]] void throw_error(const toml::node& node, std::string_view cause) const {
    throw InputError(format_location(file_, node.source()), cause);
  }

  const OptionDef& add_preset(std::string_view key, const toml::node& value,
                              Presets& presets) const {
    const auto option = std::ranges::find(get_options(), key, &OptionDef::key);
    if (key.empty() || option == get_options().end()) {
      std::vector<std::string> keys;
      for (const OptionDef& other : get_options()) keys.push_back(other.key);
      std::erase(keys, "");
      throw_error(value, make_unknown_name_error("key", key, keys).what());
    }
    Preset& preset = presets[option->name] = {.location = format_location(file_, value.source())};
    if (option->takes_many() && value.is_array()) {
      for (const toml::node& item : *value.as_array())
        preset.values.push_back(read_value(*option, item));
    } else {
      preset.values.push_back(read_value(*option, value));
    }
    return *option;
  }

  std::string read_value(const OptionDef& option, const toml::node& value) const {
    const auto require = [&](bool condition, const char* expected) {
      if (condition) return;
      throw_error(value, std::format("`{}` must be {}{}", option.key, expected,
                                     option.takes_many() ? ", or a list of them" : ""));
    };
    switch (option.type) {
      case ValueType::flag:
        require(value.is_boolean(), "true or false");
        return value.value_or(false) ? "true" : "false";
      case ValueType::integer:
        require(value.is_integer() && value.value_or(int64_t{0}) >= 0, "a non-negative integer");
        return std::to_string(value.value_or(int64_t{0}));
      case ValueType::number:
        require(value.is_number() && value.value_or(0.0) > 0, "a positive number");
        return std::format("{}", value.value_or(0.0));
      default:
        require(!value.value_or(std::string()).empty(), "a string");
        return resolve_path(option.type, value.value_or(std::string()));
    }
  }

  std::string resolve_path(ValueType type, std::string text) const {
    if (type == ValueType::text) return text;
    // No shell has expanded the tilde.
    if (const char* home = std::getenv("HOME"); home != nullptr && text.starts_with("~/")) {
      text.replace(0, 1, home);
    }
    if (type == ValueType::engine) return rebase_engine_paths(file_.parent_path(), text);
    const fs::path path = text;
    const bool is_name =
        type == ValueType::suite && !path.has_parent_path() && path.extension() != ".toml";
    return is_name ? path : file_.parent_path() / path;
  }

  fs::path file_;
};

// The file names code to run, and any user can create one in a directory such as /tmp.
bool is_untrusted_file(const fs::path& file, const fs::path& directory) {
  struct stat status{};
  return (fs::status(directory).permissions() & fs::perms::sticky_bit) != fs::perms::none &&
         lstat(file.c_str(), &status) == 0 && status.st_uid != geteuid();
}

std::optional<fs::path> find_project_file() {
  std::error_code ignored;
  std::optional<fs::path> nearest;
  fs::path relative_directory;
  for (fs::path directory = fs::current_path();;
       directory = directory.parent_path(), relative_directory /= "..") {
    const fs::path file = relative_directory / "kernelgold.toml";
    if (!nearest && fs::exists(file, ignored) && !is_untrusted_file(file, directory))
      nearest = file;
    if (fs::exists(directory / ".git", ignored)) return nearest;
    if (!directory.has_relative_path()) break;
  }
  if (!nearest || !nearest->has_parent_path()) return nearest;
  std::println(stderr, "kernelgold: {0} is ignored outside a git checkout; --settings {0} uses it",
               nearest->string());
  return std::nullopt;
}

}  // namespace

std::optional<std::string> extract_option(std::vector<std::string>& arguments,
                                          const std::string& name) {
  std::optional<std::string> value;
  std::vector<std::string> remaining;
  for (auto argument = arguments.begin(); argument != arguments.end(); ++argument) {
    if (argument->starts_with(name + "=")) {
      value = argument->substr(name.size() + 1);
    } else if (*argument == name && argument + 1 != arguments.end()) {
      value = *++argument;
    } else {
      remaining.push_back(*argument);
    }
  }
  arguments = std::move(remaining);
  return value;
}

std::optional<fs::path> choose_project_file(std::vector<std::string>& arguments) {
  // No path contains a null character. The last of the two options takes precedence.
  const std::string no_file(1, '\0');
  std::ranges::replace(arguments, std::string("--no-settings"), "--settings=" + no_file);
  const std::optional<std::string> file = extract_option(arguments, "--settings");
  if (std::ranges::contains(arguments, "--settings")) throw InputError("--settings needs a file");
  if (!file) return find_project_file();
  return *file == no_file ? std::nullopt : std::optional<fs::path>(*file);
}

ProjectFile read_project_key(const fs::path& file, const std::string& command,
                             const std::string& key) try {
  const toml::table root = read_toml(file);
  const auto value = root[command][key] ? root[command][key] : root[key];
  toml::table reduced;
  if (value) reduced.insert(key, value);
  return ProjectFileReader(file).read(reduced, {command});
} catch (const InputError&) {
  return {file.parent_path()};
}

ProjectFile read_project_file(const fs::path& file, const std::vector<std::string>& commands) {
  return ProjectFileReader(file).read(read_toml(file), commands);
}

}  // namespace kernelgold
