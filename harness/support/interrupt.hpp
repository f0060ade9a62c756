// Converts signals to exceptions, so that results are saved and workers exit.
#pragma once

#include <stdexcept>

namespace kernelgold {

struct Interrupted : std::runtime_error {
  explicit Interrupted(int number);
  int signal;
};

// SIGINT, SIGTERM and SIGHUP interrupt the program. SIGXFSZ only makes the write fail.
void install_signal_handlers();
// For a command with result files. Any other ends silently on SIGPIPE, as `list | head` requires.
void interrupt_on_broken_pipe();
void throw_if_interrupted();

}  // namespace kernelgold
