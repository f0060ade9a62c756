#include "support/interrupt.hpp"

#include <atomic>
#include <csignal>
#include <cstring>
#include <string>

namespace kernelgold {
namespace {

std::atomic<int> received_signal = 0;

void store_first_signal(int number) {
  int none = 0;
  received_signal.compare_exchange_strong(none, number);
}

void set_signal_handler(int number, void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(number, &action, nullptr);
}

}  // namespace

Interrupted::Interrupted(int number)
    : std::runtime_error(std::string("interrupted by SIG") + sigabbrev_np(number)),
      signal(number) {}

void install_signal_handlers() {
  for (const int number : {SIGINT, SIGTERM}) set_signal_handler(number, store_first_signal);
  // A job started under nohup must outlive its terminal.
  struct sigaction previous{};
  sigaction(SIGHUP, nullptr, &previous);
  if (previous.sa_handler != SIG_IGN) set_signal_handler(SIGHUP, store_first_signal);
  // Not SIG_IGN, which child processes would inherit.
  set_signal_handler(SIGXFSZ, [](int) {});
}

void interrupt_on_broken_pipe() { set_signal_handler(SIGPIPE, store_first_signal); }

void throw_if_interrupted() {
  if (received_signal != 0) throw Interrupted(received_signal);
}

}  // namespace kernelgold
