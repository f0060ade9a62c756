// Prepares --out for a command, so that no result of an earlier run can be mistaken for its own.
#pragma once

#include "support/files.hpp"

namespace kernelgold {

// The sets of files that commands write.
enum class OutputFiles { none, results, results_and_report, comparison };

// Removes the earlier `files`, unless another job is writing to the directory. A results.json with
// times may not have been recorded yet, so it is moved to the subdirectory `timed`.
void clear_output_directory(const fs::path& directory, OutputFiles files);

// Creates the directory, locks it until this process exits, waiting for any other holder, and
// clears it. Without the lock, `run` could record another job's results.
void claim_output_directory(const fs::path& directory, OutputFiles files);

}  // namespace kernelgold
