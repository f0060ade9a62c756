// The commands. Each maps the parsed settings to an exit status.
#pragma once

#include "cases/selection.hpp"
#include "checks/checker.hpp"
#include "timing/sampler.hpp"

namespace kernelgold {

inline constexpr int exit_success = 0;
inline constexpr int exit_kernel_failed = 1;
inline constexpr int exit_invalid_input = 2;

// options.cpp describes the fields.
struct Settings {
  std::string command_line;
  Selection selection;
  CheckSettings check;
  ExpectationSettings expectations;
  TimingSettings timing;
  std::vector<std::string> engines;
  bool engine_is_optional = false;
  std::string base_engine;
  std::string new_engine;
  std::vector<int> threads;
  int random_count = 0;
  std::optional<uint32_t> random_seed;
  std::string starter_directory;
  bool starter_uses_cuda = false;
  std::vector<std::string> fault_globs;
  std::optional<std::string> machine;
  fs::path history;
  std::optional<fs::path> google_benchmark_file;
  std::string generate_mode = "write";
  // For each Python command, its name and the options from kernelgold.toml.
  std::map<std::string, std::vector<std::string>> python_arguments;
};

int run_pipeline(const Settings& settings);
int run_generate(const Settings& settings);
int run_check(const Settings& settings);
int run_random_check(const Settings& settings);
int run_bench(const Settings& settings);
int run_compare(const Settings& settings);
int run_coverage(const Settings& settings);
int run_shrink(const Settings& settings);
int run_selftest(const Settings& settings);
int create_engine_project(const Settings& settings);
int serve_tests(const Settings& settings);
int print_engines(const Settings& settings);
int print_cases(const Settings& settings);
int print_problem_specs(const Settings& settings);
int print_option_reference(const Settings& settings);

// Writes the coverage of the selection, and of the cases that each target accepted, to the returned
// file. Also prints it, unless `quiet`.
fs::path write_coverage(const Settings& settings, std::span<const Result> results, bool quiet);

// Prints a minimal case for each failure, as a suite entry with its reproduce command.
void shrink_failures(std::span<const Result> results, const Settings& settings);

// Parses the command line and runs its command.
int run_command_line(int argc, char** argv);

}  // namespace kernelgold
