// The worker process: serves requests on one engine until the harness closes the socket. It
// receives inputs and poisoned outputs, and never the expected values.
#include <fcntl.h>
#include <malloc.h>

#include <fstream>

#include "kernelgold/load_engine.hpp"
#include "support/stopwatch.hpp"
#include "worker/guarded_slots.hpp"
#include "worker/timing_audit.hpp"
#include "worker/timing_loop.hpp"

namespace kernelgold {
namespace {

// Tests the arithmetic itself, because the control register differs between architectures.
bool is_float_mode_default() {
  volatile float smallest_normal = 0x1p-126F;
  volatile float subnormal = smallest_normal / 2;
  volatile float one = 1;
  const bool rounds_to_nearest = one + 0x1p-25F == one && one - 0x1p-26F == one;
  return rounds_to_nearest && subnormal * 2 == smallest_normal;
}

class Server {
 public:
  explicit Server(int arena) : arena_(arena), slots_(arena) {}

  Response handle_request(const Request& request) {
    try {
      return std::visit([this](const auto& message) { return handle_message(message); }, request);
    } catch (const Unsupported& error) {
      return {ResponseStatus::unsupported, error.what()};
    } catch (const Invalid& error) {
      return {ResponseStatus::invalid, error.what()};
    } catch (const std::exception& error) {
      return {ResponseStatus::failed, error.what()};
    }
  }

 private:
  struct PlanRecord {
    Problem problem;
    std::unique_ptr<Plan> plan;
  };

  Response handle_message(const OpenRequest& request) {
    const kg_plugin& plugin = load_plugin(request.plugin);
    engine_ = open_engine(plugin, request.options);
    // glibc fills a freed block with the value's low byte, and a new block with its complement.
    if (request.poisons_heap) mallopt(M_PERTURB, 0x100);
    loading_changed_mode_ = !is_float_mode_default();
    return {.value = OpenResult{plugin.name, engine_->info()}};
  }

  Response handle_message(const PrepareRequest& request) {
    plans_.erase(request.plan_id);
    Problem problem = request.problem;
    for (size_t index = 0; index < problem.inputs.size(); ++index) {
      Tensor& input = problem.inputs[index];
      input.data = slots_.map_buffer(request.constants[index], input.name);
    }
    const Stopwatch stopwatch;
    std::unique_ptr<Plan> plan = engine_->prepare(problem);
    const PrepareResult prepared{plan->declaration, stopwatch.nanoseconds()};
    plans_[request.plan_id] = {std::move(problem), std::move(plan)};
    return {.value = prepared};
  }

  Response handle_message(const RunRequest& request) {
    auto& [problem, plan] = plans_.at(request.plan_id);
    if (!request.binding.outputs.empty()) plan->bind(map_binding(request.binding, problem));
    for (int run = 0; run < request.steps.run_count; ++run) plan->run();
    if (request.steps.sync) plan->sync();
    if (request.steps.fetch) plan->fetch();
    return check_float_mode({});
  }

  Response handle_message(const TimeRequest& request) {
    auto& [problem, plan] = plans_.at(request.plan_id);
    TimedPlan timed(*plan, problem, map_binding(request.binding, problem), request.binding, arena_);
    return check_float_mode(request.audited_ns > 0
                                ? Response{.message = audit_time(timed, request.audited_ns)}
                                : Response{.value = time_plan(timed, request)});
  }

  Response handle_message(const ReleaseRequest& request) {
    request.plan_id < 0 ? plans_.clear() : void(plans_.erase(request.plan_id));
    return {};
  }

  Buffers map_binding(const Binding& binding, const Problem& problem) {
    Buffers buffers{.workspace = slots_.map_buffer(binding.workspace, "the workspace")};
    for (size_t index = 0; index < binding.inputs.size(); ++index) {
      buffers.inputs.push_back(
          slots_.map_buffer(binding.inputs[index], problem.inputs[index].name));
    }
    for (size_t index = 0; index < binding.outputs.size(); ++index) {
      buffers.outputs.push_back(
          slots_.map_buffer(binding.outputs[index], problem.outputs[index].name));
    }
    return buffers;
  }

  Response check_float_mode(Response response) const {
    if (is_float_mode_default()) return response;
    return {ResponseStatus::changed_float_mode,
            concat(loading_changed_mode_ ? "loading" : "running",
                   " the engine left the caller's rounding or flush-to-zero mode changed")};
  }

  int arena_;
  GuardedSlots slots_;
  std::unique_ptr<Engine> engine_;
  std::map<int, PlanRecord> plans_;
  bool loading_changed_mode_ = false;
};

}  // namespace
}  // namespace kernelgold

extern "C" __attribute__((visibility("default"))) int kernelgold_serve(int socket, int arena) {
  using namespace kernelgold;
  for (const int descriptor : {socket, arena}) fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  std::ofstream("/proc/self/oom_score_adj") << 1000;  // The OOM killer picks this process first.
  Server server(arena);
  while (const std::optional<Request> request = receive_request(socket)) {
    send_message(socket, server.handle_request(*request));
  }
  return 0;
}
