#include "commands/python.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <set>

#include "commands/commands.hpp"
#include "support/interpreter.hpp"

namespace kernelgold {
namespace {

constexpr int generators_protocol_version = 1;

// If the process has exited, the next receive_line reports it.
void send_line(int socket, const Json& message) {
  const std::string line = dump_json(message) + "\n";
  send(socket, line.data(), line.size(), MSG_NOSIGNAL);
}

// The two sides alternate, so at most one line is pending.
Json receive_line(int socket, Process& process) {
  std::string line;
  while (!line.ends_with('\n')) {
    pollfd descriptor{socket, POLLIN, 0};
    const bool is_ready = poll(&descriptor, 1, 100) > 0;
    process.forward_interrupt();
    if (!is_ready) continue;
    std::array<char, 4096> buffer{};
    const ssize_t count = recv(socket, buffer.data(), buffer.size(), 0);
    if (count <= 0) throw PythonFailed{std::max(process.wait_for_exit(), exit_invalid_input)};
    line.append(buffer.data(), count);
  }
  return Json::parse(line);
}

// The process writes its messages to `error_descriptor`.
Json send_generators_request(const char* command, const Json& arguments,
                             const std::function<Json(const Json&)>& answer_query,
                             int error_descriptor) {
  auto [socket, child_socket] = make_socket_pair();
  Command server =
      make_python_command(generators_module, {"serve", std::to_string(child_socket.get())});
  server.descriptors = {{child_socket.get(), child_socket.get()}};
  if (error_descriptor != STDERR_FILENO)
    server.descriptors.emplace_back(error_descriptor, STDERR_FILENO);
  std::fflush(nullptr);
  Process process(server);
  child_socket = {};
  send_line(
      socket.get(),
      {{"version", generators_protocol_version}, {"command", command}, {"arguments", arguments}});
  Json message;
  while ((message = receive_line(socket.get(), process)).contains("query")) {
    send_line(socket.get(), {{"answer", answer_query(message["query"])}});
  }
  process.wait_for_exit();
  return std::move(message.at("result"));
}

// Returns no text if Python is missing, or cannot read the suite.
std::string try_index_with_python(const Suite& suite) try {
  const FileDescriptor null_device(open("/dev/null", O_WRONLY | O_CLOEXEC), "/dev/null");
  return send_generators_request("index", {{"suite", suite.file.string()}}, {}, null_device.get());
} catch (const PythonFailed&) {
  return "";
} catch (const InputError&) {
  return "";
}

}  // namespace

int run_python(const char* module, const std::vector<std::string>& arguments) {
  return run_process(make_python_command(module, arguments));
}

Json call_generators(const char* command, const Json& arguments,
                     const std::function<Json(const Json&)>& answer_query) {
  return send_generators_request(command, arguments, answer_query, STDERR_FILENO);
}

void require_complete_locks(std::span<const Case> cases) {
  std::set<std::shared_ptr<const Suite>> suites;
  for (const Case& test_case : cases) suites.insert(test_case.suite);
  for (const auto& suite : suites) require_complete_lock(suite, try_index_with_python);
}

std::string index_with_python(const Suite& suite) {
  return call_generators("index", {{"suite", suite.file.string()}});
}

Json serialize_selection(const Selection& selection) {
  Json suites = Json::array();
  for (const SelectedSuite& selected : select_suites(selection, index_with_python)) {
    std::vector<std::string> names;
    for (const Case& test_case : selected.cases) names.push_back(test_case.name);
    suites.push_back({{"file", selected.suite->file.string()},
                      {"cases", selected.is_complete ? Json() : Json(names)}});
  }
  return suites;
}

int run_generate(const Settings& settings) {
  const Json arguments{{"suites", serialize_selection(settings.selection)},
                       {"golden", settings.selection.get_golden_directory().string()},
                       {"mode", settings.generate_mode},
                       {"threads", std::ranges::max(settings.threads)}};
  const bool has_lock_mismatch = call_generators("generate", arguments);
  return has_lock_mismatch ? exit_kernel_failed : exit_success;
}

}  // namespace kernelgold
