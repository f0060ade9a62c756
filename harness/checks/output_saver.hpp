// Saves incorrect outputs as HDF5 files next to the results, for comparison with the golden.
#pragma once

#include "results/result.hpp"

namespace kernelgold {

// One fault often fails every case, so only the first outputs of a run are saved. Thread-safe.
class OutputSaver {
 public:
  explicit OutputSaver(fs::path directory) : directory_(std::move(directory)) {}

  // `outputs` are channels first. Returns the file's relative path, or "" once a limit is reached.
  std::string save_outputs(const CheckResult& result, const Problem& problem,
                           std::span<const std::byte* const> outputs);

 private:
  fs::path directory_;
  int file_count_ = 0;
  size_t total_bytes_ = 0;
};

}  // namespace kernelgold
