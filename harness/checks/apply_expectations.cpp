#include "checks/apply_expectations.hpp"

#include <format>

#include "cases/lock.hpp"
#include "support/text.hpp"

namespace kernelgold {
namespace {

using ResultFields = std::map<std::string, std::string>;

// Globs for a field that `fields` lacks are ignored.
bool matches_expectation(const Expectation& expectation, const ResultFields& fields) {
  return std::ranges::all_of(expectation.globs, [&](const auto& entry) {
    const auto field = fields.find(entry.first);
    const auto matches = [&](const std::string& glob) { return matches_glob(glob, field->second); };
    return field == fields.end() || std::ranges::any_of(entry.second, matches);
  });
}

ResultFields collect_fields(const CheckResult& result, const EngineSpec& engine) {
  return {{"cases", result.test_case.full_name()},
          {"op", result.test_case.op},
          {"dtype", std::string(name(result.test_case.dtype))},
          {"layout", std::string(name(result.layout))},
          {"variant", engine.variant},
          {"algorithm", result.plan ? result.plan->algorithm : ""}};
}

std::vector<std::string> get_globs(const Expectation& expectation, const std::string& field) {
  return expectation.globs.contains(field) ? expectation.globs.at(field)
                                           : std::vector<std::string>();
}

void fail_expectation(CheckResult& result, std::string message) {
  result.status = Status::fail;
  result.verified = true;
  result.message = std::move(message);
  result.failure = Failure{"expectation"};
}

void apply_known_failures(CheckResult& result) {
  if (!result.verified) return;
  ResultFields fields = collect_fields(result, result.engine());
  if (result.failure) {
    fields["check"] = result.failure->check;
    fields["message"] = result.message;
    fields["pattern"] = result.failure->diagnosis.pattern;
  }
  for (const Expectation& known : result.engine().expectations.known_failures) {
    if (!matches_expectation(known, fields)) continue;
    if (result.failed()) {
      // A crash or a hang is known only to an entry that describes the failure.
      const bool names_failure = known.globs.contains("check") || known.globs.contains("message");
      if (result.status != Status::fail && !names_failure) continue;
      result.status = Status::known_failure;
      result.message = std::format("{} ({})", known.reason, result.message);
      return;
    }
    // Rejecting an invalid problem shows a fix only if the known failure is in validation.
    const bool is_validation = std::ranges::contains(get_globs(known, "check"), "validation");
    if (known.always && (!result.is_invalid_problem || is_validation)) {
      return fail_expectation(result,
                              std::format("a known failure now passes, so {} is out of date: {}",
                                          known.location, known.reason));
    }
  }
}

// Covers every engine of a chain, because a fallback would otherwise hide the lost support.
void apply_supported_cases(CheckResult& result) {
  if (result.is_invalid_problem || result.failed()) return;
  std::vector<Rejection> rejections = result.rejections;
  if (result.status == Status::unsupported) rejections.push_back({"", result.message});
  for (size_t index = 0; index < rejections.size(); ++index) {
    const EngineSpec& engine = *result.target.chain[index];
    if (engine.unavailable_reason) continue;
    for (const Expectation& supported : engine.expectations.supported) {
      if (!matches_expectation(supported, collect_fields(result, engine))) continue;
      return fail_expectation(
          result, std::format("{} rejected a case that {} lists as supported: {}", engine.text,
                              supported.location, rejections[index].reason));
    }
  }
}

}  // namespace

void apply_expectations(CheckResult& result) {
  apply_known_failures(result);
  apply_supported_cases(result);
}

std::vector<CheckResult> find_removed_cases(std::span<const Case> cases,
                                            std::span<const Target> targets) {
  std::map<std::string, std::shared_ptr<const Suite>> suites;
  for (const Case& test_case : cases) suites.emplace(test_case.suite->name, test_case.suite);
  // The lock is read again, because a filter or a shard omits cases that still exist.
  std::map<std::string, std::vector<Case>> locked_cases;
  std::vector<CheckResult> failures;
  const auto check_globs = [&](const Expectation& expectation, const Target& target, size_t index) {
    for (const std::string& glob : get_globs(expectation, "cases")) {
      const auto suite = suites.find(glob.substr(0, glob.find('/')));
      if (suite == suites.end()) continue;
      std::vector<Case>& locked = locked_cases[suite->first];
      if (locked.empty()) locked = read_cases(suite->second, {});
      const auto matches = [&](const std::string& name) { return matches_glob(glob, name); };
      if (std::ranges::any_of(locked, matches, &Case::full_name)) continue;
      const Case removed{.suite = suite->second, .name = glob.substr(glob.find('/') + 1)};
      CheckResult& result =
          failures.emplace_back(Configuration{removed, target, Layout::channels_first, index});
      result.reproduce_command = "kernelgold list " + quote_for_shell(suite->second->argument);
      fail_expectation(
          result, std::format("{} names {}, but no such case is left", expectation.location, glob));
    }
  };
  for (const Target& target : targets) {
    for (size_t index = 0; index < target.chain.size(); ++index) {
      const Expectations& all = target.chain[index]->expectations;
      for (const Expectation& entry : all.supported) check_globs(entry, target, index);
      for (const Expectation& entry : all.known_failures) check_globs(entry, target, index);
    }
  }
  return failures;
}

}  // namespace kernelgold
