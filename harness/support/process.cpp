#include "support/process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstring>
#include <format>
#include <functional>
#include <thread>

#include "support/files.hpp"
#include "support/input_error.hpp"
#include "support/interrupt.hpp"

namespace kernelgold {
namespace {

// The condition usually becomes true soon, so the polling interval starts short.
void poll_until(int milliseconds, const std::function<bool()>& condition) {
  using namespace std::chrono_literals;
  for (auto pause = 25us, waited = 0us;
       !condition() && waited < std::chrono::milliseconds(milliseconds);
       waited += pause, pause = std::min(2 * pause, 5000us)) {
    std::this_thread::sleep_for(pause);
  }
}

}  // namespace

Process::Process(const Command& command)
    : program_(command.arguments[0]), own_group_(command.own_group) {
  std::vector<char*> arguments;
  std::vector<char*> environment;
  for (const std::string& word : command.arguments) {
    arguments.push_back(const_cast<char*>(word.c_str()));
  }
  for (char** entry = environ; *entry != nullptr; ++entry) environment.push_back(*entry);
  for (const std::string& entry : command.default_environment) {
    if (std::getenv(entry.substr(0, entry.find('=')).c_str()) == nullptr) {
      environment.push_back(const_cast<char*>(entry.c_str()));
    }
  }
  arguments.push_back(nullptr);
  environment.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  posix_spawn_file_actions_init(&actions);
  posix_spawnattr_init(&attributes);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  for (const auto& [parent_descriptor, child_descriptor] : command.descriptors) {
    posix_spawn_file_actions_adddup2(&actions, parent_descriptor, child_descriptor);
  }
  if (own_group_) posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  const int error =
      posix_spawnp(&id_, arguments[0], &actions, &attributes, arguments.data(), environment.data());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) throw InputError(command.arguments[0], std::strerror(error));
}

Process::~Process() {
  if (own_group_ || !status_) send_signal(SIGKILL);
  if (!status_) waitpid(id_, nullptr, 0);
}

void Process::send_signal(int number) const { kill(own_group_ ? -id_ : id_, number); }

void Process::suspend() const {
  send_signal(SIGSTOP);
  // Spinning threads keep running until the thread that handles the signal is scheduled. The wait
  // is bounded because a debugger or a batch system may resume the process first.
  poll_until(100, [&] {
    siginfo_t state{};
    return waitid(P_PID, id_, &state, WSTOPPED | WEXITED | WNOWAIT | WNOHANG) != 0 ||
           state.si_pid != 0;
  });
}

std::optional<int> Process::wait_for(int milliseconds) {
  poll_until(milliseconds, [&] {
    if (int status = 0; !status_ && waitpid(id_, &status, WNOHANG) == id_) status_ = status;
    return status_.has_value();
  });
  return status_;
}

void Process::forward_interrupt() try { throw_if_interrupted(); } catch (const Interrupted&) {
  // Ctrl-C reaches the child too, but a signal sent to this process alone does not.
  if (!wait_for(200)) send_signal(SIGINT);
  wait_for(5000);
  throw;
}

int Process::wait_for_exit() {
  while (!wait_for(100)) forward_interrupt();
  throw_if_interrupted();
  if (!WIFEXITED(*status_)) throw InputError(program_, format_exit_status(*status_));
  return WEXITSTATUS(*status_);
}

std::string format_exit_status(int status) {
  if (WIFEXITED(status)) return std::format("exited with status {}", WEXITSTATUS(status));
  const char* name = sigabbrev_np(WTERMSIG(status));
  return std::format("was killed by SIG{} ({})", name ? name : "NAL", strsignal(WTERMSIG(status)));
}

int run_process(Command command, std::string* output) {
  std::fflush(nullptr);
  const FileDescriptor captured(memfd_create("output", MFD_CLOEXEC), "memfd_create");
  if (output != nullptr) command.descriptors.emplace_back(captured.get(), STDOUT_FILENO);
  const int status = Process(command).wait_for_exit();
  if (output != nullptr) *output = read_file(std::format("/proc/self/fd/{}", captured.get()));
  return status;
}

std::string quote_for_shell(const std::string& word) {
  const auto is_safe = [](unsigned char character) {
    return std::isalnum(character) != 0 || std::strchr("-_./:=+,@", character) != nullptr;
  };
  if (!word.empty() && std::ranges::all_of(word, is_safe)) return word;
  std::string quoted = "'";
  for (const char character : word)
    quoted += character == '\'' ? "'\\''" : std::string(1, character);
  return quoted + "'";
}

}  // namespace kernelgold
