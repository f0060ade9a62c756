// Runs an engine in a child process, so that a crash, an exit or a hang fails only one case.
#pragma once

#include <memory>

#include "support/process.hpp"
#include "worker/arena.hpp"
#include "worker/hang_monitor.hpp"

namespace kernelgold {

struct WorkerSettings {
  int device = 0;
  std::optional<double> timeout;       // Seconds for one call. By default it grows with the case.
  std::optional<double> memory_limit;  // GiB of private memory. Default: half of the host's.
  bool show_output = false;
  bool shares_cores = true;  // Idle OpenMP threads should sleep, not spin.
  std::shared_ptr<HangMonitor> hang_monitor = std::make_shared<HangMonitor>();
};

// Identifies the plugin and its variant, at any thread count.
std::string get_engine_key(const OpenRequest& engine);

// The process starts on the first call, and restarts after a call that failed. It does not outlive
// the thread that started it.
class Worker {
 public:
  Worker(OpenRequest engine, const WorkerSettings& settings, const Arena& arena);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() { close(); }

  Response open();
  // The next call starts a new process.
  void close();
  bool is_running() const { return process_ != nullptr; }
  // `operations` is the size of the case, for the default timeout.
  Response call(const Request& request, double operations);
  // A paused worker's threads cannot disturb another's timing. The next call resumes it.
  void pause();
  // Returns the engine's last output since the previous call of this function.
  std::string take_output();

 private:
  void start();
  Response send_request(const Request& request, double timeout_seconds);
  Response report_crash();
  std::optional<Response> check_limits(double elapsed, double timeout_seconds) const;
  bool read_output();

  std::string engine_key_;
  OpenRequest engine_;
  std::vector<std::string> launcher_;
  WorkerSettings settings_;
  int arena_descriptor_;
  FileDescriptor socket_;
  FileDescriptor output_pipe_;
  std::unique_ptr<Process> process_;
  std::string output_;
  bool paused_ = false;
};

}  // namespace kernelgold
