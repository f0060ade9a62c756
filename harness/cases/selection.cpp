#include "cases/selection.hpp"

#include <format>

#include "cases/shards.hpp"
#include "support/process.hpp"
#include "support/text.hpp"

namespace kernelgold {
namespace {

InputError make_not_a_suite_error(const std::string& file) {
  return {file, std::format(
                    "not a suite file; `kernelgold import {}` makes a suite of a model or a table",
                    quote_for_shell(file))};
}

Suite find_suite(const std::string& argument, const fs::path& golden_directory) {
  const fs::path path = argument;
  if (path.has_parent_path() || path.extension() == ".toml") {
    if (!fs::is_regular_file(path)) throw InputError(path, "there is no such suite file");
    if (path.extension() == ".onnx" || path.extension() == ".csv")
      throw make_not_a_suite_error(argument);
    std::error_code ignored;
    const fs::path bundled = get_installation().suite_directory() / path.filename();
    return {path.stem(), argument, path, fs::equivalent(path, bundled, ignored)};
  }
  std::vector<std::string> known;
  for (const fs::path& directory : {get_installation().suite_directory(), golden_directory}) {
    const fs::path file = directory / (argument + ".toml");
    if (fs::exists(file))
      return {argument, argument, file, directory == get_installation().suite_directory()};
    std::ranges::move(list_file_stems(directory, ".toml"), std::back_inserter(known));
  }
  if (fs::is_regular_file(path)) throw make_not_a_suite_error(argument);
  if (fs::exists(argument + ".toml")) known.push_back(argument + ".toml");
  throw make_unknown_name_error("suite", argument, known);
}

std::vector<Suite> find_suites(const Selection& selection) {
  std::vector<Suite> suites;
  for (const std::string& argument :
       selection.suites.empty() ? list_file_stems(get_installation().suite_directory(), ".toml")
                                : selection.suites) {
    Suite suite = find_suite(argument, selection.get_golden_directory());
    const auto duplicate = std::ranges::find(suites, suite.name, &Suite::name);
    if (duplicate == suites.end()) {
      suites.push_back(std::move(suite));
    } else if (!fs::equivalent(duplicate->file, suite.file)) {
      throw InputError(suite.file, std::format("{} has the same name, and would share its goldens",
                                               duplicate->file.string()));
    }
  }
  return suites;
}

bool is_selected(const Case& candidate, const Selection& selection) {
  const Tier tier =
      selection.tier.value_or(selection.suites.empty() ? Tier::precommit : Tier::optional);
  const auto matches = [&](const std::string& glob) {
    return matches_glob(glob, candidate.name) || matches_glob(glob, candidate.full_name());
  };
  return candidate.tier <= tier &&
         (selection.dtypes.empty() || std::ranges::contains(selection.dtypes, candidate.dtype)) &&
         (selection.filters.empty() || std::ranges::any_of(selection.filters, matches));
}

fs::path locate_golden(const Case& test_case, const Selection& selection) {
  const fs::path name = test_case.suite->name / test_case.file;
  fs::path path = selection.get_golden_directory() / name;
  const bool committed =
      test_case.suite->bundled && test_case.tier == Tier::smoke && !selection.golden;
  return committed && !fs::exists(path) ? get_installation().suite_directory() / "smoke" / name
                                        : path;
}

std::string format_selection(const Selection& selection) {
  std::string text = selection.suites.empty() ? "the bundled suites" : join(selection.suites, ", ");
  if (selection.tier || selection.suites.empty()) {
    text += std::format(" --tier {}", name(selection.tier.value_or(Tier::precommit)));
  }
  for (const std::string& glob : selection.filters) text += " --filter " + quote_for_shell(glob);
  for (const DType type : selection.dtypes) text += std::format(" --dtype {}", name(type));
  return text;
}

void keep_shard(std::vector<SelectedSuite>& suites, Shard shard) {
  std::vector<Job> jobs;
  for (const SelectedSuite& selected : suites) {
    for (const Case& test_case : selected.cases)
      jobs.push_back({test_case.full_name(), test_case.cost});
  }
  const std::vector<int> owners = assign_shards(jobs, shard.count);
  auto owner = owners.begin();
  for (SelectedSuite& selected : suites) {
    std::vector<Case> kept;
    for (Case& test_case : selected.cases) {
      if (*owner++ == shard.index - 1) kept.push_back(std::move(test_case));
    }
    selected.is_complete = selected.is_complete && kept.size() == selected.cases.size();
    selected.cases = std::move(kept);
  }
}

}  // namespace

std::vector<SelectedSuite> select_suites(const Selection& selection, const Indexer& indexer) {
  std::vector<SelectedSuite> suites;
  for (Suite& found : find_suites(selection)) {
    const auto suite = std::make_shared<const Suite>(std::move(found));
    std::vector<Case> cases = read_cases(suite, indexer);
    const size_t dropped = std::erase_if(
        cases, [&](const Case& candidate) { return !is_selected(candidate, selection); });
    for (Case& test_case : cases) test_case.file = locate_golden(test_case, selection);
    if (!cases.empty()) suites.push_back({suite, std::move(cases), dropped == 0});
  }
  if (suites.empty()) throw InputError("no case matches " + format_selection(selection));
  if (selection.shard) keep_shard(suites, *selection.shard);
  return suites;
}

std::vector<Case> select_cases(const Selection& selection, const Indexer& indexer) {
  std::vector<Case> cases;
  for (SelectedSuite& selected : select_suites(selection, indexer)) {
    std::ranges::move(selected.cases, std::back_inserter(cases));
  }
  for (size_t index = 0; Case& test_case : cases) test_case.index = index++;
  return cases;
}

void require_goldens(std::span<const Case> cases, const Selection& selection) {
  const auto is_missing = [](const Case& test_case) { return !fs::exists(test_case.file); };
  const auto first = std::ranges::find_if(cases, is_missing);
  if (first == cases.end()) return;
  const auto other_count = std::count_if(first + 1, cases.end(), is_missing);
  std::string command = "kernelgold generate";
  for (const std::string& suite : selection.suites) command += " " + quote_for_shell(suite);
  if (selection.tier) command += std::format(" --tier {}", name(*selection.tier));
  if (selection.golden) command += " --golden " + quote_for_shell(*selection.golden);
  throw InputError(
      first->file,
      std::format("this golden is missing{}; run `{}`",
                  other_count > 0 ? std::format(", like {} others", other_count) : "", command));
}

}  // namespace kernelgold
