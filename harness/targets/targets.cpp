#include "targets/targets.hpp"

#include <format>
#include <future>

#include "support/input_error.hpp"
#include "support/text.hpp"

namespace kernelgold {
namespace {

// Splits PLUGIN:VARIANT at the last colon, unless that colon is part of a file name.
std::pair<std::string, std::string> split_variant(const std::string& text,
                                                  const fs::path& directory = {}) {
  const size_t colon = text.rfind(':');
  if (colon == std::string::npos || fs::is_regular_file(directory / text)) return {text, ""};
  return {text.substr(0, colon), text.substr(colon + 1)};
}

std::vector<std::string> split_chain(const std::string& text, const fs::path& directory = {}) {
  // A path such as c++/engine.so is not a chain.
  const auto [plugin, variant] = split_variant(text, directory);
  if (fs::is_regular_file(directory / plugin) && !variant.contains('+')) return {text};
  return split_text(text, '+');
}

bool is_path(const fs::path& plugin) { return plugin.has_parent_path() || plugin.has_extension(); }

EngineSpec locate_plugin(const std::string& text) {
  const auto [plugin, variant] = split_variant(text);
  EngineSpec engine{.text = text, .variant = variant, .name = fs::path(plugin).stem()};
  if (is_path(plugin)) {
    if (!fs::is_regular_file(plugin)) throw InputError(plugin, "there is no such plugin");
    engine.plugin = fs::absolute(plugin);
    return engine;
  }
  engine.plugin = get_installation().engine_directory() / (plugin + ".so");
  if (fs::exists(engine.plugin)) return engine;
  const fs::path reason_file = get_installation().engine_directory() / (plugin + ".absent");
  if (!fs::exists(reason_file)) {
    std::vector<std::string> known = list_bundled_engines();
    for (const char* suffix : {".so", ".py"}) {
      if (fs::exists(plugin + suffix)) known.push_back(plugin + suffix);
    }
    throw make_unknown_name_error("engine", plugin, known);
  }
  engine.unavailable_reason = "not built: " + read_file(reason_file);
  return engine;
}

class TargetResolver {
 public:
  explicit TargetResolver(const WorkerSettings& settings) : settings_(settings) {}

  void add_defaults() {
    std::vector<std::future<EngineSpec>> inspections;
    for (const std::string& name : list_bundled_engines()) {
      if (name == "reference") continue;
      inspections.push_back(std::async(std::launch::async, inspect_engine, name, settings_));
    }
    for (auto& inspection : inspections) {
      const auto engine = engines.emplace_back(std::make_shared<EngineSpec>(inspection.get()));
      if (!engine->unavailable_reason) add_target(engine->text);
    }
    if (targets.empty()) throw InputError("no engine is available; see `kernelgold engines`");
  }

  void add_target(const std::string& text) {
    if (text.ends_with(":*")) {
      const std::string plugin = text.substr(0, text.size() - 2);
      add_target(plugin);
      const auto engine = get_engine(plugin);
      for (const std::string& variant : engine->info.variants) add_target(plugin + ":" + variant);
      return;
    }
    if (std::ranges::contains(targets, text, &Target::text)) return;
    Target target{text};
    std::vector<std::string> reasons;
    for (const std::string& link : split_chain(text)) {
      const auto& reason = target.chain.emplace_back(get_engine(link))->unavailable_reason;
      if (reason) reasons.push_back(link + " is unavailable: " + *reason);
    }
    if (reasons.size() == target.chain.size()) throw InputError(join(reasons, "; "));
    targets.push_back(std::move(target));
  }

  void add_expectations(const std::string& file) {
    const Expectations added = read_expectations(file);
    for (const auto& engine : engines) {
      if (engine->name != added.engine) continue;
      engine->expectations.supported.append_range(added.supported);
      engine->expectations.known_failures.append_range(added.known_failures);
      engine->expectations.added_files.push_back(file);
    }
  }

  std::vector<Target> targets;
  std::vector<std::shared_ptr<EngineSpec>> engines;

 private:
  std::shared_ptr<EngineSpec> get_engine(const std::string& text) {
    const auto known = std::ranges::find(engines, text, &EngineSpec::text);
    if (known != engines.end()) return *known;
    return engines.emplace_back(std::make_shared<EngineSpec>(inspect_engine(text, settings_)));
  }

  const WorkerSettings& settings_;
};

}  // namespace

bool Target::uses_device() const {
  return std::ranges::any_of(chain, [](const auto& engine) { return engine->info.offloads; });
}

std::string Target::format_label() const {
  std::string label;
  for (const auto& engine : chain) label += "+" + engine->format_label();
  return label.substr(1);
}

bool Target::is_selected_by(const std::string& argument) const {
  if (!argument.ends_with(":*")) return text == argument;
  return (text + ":").starts_with(argument.substr(0, argument.size() - 1));
}

std::vector<std::string> list_bundled_engines() {
  std::vector<std::string> names = list_file_stems(get_installation().engine_directory(), ".so");
  for (std::string& name : list_file_stems(get_installation().engine_directory(), ".absent")) {
    if (!std::ranges::contains(names, name)) names.push_back(std::move(name));
  }
  std::ranges::sort(names);
  return names;
}

std::string rebase_engine_paths(const fs::path& directory, const std::string& text) {
  std::vector<std::string> links = split_chain(text, directory);
  for (std::string& link : links) {
    if (is_path(split_variant(link, directory).first)) link = directory / link;
  }
  return join(links, "+");
}

EngineSpec inspect_engine(const std::string& text, const WorkerSettings& settings) {
  EngineSpec engine = locate_plugin(text);
  if (engine.unavailable_reason) return engine;
  const Arena arena;
  Worker worker(engine.make_open_request(1), settings, arena);
  Response response = worker.open();
  if (auto* opened = std::get_if<OpenResult>(&response.value)) {
    engine.name = std::move(opened->name);
    engine.info = std::move(opened->info);
    const fs::path expectations_file =
        fs::path(engine.plugin).replace_extension(".expectations.toml");
    if (fs::exists(expectations_file)) engine.expectations = read_expectations(expectations_file);
  } else if (response.status == ResponseStatus::invalid && !engine.variant.empty()) {
    const EngineSpec default_engine = inspect_engine(split_variant(text).first, settings);
    if (default_engine.info.variants.empty())
      throw InputError(std::format("'{}': {}", text, response.message));
    throw make_unknown_name_error(default_engine.name + " variant", engine.variant,
                                  default_engine.info.variants);
  } else {
    const std::string output =
        response.status >= ResponseStatus::failed ? worker.take_output() : "";
    engine.unavailable_reason = response.message + (output.empty() ? "" : "\n" + output);
    engine.crashed = response.status >= ResponseStatus::crashed;
  }
  return engine;
}

void require_expectations_apply(const ExpectationSettings& settings,
                                std::span<const EngineSpec> engines) {
  if (settings.allow_unused) return;
  for (const std::string& file : settings.files) {
    const std::string engine = read_expectations(file).engine;
    if (std::ranges::contains(engines, engine, &EngineSpec::name)) continue;
    throw InputError(
        file, std::format("it is for the engine '{}', which this run does not have", engine));
  }
}

void require_distinct_labels(std::span<const Target> targets) {
  std::map<std::string, std::string> texts_by_label;
  for (const Target& target : targets) {
    const auto& [label, text] = *texts_by_label.emplace(target.format_label(), target.text).first;
    if (text == target.text) continue;
    throw InputError(std::format(
        "{} and {} are both named '{}', so the history cannot distinguish them; rename one, or use "
        "`compare`",
        text, target.text, label));
  }
}

TargetSet resolve_targets(std::span<const std::string> names, std::span<const int> thread_counts,
                          const WorkerSettings& settings, const ExpectationSettings& expectations) {
  TargetResolver resolver(settings);
  if (names.empty()) resolver.add_defaults();
  for (const std::string& name : names) resolver.add_target(name);
  TargetSet result;
  for (const auto& engine : resolver.engines) {
    if (engine->crashed) throw InputError(engine->plugin, *engine->unavailable_reason);
    if (expectations.ignore_defaults) engine->expectations = {};
    result.engines.push_back(*engine);
  }
  require_expectations_apply(expectations, result.engines);
  for (const std::string& file : expectations.files) resolver.add_expectations(file);
  for (const Target& target : resolver.targets) {
    for (const int threads : thread_counts) {
      result.targets.push_back({target.text, target.chain, threads, result.targets.size()});
    }
  }
  return result;
}

}  // namespace kernelgold
