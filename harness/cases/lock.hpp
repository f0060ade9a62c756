// Reading locks (docs/golden-format.md).
#pragma once

#include <functional>

#include "cases/case.hpp"

namespace kernelgold {

// Returns a suite in the lock format, without hashes. The generators implement it.
using Indexer = std::function<std::string(const Suite&)>;

// If the lock is missing or stale, calls `indexer`, or throws InputError if that is empty.
std::vector<Case> read_cases(const std::shared_ptr<const Suite>& suite, const Indexer& indexer);

// read_cases cannot tell whether a lock without `case_count` lacks a case, so this asks `indexer`,
// which may return no text if it is unavailable. Throws InputError.
void require_complete_lock(const std::shared_ptr<const Suite>& suite, const Indexer& indexer);

}  // namespace kernelgold
