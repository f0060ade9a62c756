// The messages between the harness and a worker. Tensors are passed in shared memory.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "kernelgold/engine.hpp"

namespace kernelgold {

// A range of pages in the arena's file. A worker maps each slot between two guard regions.
struct Slot {
  int id = -1;
  size_t file_offset = 0;
  size_t capacity = 0;
  bool writable = false;
};

struct BufferRef {
  Slot slot;  // Unset if the call does not have this buffer.
  size_t offset = 0;
  size_t bytes = 0;
};

struct Binding {
  std::vector<BufferRef> inputs;
  std::vector<BufferRef> outputs;
  BufferRef workspace;
};

struct OpenRequest {
  std::string plugin;
  Options options;
  bool poisons_heap = false;  // malloc fills new memory with NaN, and free clears it.
};

// Replaces the worker's plan that has this id.
struct PrepareRequest {
  int plan_id = 0;
  Problem problem;
  std::vector<BufferRef> constants;  // One for each input.
};

// The calls that follow a bind, in this order.
struct Steps {
  int run_count = 0;
  bool sync = false;
  bool fetch = false;
};

struct RunRequest {
  int plan_id = 0;
  Binding binding;  // Empty to keep the current one.
  Steps steps;
};

struct TimeRequest {
  int plan_id = 0;
  Binding binding;
  double seconds = 0;
  bool cold = false;
  // If positive, the request audits this measured time instead of measuring one. The response's
  // message is then empty, or says why the time is false.
  double audited_ns = 0;
};

struct ReleaseRequest {
  int plan_id = -1;  // By default, every plan.
};

using Request = std::variant<OpenRequest, PrepareRequest, RunRequest, TimeRequest, ReleaseRequest>;

struct OpenResult {
  std::string name;
  EngineInfo info;
};

struct PrepareResult {
  Declaration declaration;
  double nanoseconds = 0;
};

// One process's measurements, in nanoseconds.
struct Sample {
  double run = 0;
  double first_run = 0;
  double transfer = 0;
  double prepare = 0;
  bool device_clock = false;
};

enum class ResponseStatus {
  ok,
  unsupported,
  invalid,
  failed,
  changed_float_mode,
  crashed,
  timed_out
};

struct Response {
  ResponseStatus status = ResponseStatus::ok;
  std::string message;
  std::variant<std::monostate, OpenResult, PrepareResult, Sample> value;
};

// Sending to a closed peer does nothing. The next receive then returns nullopt.
void send_message(int socket, const Request& request);
void send_message(int socket, const Response& response);
std::optional<Request> receive_request(int socket);
std::optional<Response> receive_response(int socket);

// The prefix of a line in which a worker reports the address of a fault.
inline constexpr std::string_view crash_note_prefix = "kernelgold: the engine ";

}  // namespace kernelgold
