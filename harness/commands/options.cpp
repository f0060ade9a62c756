#include "commands/options.hpp"

#include <charconv>
#include <climits>
#include <format>
#include <print>

#include "cases/shards.hpp"
#include "support/text.hpp"

namespace kernelgold {
namespace {

constexpr int max_thread_count = 4096;
constexpr int max_random_count = 100'000;

// assign_option adds the option's name to the message.
void require_value(bool condition, const std::string& message) {
  if (!condition) throw std::invalid_argument(message);
}

template <class Number>
Number parse_number(const std::string& text, Number min, Number max, const std::string& expected) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const bool is_number = error == std::errc() && end == text.data() + text.size();
  require_value(is_number && value >= min && value <= max,
                concat("'", text, "' is not ", expected));
  return value;
}

int64_t parse_integer(const std::string& text, int64_t min, int64_t max = INT_MAX) {
  return parse_number(text, min, max, concat("an integer from ", min, " to ", max));
}

double parse_positive(const std::string& text) {
  return parse_number(text, 1e-9, 1e9, "a positive number, such as 0.5");
}

Shard parse_shard(const std::string& text) try {
  const OptionValues parts = split_text(text, '/');
  const int count = parse_integer(parts.size() == 2 ? parts[1] : "", 1, max_shard_count);
  return {static_cast<int>(parse_integer(parts[0], 1, count)), count};
} catch (const std::invalid_argument&) {
  throw std::invalid_argument(
      concat("'", text, "' is not I/N with 1 <= I <= N <= ", max_shard_count));
}

template <NamedEnum Enum>
void add_enum(std::vector<Enum>& values, std::string text) {
  for (char& character : text) character = std::tolower(static_cast<unsigned char>(character));
  const Enum value = parse_enum<Enum>(text);
  if (!std::ranges::contains(values, value)) values.push_back(value);
}

std::string escape_glob(std::string text) {
  for (const std::string special : {"\\", "*", "?", "["})
    text = replace_all(text, special, "\\" + special);
  return text;
}

OptionValues format_value(const auto& value) { return {std::format("{}", value)}; }
OptionValues format_value(const fs::path& path) { return {path}; }
template <class Value>
OptionValues format_value(const std::optional<Value>& value) {
  return value ? format_value(*value) : OptionValues();
}
OptionValues format_value(bool flag) { return OptionValues(flag ? 1 : 0); }

OptionValues list_reproduced_suites(const Settings&, const Configuration& configuration) {
  OptionValues suites{configuration.test_case.suite->argument};
  for (const Case& member : configuration.sequence_cases) {
    const std::string& suite = member.suite->argument;
    if (!std::ranges::contains(suites, suite)) suites.push_back(suite);
  }
  return suites;
}

OptionValues list_reproduced_filters(const Settings&, const Configuration& configuration) {
  OptionValues filters;
  for (const Case& member : configuration.sequence_cases) {
    filters.push_back(escape_glob(member.full_name()));
  }
  return filters.empty() ? OptionValues{escape_glob(configuration.test_case.name)} : filters;
}

OptionValues list_added_expectations(const Settings&, const Configuration& configuration) {
  OptionValues files;
  for (const auto& engine : configuration.target.chain)
    files.append_range(engine->expectations.added_files);
  return files;
}

// `s` is the settings, `v` the value, and `c` the configuration to reproduce.
#define ASSIGN(...) [](Settings& s, [[maybe_unused]] const std::string& v) { __VA_ARGS__; }
#define REPRODUCE(...)                                                              \
  []([[maybe_unused]] const Settings& s, [[maybe_unused]] const Configuration& c) { \
    return format_value(__VA_ARGS__);                                               \
  }

std::vector<OptionDef> make_options() {
  using enum ValueType;
  using enum Arity;
  const std::string check_commands = "run check bench compare shrink coverage serve-tests";
  const std::string selection_commands = check_commands + " generate selftest list";
  const std::string worker_commands = check_commands + " selftest engines";
  const std::string timing_commands = "run bench compare";
  // clang-format off
  return {
      {"SUITE", "", "suites", suite, repeated, selection_commands,
       "A bundled or imported suite's name, or a suite file. Default: the precommit tier of the "
       "bundled suites",
       ASSIGN(s.selection.suites.push_back(v)), list_reproduced_suites},
      {"--tier", "TIER", "tier", text, single, selection_commands,
       "smoke, precommit or nightly; each includes the previous one",
       ASSIGN(s.selection.tier = parse_enum<Tier>(v))},
      {"--filter", "GLOB", "filters", text, repeated, selection_commands,
       "Only cases whose name, or suite/name, matches",
       ASSIGN(s.selection.filters.push_back(v)), list_reproduced_filters},
      {"--dtype", "TYPE,...", "dtypes", text, list, selection_commands,
       "Only these of f32, f16, bf16, u8 and s8", ASSIGN(add_enum(s.selection.dtypes, v))},
      {"--shard", "I/N", "", text, single, selection_commands,
       "Only the I-th of N parts of equal cost",
       ASSIGN(s.selection.shard = parse_shard(v))},
      {"--golden", "DIR", "golden", path, single, selection_commands + " import",
       "The directory of goldens and imported suites",
       ASSIGN(s.selection.golden = v), REPRODUCE(s.selection.golden), default_golden_directory},
      {"--random", "N", "", integer, single, "check",
       "Check N random problems instead of suites, and shrink the failures",
       ASSIGN(s.random_count = parse_integer(v, 1, max_random_count))},
      {"--seed", "S", "", integer, single, "check", "The seed of --random. Default: a random one",
       ASSIGN(require_value(s.random_count > 0, "it requires --random");
              s.random_seed = parse_integer(v, 0, UINT32_MAX))},
      {"--check", "", "", flag, single, "generate",
       "Recompute and compare with the lock, writing nothing; exit 1 if they differ",
       ASSIGN(s.generate_mode = "check")},
      {"--update", "", "", flag, single, "generate",
       "Accept changed and removed cases, and list them",
       ASSIGN(require_value(s.generate_mode != "check", "it excludes --check");
              s.generate_mode = "update")},
      {"--engine", "ENGINE,...", "engines", engine, list,
       "run check bench shrink coverage serve-tests engines",
       "A name, NAME:VARIANT, NAME:* for all variants, the path of a plugin or a Python file, or a "
       "chain A+B. Default: every available engine except reference; for coverage, none",
       ASSIGN(s.engines.push_back(v)), REPRODUCE(c.target.text)},
      {"--base", "ENGINE", "", engine, required, "compare", "The baseline engine",
       ASSIGN(s.base_engine = v)},
      {"--new", "ENGINE", "", engine, required, "compare", "The engine under test",
       ASSIGN(s.new_engine = v)},
      {"--layout", "LAYOUT,...", "layouts", text, list, check_commands,
       "nchw or nhwc. Default: both",
       ASSIGN(add_enum(s.check.layouts, v)), REPRODUCE(name(c.layout))},
      {"--threads", "N,...", "threads", integer, list, check_commands + " generate",
       "Thread counts. Default: one per core, and one further check with an odd count",
       ASSIGN(s.threads.push_back(parse_integer(v, 1, max_thread_count))),
       REPRODUCE(c.target.threads)},
      {"--all-checks", "", "all_checks", flag, single, check_commands,
       "Has no effect, since every case gets every check", ASSIGN((void)s)},
      {"--no-expectations", "", "", flag, single, check_commands,
       "Ignore the expectation files next to plugins, to debug a known failure",
       ASSIGN(s.expectations.ignore_defaults = true), REPRODUCE(s.expectations.ignore_defaults)},
      {"--expectations", "FILE", "expectations", path, repeated, check_commands,
       "An additional file of an engine's known failures and supported cases",
       ASSIGN(s.expectations.files.push_back(v)), list_added_expectations},
      {"--jobs", "N", "jobs", integer, single, check_commands,
       "The number of cases to check in parallel. Default: up to 4",
       ASSIGN(s.check.jobs = parse_integer(v, 1))},
      {"--machine", "NAME", "machine", text, single, check_commands,
       "This machine's name. Default: derived from its processor", ASSIGN(s.machine = v)},
      {"--out", "DIR", "out", path, single, check_commands + " report", "The output directory",
       ASSIGN(s.check.output_directory = v), nullptr, default_output_directory},
      {"--device", "N", "device", integer, single, worker_commands,
       "The index of the device that GPU engines use. Default: 0",
       ASSIGN(s.check.worker.device = parse_integer(v, 0)),
       REPRODUCE(s.check.worker.device > 0 ? std::optional(s.check.worker.device) : std::nullopt)},
      {"--timeout", "SECONDS", "timeout", number, single, worker_commands,
       "The timeout of one engine call. Default: 60, and more for a large case",
       ASSIGN(s.check.worker.timeout = parse_positive(v)), REPRODUCE(s.check.worker.timeout)},
      {"--memory-limit", "GIB", "memory_limit", number, single, worker_commands,
       "The limit on an engine's private memory. Default: half of the machine's",
       ASSIGN(s.check.worker.memory_limit = parse_positive(v)),
       REPRODUCE(s.check.worker.memory_limit)},
      {"--verbose", "", "", flag, single, worker_commands, "Show all output of engines",
       ASSIGN(s.check.worker.show_output = true)},
      {"--cold", "", "cold", flag, single, timing_commands, "Flush the caches before each run",
       ASSIGN(s.timing.cold = true), REPRODUCE(s.timing.cold)},
      {"--budget", "SECONDS", "budget", number, single, timing_commands,
       "The duration of timing, after the checks. Default: 40, or 25 for compare; more if the "
       "minimum number of samples needs it",
       ASSIGN(s.timing.budget_seconds = parse_positive(v))},
      {"--threshold", "PERCENT", "threshold", number, single, "compare report",
       "The minimum change in time to report. Default: 2",
       ASSIGN(s.timing.threshold_percent = parse_positive(v))},
      {"--google-benchmark", "FILE", "", path, single, "run bench",
       "Also write the times as Google Benchmark's JSON", ASSIGN(s.google_benchmark_file = v)},
      {"--history", "FILE", "history", path, single, "run record report", "The history database",
       ASSIGN(s.history = v), nullptr, default_history_file},
      {"--keep", "N", "keep", integer, single, "record", "Keep the latest N runs of each branch"},
      {"--accepted", "FILE", "accepted", path, single, "report", "The file of accepted findings"},
      {"--main-branch", "NAME", "main_branch", text, single, "report", "The main branch's name"},
      {"--fault", "GLOB,...", "", text, list, "selftest", "Only these faults. Default: all",
       ASSIGN(s.fault_globs.push_back(v))},
      {"NAME", "", "", text, required, "new-engine", "The name of the engine and its new directory",
       ASSIGN(s.starter_directory = v)},
      {"--cuda", "", "", flag, single, "new-engine", "Wrap a CUDA kernel instead of a CPU kernel",
       ASSIGN(s.starter_uses_cuda = true)},
      {"--optional", "", "", flag, single, "serve-tests", "Skip the tests of an unavailable engine",
       ASSIGN(s.engine_is_optional = true)},
  };
  // clang-format on
}

#undef ASSIGN
#undef REPRODUCE

}  // namespace

bool OptionDef::applies_to(const std::string& command) const {
  return std::ranges::contains(split_text(commands, ' '), command);
}

const std::vector<OptionDef>& get_options() {
  static const std::vector<OptionDef> options = [] {
    std::vector<OptionDef> table = make_options();
    for (OptionDef& option : table) {
      if (!option.default_path.empty()) option.help += concat(". Default: ", option.default_path);
    }
    return table;
  }();
  return options;
}

void assign_option(const OptionDef& option, const OptionValues& values, Settings& settings) try {
  for (const std::string& value : values) {
    if (option.arity == Arity::list) {
      for (const std::string& item : split_text(value, ',')) {
        if (!item.empty()) option.assign(settings, item);
      }
    } else if (option.type != ValueType::flag || value == "true") {
      option.assign(settings, value);
    }
  }
} catch (const std::invalid_argument& error) {
  throw InputError(option.name, error.what());
}

ReproduceFormatter make_reproduce_formatter(const Settings& settings, const char* command) {
  std::vector<const OptionDef*> options;
  for (const OptionDef& option : get_options()) {
    if (option.reproduce != nullptr && option.applies_to(command)) options.push_back(&option);
  }
  return [&settings, command, options](const Configuration& configuration) {
    std::string line = std::string("kernelgold ") + command;
    for (const OptionDef* option : options) {
      for (const std::string& value : option->reproduce(settings, configuration)) {
        if (option->name.starts_with('-')) line += " " + option->name;
        if (option->type != ValueType::flag) line += " " + quote_for_shell(value);
      }
    }
    return line;
  };
}

int print_option_reference(const Settings& /*settings*/) {
  std::println(
      "| option | key in `kernelgold.toml` | commands | meaning |\n| --- | --- | --- | --- |");
  for (const OptionDef& option : get_options()) {
    OptionValues commands = split_text(option.commands, ' ');
    std::erase(commands, "serve-tests");
    if (commands.empty()) continue;
    const std::string key = concat('`', option.key, option.takes_many() ? "` (list)" : "`");
    std::println("| `{}{}{}` | {} | {} | {} |", option.name, option.value_name.empty() ? "" : " ",
                 option.value_name, option.key.empty() ? "" : key, join(commands, ", "),
                 option.help);
  }
  return exit_success;
}

}  // namespace kernelgold
