#include "cases/lock.hpp"

#include <format>
#include <set>

#include "support/hash.hpp"
#include "support/json.hpp"
#include "support/process.hpp"

namespace kernelgold {
namespace {

constexpr int64_t lock_format = 1;

std::string hash_suite_file(const Suite& suite) {
  std::string text = read_file(suite.file);
  std::erase(text, '\r');
  return Hash().add(text).hex();
}

Case read_lock_entry(const Json& entry, const std::shared_ptr<const Suite>& suite) {
  const std::string name = entry.at("name");
  Case result{.suite = suite,
              .name = name,
              .op = entry.at("op"),
              .dtype = entry.at("dtype"),
              .tier = entry.at("tier"),
              .cost = entry.at("cost"),
              .count = entry.value("count", int64_t{1}),
              .timed = entry.value("timed", true),
              .hash = entry.value("hash", ""),
              .file = entry.value("file", name + ".h5")};
  if (result.file != result.file.filename()) {
    throw InputError(std::format("the golden of '{}' is in another directory", name));
  }
  return result;
}

struct Lock {
  std::string source;
  std::vector<Case> cases;
  std::optional<size_t> case_count;  // Absent in a lock of the first release, or of another tool.
  bool is_generated = false;         // By kernelgold, from a suite file that lists the cases.
};

Lock parse_lock(std::string_view text, const std::shared_ptr<const Suite>& suite) {
  try {
    // Not parse_json: its depth check takes quadratic time on a long list. Nothing here recurses.
    const Json json = Json::parse(text);
    check_format_version(json.at("format"), lock_format);
    Lock lock{json.value("source", "")};
    for (const Json& entry : json.at("cases")) lock.cases.push_back(read_lock_entry(entry, suite));
    if (json.contains("case_count")) lock.case_count = json["case_count"].get<size_t>();
    lock.is_generated = !lock.cases.empty() && json["cases"][0].contains("recipe");
    return lock;
  } catch (const Json::exception& error) {
    throw InputError(suite->get_lock_path(), std::format("not a lock: {}", error.what()));
  } catch (const InputError& error) {
    throw InputError(suite->get_lock_path(), error.what());
  }
}

std::set<std::string> collect_names(const Lock& lock) {
  std::set<std::string> names;
  for (const Case& test_case : lock.cases) names.insert(test_case.name);
  return names;
}

InputError make_stale_lock_error(const Suite& suite, const std::string& cause) {
  return {suite.file,
          std::format("{}; run `kernelgold generate {}`", cause, quote_for_shell(suite.argument))};
}

}  // namespace

std::vector<Case> read_cases(const std::shared_ptr<const Suite>& suite, const Indexer& indexer) {
  std::string cause = "it has no lock";
  if (fs::exists(suite->get_lock_path())) {
    Lock lock = parse_lock(read_file(suite->get_lock_path()), suite);
    const size_t count = collect_names(lock).size();
    if (lock.source != hash_suite_file(*suite)) {
      cause = "it was edited after its lock was written";
    } else if (count != lock.case_count.value_or(count)) {
      cause = std::format("its lock lists {} of {} cases", count, *lock.case_count);
    } else {
      return std::move(lock.cases);
    }
  }
  if (indexer) return parse_lock(indexer(*suite), suite).cases;
  throw make_stale_lock_error(*suite, cause);
}

void require_complete_lock(const std::shared_ptr<const Suite>& suite, const Indexer& indexer) {
  if (suite->bundled) return;  // Its lock has the count.
  const Lock lock = parse_lock(read_file(suite->get_lock_path()), suite);
  if (lock.case_count || !lock.is_generated) return;
  const std::string index = indexer(*suite);
  if (index.empty()) return;
  const std::set<std::string> locked_names = collect_names(lock);
  for (const Case& test_case : parse_lock(index, suite).cases) {
    if (locked_names.contains(test_case.name)) continue;
    throw make_stale_lock_error(*suite,
                                std::format("its lock lacks the case '{}'", test_case.name));
  }
}

}  // namespace kernelgold
