// Reports a case's result to the workers' HangMonitor.
#pragma once

#include "results/result.hpp"

namespace kernelgold {

// Call after apply_expectations, so that a known hang does not stop the engine.
inline void monitor_hangs(const CheckResult& result, const WorkerSettings& settings) {
  const std::string engine = get_engine_key(result.engine().make_open_request(1));
  if (result.status == Status::timeout) {
    settings.hang_monitor->add_timeout(engine, result.test_case.index);
  } else if (result.verified && !result.is_invalid_problem) {
    settings.hang_monitor->add_completed_case(engine);
  }
}

}  // namespace kernelgold
