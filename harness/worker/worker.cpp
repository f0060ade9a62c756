#include "worker/worker.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <csignal>
#include <format>
#include <fstream>

#include "support/interpreter.hpp"
#include "support/interrupt.hpp"
#include "support/machine.hpp"
#include "support/stopwatch.hpp"

namespace kernelgold {
namespace {

// The default timeout allows a library to load and compile its kernels, and then to run naive
// loops.
constexpr double base_timeout_seconds = 60;
constexpr double min_operations_per_second = 1e8;
constexpr int poll_milliseconds = 20;
constexpr int exit_timeout_milliseconds = 5000;
constexpr size_t kept_output_bytes = 1 << 14;
constexpr size_t shown_output_bytes = 2000;

// Returns the resident memory that is neither a mapped file nor shared with the harness.
double read_private_bytes(pid_t process) {
  double size = 0;
  double resident = 0;
  double shared = 0;
  std::ifstream(std::format("/proc/{}/statm", process)) >> size >> resident >> shared;
  return (resident - shared) * static_cast<double>(get_page_bytes());
}

}  // namespace

std::string get_engine_key(const OpenRequest& engine) {
  return engine.plugin + ":" + engine.options.variant;
}

Worker::Worker(OpenRequest engine, const WorkerSettings& settings, const Arena& arena)
    : engine_key_(get_engine_key(engine)),
      engine_(std::move(engine)),
      settings_(settings),
      arena_descriptor_(arena.descriptor()) {
  engine_.options.device = settings.device;
  if (fs::path(engine_.plugin).extension() == ".py") {
    // The interpreter runs the file and then the server, which loads the bridge as a plugin.
    const fs::path bridge = get_installation().library_directory() / "python_bridge.so";
    launcher_ = make_python_command("kernelgold_engine", {engine_.plugin, bridge}).arguments;
    engine_.plugin = bridge;
  } else {
    launcher_ = {get_installation().library_directory() / "kernelgold-worker", engine_.plugin};
  }
}

void Worker::start() {
  FileDescriptor child_socket;
  std::tie(socket_, child_socket) = make_socket_pair();
  int pipe_ends[2];
  if (pipe2(pipe_ends, O_CLOEXEC) != 0) throw_system_error("pipe");
  output_pipe_ = FileDescriptor(pipe_ends[0], "pipe");
  const FileDescriptor child_output(pipe_ends[1], "pipe");
  fcntl(output_pipe_.get(), F_SETFL, O_NONBLOCK);

  Command command{.arguments = launcher_,
                  .descriptors = {{child_socket.get(), child_socket.get()},
                                  {arena_descriptor_, arena_descriptor_},
                                  {child_output.get(), STDOUT_FILENO},
                                  {child_output.get(), STDERR_FILENO}},
                  .own_group = true};
  command.arguments.insert(command.arguments.end(),
                           {std::to_string(child_socket.get()), std::to_string(arena_descriptor_)});
  if (settings_.shares_cores) command.default_environment = {"OMP_WAIT_POLICY=passive"};
  process_ = std::make_unique<Process>(command);
  paused_ = false;
}

// Waits for a normal exit, because sanitizers and profilers report at exit.
void Worker::close() {
  if (!process_) return;
  if (paused_) process_->send_signal(SIGCONT);
  socket_ = {};
  for (int elapsed = 0;
       elapsed < exit_timeout_milliseconds && !process_->wait_for(poll_milliseconds);
       elapsed += poll_milliseconds) {
    read_output();
  }
  while (read_output()) {
  }
  process_.reset();
}

Response Worker::open() {
  start();
  Response response =
      send_request(engine_, std::max(settings_.timeout.value_or(0), base_timeout_seconds));
  if (response.status != ResponseStatus::ok) close();
  return response;
}

Response Worker::call(const Request& request, double operations) {
  if (settings_.hang_monitor->is_stopped(engine_key_)) {
    process_.reset();
    return {ResponseStatus::timed_out, HangMonitor::skip_message};
  }
  if (!process_) {
    Response opened = open();
    // The engine opened at the start of the run, so `unsupported` counts as a failure here.
    if (opened.status != ResponseStatus::ok) {
      return {std::max(opened.status, ResponseStatus::failed), "on opening: " + opened.message};
    }
  }
  if (std::exchange(paused_, false)) process_->send_signal(SIGCONT);
  // A TimeRequest takes its own `seconds`, and at least five runs.
  const auto* timing = std::get_if<TimeRequest>(&request);
  const double timeout =
      settings_.timeout.value_or(base_timeout_seconds + operations / min_operations_per_second);
  Response response =
      send_request(request, timing != nullptr ? 5 * timeout + timing->seconds : timeout);
  if (response.status >= ResponseStatus::failed) close();
  return response;
}

void Worker::pause() {
  if (process_ && !std::exchange(paused_, true)) process_->suspend();
}

Response Worker::send_request(const Request& request, double timeout_seconds) try {
  send_message(socket_.get(), request);
  pollfd descriptors[] = {{socket_.get(), POLLIN}, {output_pipe_.get(), POLLIN}};
  for (double elapsed = 0, checked = 0;;) {
    const Stopwatch stopwatch;
    poll(descriptors, 2, poll_milliseconds);
    throw_if_interrupted();
    if (descriptors[1].revents != 0 && !read_output()) descriptors[1].fd = -1;
    if (descriptors[0].revents != 0) {
      std::optional<Response> response = receive_response(socket_.get());
      return response ? std::move(*response) : report_crash();
    }
    // Capped, so that the time for which a job was suspended does not count.
    elapsed += std::min(stopwatch.seconds(), 2e-3 * poll_milliseconds);
    if (elapsed - checked < 1e-3 * poll_milliseconds) continue;
    checked = elapsed;
    if (process_->wait_for(0)) return report_crash();  // Its child process holds the socket open.
    if (std::optional<Response> response = check_limits(elapsed, timeout_seconds)) {
      process_.reset();
      return std::move(*response);
    }
  }
} catch (const Interrupted&) {
  process_.reset();
  throw;
}

std::optional<Response> Worker::check_limits(double elapsed, double timeout_seconds) const {
  if (elapsed > timeout_seconds) {
    return Response{ResponseStatus::timed_out,
                    std::format("no response within {:.3g} s (--timeout)", timeout_seconds)};
  }
  const double limit = settings_.memory_limit.value_or(double(get_memory_bytes()) / 2 / 0x1p30);
  if (read_private_bytes(process_->id()) <= limit * 0x1p30) return std::nullopt;
  return Response{
      ResponseStatus::crashed,
      std::format("the engine was killed for using over {:.3g} GiB (--memory-limit)", limit)};
}

Response Worker::report_crash() {
  const std::optional<int> status = process_->wait_for(exit_timeout_milliseconds);
  process_.reset();
  while (read_output()) {
  }
  std::string message =
      "the engine " + (status ? format_exit_status(*status) : "closed its socket");
  if (const size_t note = output_.rfind(crash_note_prefix); note != std::string::npos) {
    const size_t begin = note + crash_note_prefix.size();
    const size_t end = output_.find('\n', begin);
    message += ": it " + output_.substr(begin, end - begin);
    output_.erase(note, end - note);
  }
  // faulthandler appends a module list that would displace the traceback from the output.
  output_.erase(std::min(output_.rfind("\nExtension modules: "), output_.size()));
  return {ResponseStatus::crashed, message};
}

bool Worker::read_output() {
  std::array<char, 1 << 16> bytes;
  const ssize_t count = read(output_pipe_.get(), bytes.data(), bytes.size());
  if (count <= 0) return false;
  if (settings_.show_output) std::fwrite(bytes.data(), 1, count, stderr);
  output_.append(bytes.data(), count);
  output_.erase(0, output_.size() - std::min(output_.size(), kept_output_bytes));
  return true;
}

std::string Worker::take_output() {
  output_.erase(output_.find_last_not_of(" \n") + 1);
  output_.erase(0, output_.size() - std::min(output_.size(), shown_output_bytes));
  return std::exchange(output_, {});
}

}  // namespace kernelgold
