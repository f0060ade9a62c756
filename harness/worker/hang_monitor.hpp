// Stops calling an engine that keeps hanging, because each further case would cost a full timeout.
#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>

namespace kernelgold {

// Shared by the workers of all jobs. `engine` is a value of get_engine_key.
class HangMonitor {
 public:
  static constexpr auto skip_message =
      "not run, because the engine timed out on too many other cases";

  void add_timeout(const std::string& engine, size_t case_index) {
    const std::scoped_lock lock(mutex_);
    Timeouts& timeouts = timeouts_[engine];
    timeouts.consecutive_cases.insert(case_index);
    timeouts.all_cases.insert(case_index);
    if (timeouts.consecutive_cases.size() >= max_consecutive_count ||
        timeouts.all_cases.size() >= max_total_count) {
      stopped_engines_.insert(engine);
    }
  }

  void add_completed_case(const std::string& engine) {
    const std::scoped_lock lock(mutex_);
    timeouts_[engine].consecutive_cases.clear();
  }

  bool is_stopped(const std::string& engine) const {
    const std::scoped_lock lock(mutex_);
    return stopped_engines_.contains(engine);
  }

  void reset() {
    const std::scoped_lock lock(mutex_);
    timeouts_.clear();
    stopped_engines_.clear();
  }

 private:
  static constexpr size_t max_consecutive_count = 3;
  static constexpr size_t max_total_count = 10;

  // Sets, so that a case counts once for all its layouts and thread counts.
  struct Timeouts {
    std::set<size_t> consecutive_cases;
    std::set<size_t> all_cases;
  };

  mutable std::mutex mutex_;
  std::map<std::string, Timeouts> timeouts_;
  std::set<std::string> stopped_engines_;
};

}  // namespace kernelgold
