// Selects cases by the suites and options of a command line.
#pragma once

#include <optional>

#include "cases/lock.hpp"

namespace kernelgold {

inline constexpr std::string_view default_golden_directory = ".kernelgold/golden";

struct Shard {
  int index = 1;  // From 1.
  int count = 1;
};

struct Selection {
  std::vector<std::string> suites;  // Empty means the precommit tier of the bundled suites.
  std::optional<Tier> tier;
  std::vector<std::string> filters;  // Globs; a case must match one, by name or as suite/name.
  std::vector<DType> dtypes;
  std::optional<Shard> shard;
  std::optional<fs::path> golden;
  fs::path
      project_directory;  // The directory of kernelgold.toml, to which the default is relative.

  fs::path get_golden_directory() const {
    return golden.value_or(project_directory / default_golden_directory);
  }
};

struct SelectedSuite {
  std::shared_ptr<const Suite> suite;
  std::vector<Case> cases;
  bool is_complete = false;  // Every case of the suite is selected.
};

// Throws InputError if nothing matches. A shard may still be empty.
std::vector<SelectedSuite> select_suites(const Selection& selection, const Indexer& indexer = {});
std::vector<Case> select_cases(const Selection& selection, const Indexer& indexer = {});

// Throws InputError if a golden is missing, so that a run fails before it starts.
void require_goldens(std::span<const Case> cases, const Selection& selection);

}  // namespace kernelgold
