// results.json, compare.json and Google Benchmark's JSON.
#include <sys/utsname.h>

#include <cmath>
#include <format>

#include "output/writers.hpp"
#include "support/json.hpp"
#include "support/machine.hpp"
#include "support/text.hpp"

namespace kernelgold {
namespace {

constexpr int results_format = 1;
constexpr int comparison_format = 1;

// JSON cannot represent NaN or infinity as a number.
Json encode_number(double value) {
  if (std::isfinite(value)) return value;
  return std::isnan(value) ? "nan" : value > 0 ? "inf" : "-inf";
}

void set_unless_empty(Json& json, const char* key, const std::string& text) {
  if (!text.empty()) json[key] = text;
}

Json serialize_engine(const EngineSpec& engine) {
  Json json{{"engine", engine.name},
            {"variant", engine.variant},
            {"available", !engine.unavailable_reason}};
  set_unless_empty(json, "reason", engine.unavailable_reason.value_or(""));
  set_unless_empty(json, "device", engine.info.device);
  set_unless_empty(json, "library", engine.info.library);
  return json;
}

Json serialize_timing(const Result& result, const Timing& timing) {
  Json json{{"low_ns", timing.low},
            {"high_ns", timing.high},
            {"samples_ns", timing.samples},
            {"cache", timing.cold ? "cold" : "warm"},
            {"clock", timing.device_clock ? "device" : "wall"},
            {"prepare_ns", timing.prepare},
            {"first_run_ns", timing.first_run},
            {"transfer_ns", timing.transfer},
            {"gflops", result.operations / timing.median},
            {"gbps", result.bytes / timing.median}};
  if (timing.roofline_fraction) json["share_of_limit"] = *timing.roofline_fraction;
  return json;
}

Json serialize_failure(const Failure& failure) {
  Json json{{"check", failure.check}};
  if (const auto& worst = failure.verification.worst) {
    json["worst"] = {{"output", worst->output_name},
                     {"index", worst->index},
                     {"expected", encode_number(worst->expected)},
                     {"actual", encode_number(worst->actual)},
                     {"score", encode_number(worst->score)}};
    json["wrong"] = failure.verification.mismatch_count;
    json["elements"] = failure.verification.element_count;
  }
  set_unless_empty(json, "pattern", failure.diagnosis.pattern);
  set_unless_empty(json, "neighbour", failure.diagnosis.hypothesis);
  set_unless_empty(json, "passes_with", failure.diagnosis.declaration);
  if (const HeatMap& map = failure.diagnosis.heat_map; !map.values.empty()) {
    json["heat_map"] = {{"rows", map.rows}, {"columns", map.columns}, {"values", map.values}};
  }
  set_unless_empty(json, "actual_file", failure.actual_file);
  set_unless_empty(json, "output", failure.engine_output);
  return json;
}

}  // namespace

void to_json(Json& json, const Context& context) {
  utsname system{};
  uname(&system);
  json = {{"time", context.time},
          {"command", context.command},
          {"version", KERNELGOLD_VERSION},
          {"compiler", KERNELGOLD_COMPILER},
          {"machine",
           {{"name", context.machine},
            {"cpu", get_cpu_name()},
            {"cores", get_core_count()},
            {"memory_bytes", get_memory_bytes()},
            {"system", std::format("{} {} {}", system.sysname, system.release, system.machine)}}}};
  if (const auto& checkout = context.checkout) {
    json["commit"] = checkout->commit;
    json["dirty"] = checkout->dirty;
    set_unless_empty(json, "branch", checkout->branch);
  }
  if (context.shard)
    json["shard"] = {{"index", context.shard->index},
                     {"count", context.shard->count},
                     {"job", context.job_digest},
                     {"required", context.required_labels}};
  for (const EngineSpec& engine : context.engines)
    json["engines"].push_back(serialize_engine(engine));
  for (const Probe& probe : context.probes) {
    json["probes"].push_back({{"threads", probe.threads},
                              {"multiply_add_gflops", probe.multiply_add_gflops},
                              {"copy_gbps", probe.copy_gbps},
                              {"gauge_ns", probe.calibration.arithmetic_ns},
                              {"handover_ns", probe.calibration.core_to_core_ns},
                              {"cache_ns", probe.calibration.cache_ns}});
  }
  if (context.interrupted) json["interrupted"] = true;
  if (!context.errors.empty()) json["errors"] = context.errors;
}

void to_json(Json& json, const Result& result) {
  const Case& test_case = result.test_case;
  json = {{"suite", test_case.suite->name},
          {"case", test_case.name},
          {"op", test_case.op},
          {"dtype", test_case.dtype},
          {"layout", result.layout},
          {"threads", result.target.threads},
          {"engine", result.engine().name},
          {"variant", result.engine().variant},
          {"status", result.status},
          {"golden", test_case.hash},
          {"count", test_case.count},
          {"operations", result.operations},
          {"bytes", result.bytes},
          {"reproduce", result.reproduce_command}};
  set_unless_empty(json, "message", result.message);
  if (result.target.chain.size() > 1) json["chain"] = result.target.format_label();
  for (const Rejection& rejection : result.rejections) {
    json["declined"].push_back({{"engine", rejection.engine}, {"reason", rejection.reason}});
  }
  if (result.is_invalid_problem) json["invalid"] = true;
  if (result.plan) json["plan"] = *result.plan;
  if (const auto& accuracy = result.accuracy; accuracy && std::isfinite(accuracy->rms)) {
    json["accuracy"] = {{"max", accuracy->max},
                        {"rms", accuracy->rms},
                        {"max_limit", accuracy->max_limit},
                        {"rms_limit", accuracy->rms_limit}};
  }
  if (result.timing) {
    json["time_ns"] = result.timing->median;
    json["timing"] = serialize_timing(result, *result.timing);
  }
  if (result.failure) json["failure"] = serialize_failure(*result.failure);
}

std::string format_results_json(const Context& context, std::span<const Result> results) {
  std::vector<std::string> lines;
  for (const Result& result : results) lines.push_back(dump_json(result));
  return std::format("{{\"format\": {},\n\"context\": {},\n\"results\": [\n{}\n]}}\n",
                     results_format, dump_json(context, 1), join(lines, ",\n"));
}

std::string format_comparison_json(const Context& context,
                                   std::span<const Comparison> comparisons) {
  Json file{{"format", comparison_format},
            {"context", context},
            {"results", Json::array()},
            {"untimed", Json::array()}};
  for (const Comparison& comparison : comparisons) {
    const auto& [base, candidate, ratio, lost_accuracy] = comparison;
    Json entry{{"suite", base.test_case.suite->name},
               {"case", base.test_case.name},
               {"layout", base.layout},
               {"threads", base.target.threads},
               {"base", base},
               {"new", candidate}};
    if (lost_accuracy) entry["lost_accuracy"] = true;
    if (ratio) {
      entry.update(
          {{"ratio", ratio->estimate}, {"verdict", ratio->change}, {"pairs", ratio->pair_count}});
      if (ratio->is_unresolved_slowdown) entry["unresolved_slowdown"] = true;
      const auto [low, high] = ratio->interval;
      if (std::isfinite(high)) entry.update({{"low", low}, {"high", high}});
    } else {
      entry["new_failure"] = comparison.is_new_failure();
    }
    file[ratio ? "results" : "untimed"].push_back(std::move(entry));
  }
  return dump_json(file, 1) + "\n";
}

std::string format_google_benchmark_json(const Context& context, std::span<const Result> results) {
  Json file{
      {"context",
       {{"date", context.time}, {"host_name", context.machine}, {"num_cpus", get_core_count()}}},
      {"benchmarks", Json::array()}};
  if (context.checkout) file["context"]["commit"] = context.checkout->commit;
  for (const Result& result : results) {
    if (!result.timing) continue;
    const std::string title =
        std::format("{}/{}/{}/threads:{}", result.target.text, result.test_case.full_name(),
                    name(result.layout), result.target.threads);
    int index = 0;
    for (const double sample : result.timing->samples) {
      file["benchmarks"].push_back({{"name", title},
                                    {"run_name", title},
                                    {"run_type", "iteration"},
                                    {"repetitions", result.timing->samples.size()},
                                    {"repetition_index", index++},
                                    {"threads", result.target.threads},
                                    {"iterations", 1},
                                    {"real_time", sample},
                                    {"cpu_time", sample},
                                    {"time_unit", "ns"},
                                    {"bytes_per_second", 1e9 * result.bytes / sample},
                                    {"items_per_second", 1e9 * result.operations / sample}});
    }
  }
  return dump_json(file, 1) + "\n";
}

}  // namespace kernelgold
