// The command table, and the construction of a command's settings.
#include <CLI/CLI.hpp>

#include <format>
#include <print>
#include <set>

#include "commands/project_file.hpp"
#include "commands/python.hpp"
#include "output/output_directory.hpp"
#include "support/interrupt.hpp"
#include "support/machine.hpp"

namespace kernelgold {
namespace {

struct CommandDef {
  const char* name;
  const char* summary;  // Empty for a command that only tests and tools call.
  int (*run)(const Settings&) = nullptr;
  const char* example = "";
  const char* python_module = nullptr;  // Instead of `run`. It parses the options itself.
};

constexpr CommandDef command_table[] = {
    {"run", "The main job: generate missing goldens, check, time, record and report", run_pipeline,
     "--tier nightly --engine cpu,onednn"},
    {"generate", "Write golden files, and add new cases to the lock", run_generate,
     "my-layers.toml"},
    {"check", "Verify engines against the goldens", run_check,
     "arm-pool --engine cpu,onednn --layout nhwc"},
    {"bench", "Check, then time the cases that passed", run_bench,
     "arm-large-conv --engine onednn,cpu --layout nhwc"},
    {"compare", "Time two engines, variants or builds against each other", run_compare,
     "models --base old/my_engine.so --new new/my_engine.so"},
    {"shrink", "Reduce a failing case to a minimal one that still fails", run_shrink,
     "arm-large-conv --filter 'large-*-1x96x27x27-*' --engine ./my_engine.so"},
    {"coverage", "List the combinations of properties that the cases leave out", run_coverage,
     "my-layers.toml --engine ./my_engine.so"},
    {"selftest", "Show which injected faults the cases catch", run_selftest, "--fault 'channel-*'"},
    {"engines", "List the engines, and why any is unavailable", print_engines,
     "--engine ./my_engine.so"},
    {"list", "List cases", print_cases, "conv --dtype f16"},
    {"new-engine", "Write a small project that wraps one kernel", create_engine_project,
     "my_engine --cuda"},
    {"import", "Make a suite from ONNX files, a benchdnn batch file or a CSV of shapes", nullptr,
     "", generators_module},
    {"record", "Add results or Google Benchmark JSON to the history", nullptr, "", reports_module},
    {"report", "Write the HTML report, its summary and the changes", nullptr, "", reports_module},
    {"serve-tests", "", serve_tests},
    {"problem-specs", "", print_problem_specs},
    {"option-reference", "", print_option_reference},
};

OutputFiles get_output_files(const std::string& command) {
  if (command == "run") return OutputFiles::results_and_report;
  if (command == "compare") return OutputFiles::comparison;
  return command == "check" || command == "bench" ? OutputFiles::results : OutputFiles::none;
}

// The values on the command line, by option name.
using ParsedOptions = std::map<std::string, OptionValues>;

void add_command(CLI::App& app, const CommandDef& definition, ParsedOptions& parsed) {
  CLI::App& command = *app.add_subcommand(definition.name, definition.summary);
  if (*definition.summary == '\0') command.group("");
  command.footer(std::format("Example: kernelgold {} {}", definition.name, definition.example));
  for (const OptionDef& option : get_options()) {
    if (!option.applies_to(definition.name)) continue;
    const auto store = [&](const OptionValues& values) {
      parsed[option.name] = values;
      return true;
    };
    if (option.type == ValueType::flag) {
      command.add_flag_function(
          option.name, [=](int64_t count) { store({count > 0 ? "true" : "false"}); }, option.help);
      continue;
    }
    CLI::Option* added = command.add_option(option.name, CLI::callback_t(store), option.help);
    added->type_name(option.value_name)->required(option.arity == Arity::required);
    if (option.takes_many()) added->expected(1, -1)->allow_extra_args(option.name == "SUITE");
  }
}

// The user's own arguments are appended later, and the last value of an option takes precedence.
OptionValues make_python_arguments(const ProjectFile& project, const std::string& command) {
  OptionValues arguments{command};
  if (command == "import")
    arguments.push_back("--bundled=" + get_installation().suite_directory().string());
  const Presets presets =
      project.presets.contains(command) ? project.presets.at(command) : Presets();
  for (const OptionDef& option : get_options()) {
    if (!option.applies_to(command)) continue;
    if (presets.contains(option.name)) {
      arguments.push_back(option.name + "=" + presets.at(option.name).values.at(0));
    } else if (!option.default_path.empty()) {
      arguments.push_back(option.name + "=" + (project.directory / option.default_path).string());
    }
  }
  return arguments;
}

Settings make_settings(const std::string& command, const ParsedOptions& parsed,
                       ProjectFile project) {
  Presets& presets = project.presets[command];
  // The project's selection is discarded as a whole, so that it cannot narrow the user's.
  if (parsed.contains("SUITE") || parsed.contains("--random")) {
    for (const char* name : {"SUITE", "--tier", "--filter", "--dtype"}) presets.erase(name);
  }
  if (parsed.contains("--no-expectations")) presets.erase("--expectations");

  Settings settings{.selection = {.project_directory = project.directory},
                    .check = {.output_directory = project.directory / default_output_directory},
                    .history = project.directory / default_history_file};
  settings.expectations.allow_unused = (parsed.contains("--engine") || parsed.contains("--base")) &&
                                       !parsed.contains("--expectations");
  for (const OptionDef& option : get_options()) {
    if (parsed.contains(option.name)) {
      assign_option(option, parsed.at(option.name), settings);
    } else if (presets.contains(option.name) && option.applies_to(command)) {
      try {
        assign_option(option, presets[option.name].values, settings);
      } catch (const InputError& error) {
        throw InputError(presets[option.name].location, error.what());
      }
    }
  }
  std::set<int> seen_threads;
  std::erase_if(settings.threads, [&](int count) { return !seen_threads.insert(count).second; });
  if (settings.threads.empty()) {
    settings.threads = {get_core_count()};
    settings.check.extra_thread_count = get_core_count() == 3 ? 5 : 3;
  }
  if (settings.check.layouts.empty())
    settings.check.layouts = {Layout::channels_first, Layout::channels_last};
  // The jobs of a Slurm array share a working directory.
  if (const auto& shard = settings.selection.shard; shard && !parsed.contains("--out")) {
    settings.check.output_directory /= std::format("shard-{}", shard->index);
  }
  for (const char* step : {"record", "report"})
    settings.python_arguments[step] = make_python_arguments(project, step);
  return settings;
}

// Finds the directory without the parser, because the other arguments or keys may be invalid.
fs::path find_output_directory(std::vector<std::string> arguments,
                               const std::optional<fs::path>& project_file) {
  ParsedOptions parsed;
  for (const char* name : {"--out", "--shard"}) {
    if (const auto value = extract_option(arguments, name)) parsed[name] = {*value};
  }
  const std::string& command = arguments.at(0);
  const ProjectFile project =
      project_file ? read_project_key(*project_file, command, "out") : ProjectFile();
  return make_settings(command, parsed, project).check.output_directory;
}

// Runs before anything else that can fail, so that an error leaves no earlier run's verdict.
void prepare_result_files(const std::vector<std::string>& arguments,
                          const std::optional<fs::path>& project_file) {
  const OutputFiles files = arguments.empty() ? OutputFiles::none : get_output_files(arguments[0]);
  const auto requests_help = [](const std::string& word) {
    return word == "--help" || word == "-h";
  };
  if (files == OutputFiles::none || std::ranges::any_of(arguments, requests_help)) return;
  interrupt_on_broken_pipe();
  clear_output_directory(find_output_directory(arguments, project_file), files);
}

}  // namespace

int run_command_line(int argc, char** argv) {
  std::vector<std::string> arguments(argv + 1, argv + argc);
  std::string command_line = "kernelgold";
  for (const std::string& argument : arguments) command_line += " " + quote_for_shell(argument);
  const std::optional<fs::path> project_file = choose_project_file(arguments);
  prepare_result_files(arguments, project_file);

  CLI::App app("Golden-data regression and benchmarking for split, pooling and convolution kernels",
               "kernelgold");
  app.set_version_flag("--version", "kernelgold " KERNELGOLD_VERSION);
  app.add_flag_callback(
      "--prefix", [] { throw CLI::CallForVersion(get_installation().prefix, exit_success); },
      "Print the installation directory, for CMake's kernelgold_ROOT");
  app.require_subcommand(1);
  app.footer(
      "Example: kernelgold run --tier smoke\n"
      "Defaults come from the nearest kernelgold.toml; override with --settings FILE or "
      "--no-settings\n"
      "Exit status: 0 success, 1 a kernel failed or got slower, 2 invalid arguments or input file");
  ParsedOptions parsed;
  std::vector<std::string> names;
  for (const CommandDef& definition : command_table) {
    add_command(app, definition, parsed);
    names.emplace_back(definition.name);
  }
  if (arguments.empty()) {
    std::print(stderr, "{}", app.help());
    return exit_invalid_input;
  }

  const CommandDef* command = std::ranges::find(command_table, arguments[0], &CommandDef::name);
  const bool is_known = command != std::end(command_table);
  try {
    if (is_known ? command->run != nullptr : arguments[0].starts_with('-')) {
      app.parse(std::vector(arguments.rbegin(), arguments.rend()));
    }
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw InputError(std::format("{}; see --help", error.what()));
  }
  if (!is_known) throw make_unknown_name_error("command", arguments[0], names);

  const ProjectFile project =
      project_file ? read_project_file(*project_file, names) : ProjectFile();
  if (command->python_module != nullptr) {
    OptionValues forwarded = make_python_arguments(project, command->name);
    forwarded.append_range(std::span(arguments).subspan(1));
    return run_python(command->python_module, forwarded);
  }
  Settings settings = make_settings(command->name, parsed, project);
  settings.command_line = command_line;
  return command->run(settings);
}

}  // namespace kernelgold
