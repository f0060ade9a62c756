// Chooses among an engine's plans for one problem by timing them.
#pragma once

#include <map>

#include "device/device_plan.hpp"

namespace kernelgold::device {

class Tuner {
 public:
  // Throws Unsupported if this plan cannot be built or run.
  using Candidate = std::function<std::unique_ptr<DevicePlan>()>;

  // With KERNELGOLD_TUNING_DIR set, choices are also kept in that directory, with the time of every
  // candidate, and so shared between processes. `scope` must then identify the candidate list and
  // the device.
  explicit Tuner(std::string scope) : scope_(std::move(scope)) {}

  // Whether the problem runs long enough for its plans' times to differ measurably.
  static bool worth_tuning(const Problem& problem);

  // The fastest of the first `limit` candidates that work, which come in order of estimated time.
  // With a limit of 1 nothing is timed. The same problem gets the same choice again, and so the
  // same bits. Throws the first candidate's Unsupported if none works.
  std::unique_ptr<DevicePlan> choose(const Problem& problem, std::span<const Candidate> candidates,
                                     int limit);

 private:
  std::optional<size_t> load_choice(const std::string& key) const;
  void store_choice(const std::string& key, size_t choice, const std::string& timings);

  std::string scope_;
  std::map<std::string, size_t> choices_;
};

}  // namespace kernelgold::device
