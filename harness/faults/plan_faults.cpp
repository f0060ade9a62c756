// Faults in the state that calls and plans share, and faults that falsify the measured time.
#include <chrono>
#include <cstring>
#include <future>
#include <utility>

#include "fault.hpp"

namespace kernelgold::faults {
namespace {

using Bytes = std::vector<std::byte>;

// The state that all plans of a process share.
struct SharedState {
  Bytes bytes;
  int64_t output_width = 0;
  const Problem* owner = nullptr;  // Of `bytes`.
  std::map<const Problem*, std::future<void>> work;
} shared_state;

void do_nothing(const RunContext& /*call*/) {}

void compute_in_place(const RunContext& call) { call.compute(call.buffers); }

void compute_into(const RunContext& call, Bytes& output) {
  if (output.size() < call.output_bytes()) output = Bytes(call.output_bytes());
  call.compute({call.buffers.inputs, {output.data()}});
}

void compute_from(const RunContext& call, const Bytes& input) {
  Buffers buffers = call.buffers;
  buffers.inputs[0] = input.data();
  call.compute(buffers);
}

void copy_input(const RunContext& call, Bytes& copy) {
  if (copy.size() < call.input_bytes()) copy = Bytes(call.input_bytes());
  std::memcpy(copy.data(), call.input(), call.input_bytes());
}

void copy_memory_to_output(const RunContext& call) {
  std::memcpy(call.output(), call.memory.data(), call.output_bytes());
}

void join_work(const RunContext& call) { shared_state.work.erase(&call.problem); }

template <int64_t Numerator, int64_t Denominator>
double report_scaled_time(const RunContext& call) {
  const auto start = std::chrono::steady_clock::now();
  call.compute(call.buffers);
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  return seconds.count() * Numerator / Denominator;
}

}  // namespace

std::vector<Fault> list_plan_faults() {
  // clang-format off
  return {
      {.info = {"accumulates-into-output", "repeated runs", "conv",
                "two runs that follow one bind"},
       .after_bind = [](const RunContext& call) {
         std::memset(call.output(), 0, call.output_bytes());
       },
       .wrap_run = [](const RunContext& call) {
         const Tensor& y = call.problem.outputs[0];
         compute_into(call, call.memory);
         for (int64_t index = 0; index < y.elements(); ++index) {
           store(y.dtype, call.output(), index,
                 load(y.dtype, call.output(), index) + load(y.dtype, call.memory.data(), index));
         }
       }},
      {.info = {"plans-share-parameters", "state that plans share", "pool",
                "second plan is in use"},
       .edit_layer = [](Layer& layer) {
         shared_state.output_width = layer.window.width().output;
       },
       .edit_terms = [](const Layer&, Element& element) {
         element.written = element.position[2] < shared_state.output_width;
       }},
      {.info = {"plans-share-packed-input", "state that plans share", "split",
                "second plan is in use"},
       .after_bind = [](const RunContext& call) { copy_input(call, shared_state.bytes); },
       .wrap_run = [](const RunContext& call) { compute_from(call, shared_state.bytes); }},
      {.info = {"plans-share-result", "state that plans share", "pool", "second plan is in use"},
       .wrap_run = [](const RunContext& call) { compute_into(call, shared_state.bytes); },
       .fetch = [](const RunContext& call) {
         std::memcpy(call.output(), shared_state.bytes.data(), call.output_bytes());
       }},
      {.info = {"release-frees-shared-table", "state that plans share", "conv",
                "second plan was released"},
       .edit_layer = [](Layer&) { shared_state.bytes = Bytes(1); },
       .edit_terms = [](const Layer&, Element& element) {
         if (shared_state.bytes.empty()) element.terms.clear();
       },
       .release = [](const RunContext&) { shared_state.bytes.clear(); }},
      {.info = {"second-bind-ignored", "order of calls", "pool", "after these calls",
                Trigger::sequence},
       // The input is packed only if a run has consumed the previous one.
       .after_bind = [](const RunContext& call) {
         if (call.memory.empty()) copy_input(call, call.memory);
       },
       .wrap_run = [](const RunContext& call) { compute_from(call, call.memory); },
       .fetch = [](const RunContext& call) { call.memory.clear(); }},
      {.info = {"large-input-packed-once", "path taken only when large", "conv",
                "other data at the same address"},
       .wrap_run = [](const RunContext& call) {
         static const void* address = nullptr;
         const bool is_moved = std::exchange(address, call.input()) != call.input();
         if (is_moved || call.memory.empty() || call.input_bytes() <= 1 << 20) {
           copy_input(call, call.memory);
         }
         compute_from(call, call.memory);
       }},
      {.info = {"thread-remainder-dropped", "partition among threads", "conv", "threads"},
       .wrap_run = [](const RunContext& call) {
         // The byte count is assumed to be a multiple of the thread count.
         compute_into(call, call.memory);
         const size_t bytes = call.output_bytes();
         std::memcpy(call.output(), call.memory.data(),
                     call.threads % 2 == 1 ? bytes - bytes % call.threads : bytes);
       }},
      {.info = {"reads-new-heap-memory", "reads its output or workspace", "conv",
                "uninitialised memory"},
       // The padding of a buffer is multiplied by zero weights, but never written.
       .edit_terms = [](const Layer& layer, Element& element) {
         if (element.channel > 0 || element.position != Position{}) return;
         const auto padding = std::make_unique_for_overwrite<float[]>(4096);
         const volatile float& value = padding[64];
         if (is_float(layer.y.dtype)) element.bias += 0 * value;
       }},

      {.info = {"works-in-fetch", "false time", "conv", "after sync", Trigger::timing},
       .wrap_run = do_nothing,
       .fetch = compute_in_place},
      {.info = {"works-in-bind", "false time", "conv", "time is false", Trigger::timing},
       .after_bind = [](const RunContext& call) { compute_into(call, call.memory); },
       .wrap_run = copy_memory_to_output},
      {.info = {"clock-in-milliseconds", "false time", "conv", "its unit", Trigger::timing},
       .timed_run = report_scaled_time<1000, 1>},
      {.info = {"clock-divided-twice", "false time", "conv", "each further run", Trigger::timing},
       .timed_run = report_scaled_time<1, 1000>},
      {.info = {"clock-reads-zero", "false time", "split", "no processor", Trigger::timing},
       .timed_run = report_scaled_time<0, 1>},
      {.info = {"skips-unchanged-input", "false time", "conv", "a repeat skips work",
                Trigger::timing},
       .wrap_run = [](const RunContext& call) {
         Bytes& previous = shared_state.bytes;
         const bool is_owner = std::exchange(shared_state.owner, &call.problem) == &call.problem;
         if (call.memory.empty() || !is_owner ||
             std::memcmp(previous.data(), call.input(), call.input_bytes()) != 0) {
           copy_input(call, previous);
           compute_into(call, call.memory);
         }
         copy_memory_to_output(call);
       }},
      {.info = {"skips-until-next-bind", "false time", "conv", "a repeat skips work",
                Trigger::timing},
       .after_bind = [](const RunContext& call) { call.memory.clear(); },
       .wrap_run = [](const RunContext& call) {
         if (call.memory.empty()) compute_into(call, call.memory);
         copy_memory_to_output(call);
       }},
      {.info = {"skips-after-warm-up", "false time", "pool", "stopped computing", Trigger::timing},
       .wrap_run = [](const RunContext& call) {
         if (call.run_index < 16) compute_into(call, call.memory);
         copy_memory_to_output(call);
       }},
      {.info = {"works-on-another-thread", "false time", "conv", "when timed", Trigger::timing},
       // Like a stream that `sync` does not wait for.
       .wrap_run = [](const RunContext& call) {
         std::future<void>& work = shared_state.work[&call.problem];
         if (!work.valid()) work = std::async(std::launch::async, call.compute, call.buffers);
       },
       .fetch = join_work,
       .release = join_work},
  };
  // clang-format on
}

}  // namespace kernelgold::faults
