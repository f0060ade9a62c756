// Resolves the values of --engine to plugins that are known to open.
#pragma once

#include "targets/expectations.hpp"
#include "worker/worker.hpp"

namespace kernelgold {

struct EngineSpec {
  std::string text;  // As on the command line: cpu, cpu:winograd or a path.
  fs::path plugin;
  std::string variant;
  std::string name;
  EngineInfo info;
  std::optional<std::string> unavailable_reason;
  bool crashed = false;  // It crashed or hung while opening, which fails any run.
  Expectations expectations;

  // Independent of the plugin's path, as the history requires.
  std::string format_label() const { return variant.empty() ? name : name + ":" + variant; }
  OpenRequest make_open_request(int threads) const { return {plugin, {threads, 0, variant}}; }
};

// One engine or a fallback chain, at one thread count.
struct Target {
  std::string text;
  std::vector<std::shared_ptr<const EngineSpec>> chain;
  int threads = 1;
  size_t index = 0;  // Among the targets of the run.

  bool uses_device() const;
  // The labels of the chain's engines, which identify the target in the history.
  std::string format_label() const;
  // `argument` is a value of --engine.
  bool is_selected_by(const std::string& argument) const;
};

struct TargetSet {
  std::vector<Target> targets;
  std::vector<EngineSpec> engines;  // Each once, including the unavailable ones.
};

struct ExpectationSettings {
  std::vector<std::string> files;
  bool ignore_defaults = false;  // Ignore the files next to the plugins.
  bool allow_unused = false;     // A file may be for an engine that is not in the run.
};

std::vector<std::string> list_bundled_engines();

// Prepends `directory` to the relative plugin paths in a value of --engine.
std::string rebase_engine_paths(const fs::path& directory, const std::string& text);

// Opens the engine in a worker, to get its name or the reason why it is unavailable.
EngineSpec inspect_engine(const std::string& text, const WorkerSettings& settings);

// Throws InputError if one of `settings.files` is for none of `engines`, unless that is allowed.
void require_expectations_apply(const ExpectationSettings& settings,
                                std::span<const EngineSpec> engines);

// Throws InputError if the history could not distinguish two of `targets`.
void require_distinct_labels(std::span<const Target> targets);

// Empty `names` means every available bundled engine except the reference. NAME:* means an engine
// and all its variants. Throws InputError if a named engine, or an entire chain, is unavailable.
TargetSet resolve_targets(std::span<const std::string> names, std::span<const int> thread_counts,
                          const WorkerSettings& settings,
                          const ExpectationSettings& expectations = {});

}  // namespace kernelgold
