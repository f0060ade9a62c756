// Child processes. No shell is involved.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace kernelgold {

struct Command {
  std::vector<std::string> arguments;
  std::vector<std::string> default_environment;  // NAME=value, unless the user has set NAME.
  std::vector<std::pair<int, int>> descriptors;  // The parent's number and the child's.
  bool own_group = false;  // A process group: no terminal signals, and killed with its children.
};

// The destructor kills the process if it is still running.
class Process {
 public:
  explicit Process(const Command& command);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t id() const { return id_; }
  void send_signal(int number) const;
  // Returns once all its threads have stopped. SIGCONT resumes it.
  void suspend() const;
  // Returns the waitpid status if the process exits within `milliseconds`.
  std::optional<int> wait_for(int milliseconds);
  // Returns the exit status. Throws InputError if a signal killed the process.
  int wait_for_exit();
  // Throws Interrupted if this program was interrupted, after giving the child time to clean up.
  void forward_interrupt();

 private:
  std::string program_;
  pid_t id_ = 0;
  bool own_group_;
  std::optional<int> status_;
};

// "was killed by SIGSEGV (Segmentation fault)" or "exited with status 3".
std::string format_exit_status(int status);

// Runs a command to completion and returns its exit status. `output` receives its standard output.
int run_process(Command command, std::string* output = nullptr);

std::string quote_for_shell(const std::string& word);

}  // namespace kernelgold
