// Result files (docs/results.md).
#pragma once

#include "results/comparison.hpp"
#include "results/context.hpp"

namespace kernelgold {

std::string format_results_json(const Context& context, std::span<const Result> results);
std::string format_junit_xml(const Context& context, std::span<const Result> results);
// Google Benchmark's format, with each process as a repetition.
std::string format_google_benchmark_json(const Context& context, std::span<const Result> results);

std::string format_comparison_json(const Context& context, std::span<const Comparison> comparisons);
std::string format_comparison_markdown(std::span<const Comparison> comparisons,
                                       double threshold_percent);
// The same tables as in the Markdown, on the terminal.
void print_comparison(std::span<const Comparison> comparisons, double threshold_percent);

}  // namespace kernelgold
