#include <csignal>
#include <cstdio>

#include "commands/commands.hpp"
#include "commands/python.hpp"
#include "support/interrupt.hpp"

namespace kernelgold {
namespace {

// Not std::println, which throws if stderr is a broken pipe too.
void print_error(const std::exception& error) {
  std::fflush(stdout);
  std::fputs(concat("kernelgold: ", error.what(), "\n").c_str(), stderr);
}

int run_and_flush(int argc, char** argv) try {
  const int status = run_command_line(argc, argv);
  if (std::fflush(stdout) != 0) throw_system_error("standard output");
  return status;
} catch (const std::system_error&) {
  throw_if_interrupted();  // SIGPIPE makes a write fail too.
  throw;
}

}  // namespace
}  // namespace kernelgold

int main(int argc, char** argv) {
  using namespace kernelgold;
  try {
    install_signal_handlers();
    return run_and_flush(argc, argv);
  } catch (const PythonFailed& failure) {
    return failure.status;
  } catch (const Interrupted& interruption) {
    print_error(interruption);
    // Exiting by the signal lets a calling script stop too.
    std::signal(interruption.signal, SIG_DFL);
    return std::raise(interruption.signal);
  } catch (const std::exception& error) {
    print_error(error);
    return exit_invalid_input;
  }
}
