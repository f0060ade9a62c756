#include "output/terminal.hpp"

#include <unistd.h>

#include <cmath>
#include <format>
#include <map>
#include <print>
#include <sstream>

#include "support/text.hpp"

namespace kernelgold {
namespace {

void print_unsupported_reasons(std::span<const Result> results, const Target& target,
                               const std::string& title) {
  constexpr size_t max_reason_count = 3;
  std::map<std::string, int> counts;
  for (const Result& result : results) {
    if (result.target.index == target.index && result.status == Status::unsupported)
      ++counts[result.message];
  }
  std::multimap<int, std::string, std::greater<>> by_frequency;
  for (const auto& [reason, count] : counts) by_frequency.emplace(count, reason);
  size_t shown = 0;
  for (const auto& [count, reason] : by_frequency) {
    if (shown++ == max_reason_count) {
      return std::println("{} gave {}", title,
                          format_count(by_frequency.size() - max_reason_count, "other reason"));
    }
    std::println("{} does not support {}: {}", title, count, reason);
  }
}

void print_chain_counts(std::span<const Result> results, const Target& target) {
  std::vector<std::string> parts;
  for (const auto& link : target.chain) {
    const auto count = std::ranges::count_if(results, [&](const Result& result) {
      return result.target.index == target.index && &result.engine() == link.get() &&
             result.status != Status::unsupported;
    });
    parts.push_back(std::format("{} ran {}", link->text, count));
  }
  std::println("{}: {}", target.text, join(parts, ", "));
}

}  // namespace

void ProgressDisplay::show_progress(std::string_view activity, size_t done, size_t total) {
  static const bool is_terminal = isatty(STDERR_FILENO) != 0;
  if (since_shown_.seconds() < (is_terminal ? 0.1 : 30)) return;
  since_shown_ = {};
  std::fflush(stdout);
  clear_line();
  std::print(stderr, "{} {}/{}{}", activity, done, total, is_terminal ? "" : "\n");
  is_drawn_ = is_terminal;
}

void ProgressDisplay::clear_line() {
  if (std::exchange(is_drawn_, false)) std::fputs("\r\x1b[K", stderr);
}

void print_table(std::span<const Row> rows, size_t text_columns) {
  std::vector<size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], row[column].size());
    }
  }
  for (const Row& row : rows) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column) {
      line += column < text_columns ? std::format("{:<{}}  ", row[column], widths[column])
                                    : std::format("{:>{}}  ", row[column], widths[column]);
    }
    std::println("{}", line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

std::string format_time(double nanoseconds) {
  for (const char* unit : {"ns", "us", "ms"}) {
    if (nanoseconds < 999.5) return std::format("{:.3g} {}", nanoseconds, unit);
    nanoseconds /= 1000;
  }
  return std::format("{:.2f} s", nanoseconds);
}

std::string format_target(const Target& target, std::span<const Target> all_targets) {
  if (std::ranges::count(all_targets, target.text, &Target::text) <= 1) return target.text;
  return std::format("{} x{}", target.text, target.threads);
}

std::string format_failure(const CheckResult& result) {
  std::string text = std::format("  {}\n", result.message);
  if (result.failure && result.failure->verification.worst) {
    const WorstElement& worst = *result.failure->verification.worst;
    text += std::format("  worst: {}{} is {:.9g}, and should be {:.9g}", worst.output_name,
                        worst.index, worst.actual, worst.expected);
    if (result.accuracy && std::isfinite(worst.score)) {
      text += std::format(" (score {:.3g}, limit {})", worst.score, result.accuracy->max_limit);
    }
    text += '\n';
  }
  if (const auto& failure = result.failure) {
    const auto add_line = [&](const char* title, const std::string& value,
                              const char* suffix = "") {
      if (!value.empty()) text += std::format("  {}: {}{}\n", title, value, suffix);
    };
    add_line("pattern", failure->diagnosis.pattern);
    add_line("it matches the fault", failure->diagnosis.hypothesis);
    add_line("it passes if the plan declares", failure->diagnosis.declaration);
    add_line("output", failure->actual_file, ", relative to the results");
  }
  if (result.plan && !result.plan->algorithm.empty()) {
    text += std::format("  plan: {} on {}\n", result.plan->algorithm, result.engine().name);
  }
  std::istringstream output(result.failure ? result.failure->engine_output : "");
  for (std::string line; std::getline(output, line);) text += std::format("  | {}\n", line);
  return text + std::format("  reproduce: {}\n", result.reproduce_command);
}

void print_failure(const CheckResult& result) {
  static const bool use_colour = isatty(STDOUT_FILENO) != 0 && std::getenv("NO_COLOR") == nullptr;
  std::string status(name(result.status));
  std::ranges::transform(status, status.begin(),
                         [](char character) { return std::toupper(character); });
  if (use_colour) status = std::format("\x1b[1;31m{}\x1b[0m", status);  // Bold red.
  std::print("{} {} on {}, {}\n{}", status, result.test_case.full_name(), result.target.text,
             name(result.layout), format_failure(result));
}

void print_summary(std::span<const Result> results, std::span<const Target> targets) {
  std::vector<Row> rows{
      {"engine", "passed", "failed", "known failures", "unsupported", "worst score"}};
  for (const Target& target : targets) {
    std::map<Status, int> counts;
    std::optional<Accuracy> worst;
    for (const Result& result : results) {
      if (result.target.index != target.index) continue;
      ++counts[result.failed() ? Status::fail : result.status];
      const auto& accuracy = result.accuracy;
      if (result.status == Status::pass && accuracy &&
          (!worst || accuracy->max / accuracy->max_limit > worst->max / worst->max_limit)) {
        worst = accuracy;
      }
    }
    Row& row = rows.emplace_back(Row{format_target(target, targets)});
    for (const Status status :
         {Status::pass, Status::fail, Status::known_failure, Status::unsupported}) {
      row.push_back(std::to_string(counts[status]));
    }
    row.push_back(worst ? std::format("{:.1f} of {}", worst->max, worst->max_limit) : "-");
  }
  print_table(rows, 1);
  for (const Target& target : targets) {
    if (target.chain.size() > 1) print_chain_counts(results, target);
    // A forced variant is expected to support only some cases.
    if (target.chain.back()->variant.empty() || targets.size() == 1) {
      print_unsupported_reasons(results, target, format_target(target, targets));
    }
  }
}

}  // namespace kernelgold
