// The tables of `compare`, for the terminal and for a pull request.
#include <cmath>
#include <format>
#include <map>
#include <print>

#include "output/terminal.hpp"
#include "output/writers.hpp"
#include "support/text.hpp"

namespace kernelgold {
namespace {

// Keeps the Markdown within the 65,536 characters of a GitHub comment.
constexpr size_t max_row_count = 50;
constexpr size_t max_cell_bytes = 120;

struct Table {
  std::string title;
  std::vector<Row> rows;  // The first is the header.
  size_t text_columns;
};

Row make_row(const Comparison& comparison, const Row& rest) {
  const Result& result = comparison.base;
  Row row{result.test_case.full_name(),
          std::format("{} x{}", name(result.layout), result.target.threads)};
  row.append_range(rest);
  return row;
}

std::string format_percent(double ratio) { return std::format("{:+.1f}%", 100 * (ratio - 1)); }

Table make_failure_table(std::span<const Comparison> comparisons) {
  Table table{"New failures", {{"case", "layout, threads", "status", "cause"}}, 4};
  for (const Comparison& comparison : comparisons) {
    if (!comparison.is_new_failure()) continue;
    const Result& result = comparison.candidate;
    table.rows.push_back(make_row(comparison, {std::string(name(result.status)), result.message}));
  }
  return table;
}

Table make_time_table(std::span<const Comparison> comparisons) {
  std::multimap<std::pair<Change, double>, const Comparison*, std::greater<>> worst_first;
  for (const Comparison& comparison : comparisons) {
    // A short comparison shows every case.
    if (comparison.ratio &&
        (comparison.ratio->change != Change::same || comparisons.size() <= max_row_count)) {
      const TimeRatio& ratio = *comparison.ratio;
      const Change rank = ratio.is_unresolved_slowdown ? Change::slower : ratio.change;
      worst_first.emplace(std::pair(rank, ratio.estimate), &comparison);
    }
  }
  Table table{
      "Time", {{"case", "layout, threads", "verdict", "base", "new", "change", "95% interval"}}, 3};
  for (const auto& [key, comparison] : worst_first) {
    const Interval interval = comparison->ratio->interval;
    table.rows.push_back(make_row(
        *comparison,
        {std::string(name(comparison->ratio->change)), format_time(comparison->base.timing->median),
         format_time(comparison->candidate.timing->median), format_percent(key.second),
         std::isfinite(interval.high)
             ? format_percent(interval.low) + " to " + format_percent(interval.high)
             : "-"}));
  }
  return table;
}

std::string format_scores(const Accuracy& accuracy) {
  return std::format("{:.2f} / {:.1f}", accuracy.rms, accuracy.max);
}

Table make_accuracy_table(std::span<const Comparison> comparisons) {
  Table table{"Changes in accuracy (root mean square / maximum score; lower is better)",
              {{"case", "layout, threads", "verdict", "base", "new"}},
              3};
  for (const bool is_lost : {true, false}) {
    for (const Comparison& comparison : comparisons) {
      const AccuracyChange change = comparison.get_accuracy_change();
      if (change == AccuracyChange::same || comparison.lost_accuracy != is_lost) continue;
      const char* verdict = change == AccuracyChange::better ? "better" : "worse";
      table.rows.push_back(make_row(comparison, {is_lost ? "lost accuracy" : verdict,
                                                 format_scores(*comparison.base.accuracy),
                                                 format_scores(*comparison.candidate.accuracy)}));
    }
  }
  return table;
}

std::vector<Table> make_tables(std::span<const Comparison> comparisons) {
  std::vector<Table> all{make_failure_table(comparisons), make_time_table(comparisons),
                         make_accuracy_table(comparisons)};
  std::erase_if(all, [](const Table& table) { return table.rows.size() == 1; });
  for (Table& table : all) {
    if (table.rows.size() <= max_row_count + 1) continue;
    table.title += std::format(": the first {} of {}", max_row_count, table.rows.size() - 1);
    table.rows.resize(max_row_count + 1);
  }
  return all;
}

std::string format_headline(std::span<const Comparison> comparisons, double threshold_percent) {
  std::map<Change, int> counts;
  std::vector<double> ratios;
  size_t unresolved_count = 0;
  for (const Comparison& comparison : comparisons) {
    if (!comparison.ratio) continue;
    ++counts[comparison.ratio->change];
    if (comparison.ratio->is_unresolved_slowdown) ++unresolved_count;
    ratios.push_back(comparison.ratio->estimate);
  }
  std::string text = std::format(
      "{}, {} slower, {} faster, {} the same within {}%, {} unsure, {} not timed.",
      format_count(std::ranges::count_if(comparisons, &Comparison::is_new_failure), "new failure"),
      counts[Change::slower], counts[Change::faster], counts[Change::same], threshold_percent,
      counts[Change::inconclusive], comparisons.size() - ratios.size());
  if (!ratios.empty())
    text += std::format(" Time changed by {} (geometric mean).",
                        format_percent(compute_geometric_mean(ratios)));
  if (const auto count = std::ranges::count(comparisons, true, &Comparison::lost_accuracy)) {
    text +=
        std::format(" {} lost accuracy, which fails the comparison.", format_count(count, "case"));
  }
  if (unresolved_count > 0) {
    text += std::format(" {} seemed far slower but stayed unsure, which fails the comparison.",
                        format_count(unresolved_count, "case"));
  }
  return text;
}

// A code span disables markup, mentions and links. Only the table's `|` needs escaping.
std::string format_code_span(const std::string& text) {
  std::string span = "`";
  for (const char character : text) {
    const bool starts_character = (character & 0xc0) != 0x80;
    if (span.size() > max_cell_bytes && starts_character) return span + "...`";
    if (character == '|') span += '\\';
    span += character == '`'                      ? '\''
            : character == '\\'                   ? '/'
            : std::iscntrl(character & 0xff) != 0 ? ' '
                                                  : character;
  }
  return span + (text.empty() ? " `" : "`");
}

}  // namespace

std::string format_comparison_markdown(std::span<const Comparison> comparisons,
                                       double threshold_percent) {
  std::string text = std::format("## kernelgold: {} against {}\n\n{}\n",
                                 format_code_span(comparisons.front().candidate.target.text),
                                 format_code_span(comparisons.front().base.target.text),
                                 format_headline(comparisons, threshold_percent));
  for (Table& table : make_tables(comparisons)) {
    Row separator(table.rows[0].size(), "---:");
    std::fill_n(separator.begin(), table.text_columns, "---");
    text += std::format("\n### {}\n\n| {} |\n| {} |\n", table.title, join(table.rows[0], " | "),
                        join(separator, " | "));
    for (Row& row : std::span(table.rows).subspan(1)) {
      std::transform(row.begin(), row.begin() + std::ptrdiff_t(table.text_columns), row.begin(),
                     format_code_span);
      text += std::format("| {} |\n", join(row, " | "));
    }
  }
  return text;
}

void print_comparison(std::span<const Comparison> comparisons, double threshold_percent) {
  for (const Table& table : make_tables(comparisons)) {
    std::println("{}", table.title);
    print_table(table.rows, table.text_columns);
    std::println("");
  }
  std::println("{}", format_headline(comparisons, threshold_percent));
}

}  // namespace kernelgold
