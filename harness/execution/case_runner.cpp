#include "execution/case_runner.hpp"

#include <format>

#include "support/machine.hpp"

namespace kernelgold {

CaseRunner::CaseRunner(Worker& worker, CaseBuffers& buffers)
    : worker_(worker), buffers_(buffers), golden_(buffers.golden()) {
  worker_.take_output();  // Discards the previous case's output.
}

bool CaseRunner::try_steps(const std::function<void()>& steps) try {
  golden_.violated_rule ? require_rejection() : steps();
  outcome_.verified = true;
  return true;
} catch (const Stopped&) {
  return false;
}

Outcome CaseRunner::finalize_outcome() {
  // A plan must not outlive its constants, and its destructor may crash.
  if (outcome_.plan && !outcome_.failed()) {
    message_prefix_.clear();
    try {
      release_plans(ReleaseRequest{});
    } catch (const Stopped&) {  // NOLINT(bugprone-empty-catch): the outcome has the failure.
    }
  } else if (worker_.is_running()) {
    worker_.call(ReleaseRequest{}, golden_.description.operations);
  }
  if (outcome_.failure) outcome_.failure->engine_output = worker_.take_output();
  return outcome_;
}

void CaseRunner::begin_check(const char* check, std::string message_prefix) {
  check_ = check;
  message_prefix_ = std::move(message_prefix);
}

void CaseRunner::stop(Status status, const char* check, const std::string& message) {
  outcome_.status = status;
  outcome_.message = message;
  if (outcome_.failed()) {
    outcome_.verified = true;
    outcome_.message.insert(0, message_prefix_);
    if (!outcome_.failure) outcome_.failure.emplace();
    outcome_.failure->check = check;
  }
  throw Stopped{};
}

// Returns only a successful response, or the rejection of a PrepareRequest.
Response CaseRunner::call_worker(const Request& request) {
  const Description& description = golden_.description;
  Response response = worker_.call(request, description.operations + description.bytes);
  switch (response.status) {
    case ResponseStatus::ok:
      return response;
    case ResponseStatus::crashed:
      stop(Status::crash, "crash", response.message);
    case ResponseStatus::timed_out:
      stop(Status::timeout, "timeout", response.message);
    case ResponseStatus::changed_float_mode:
      stop(Status::fail, "float_mode", response.message);
    default:
      const bool is_prepare = std::holds_alternative<PrepareRequest>(request);
      if (is_prepare && response.status != ResponseStatus::failed) return response;
      stop(Status::fail, "error", "the engine reported an error: " + response.message);
  }
}

std::optional<double> CaseRunner::prepare_plan(InputData data) {
  const Response response = call_worker(buffers_.write_constants(data, constant_overread_bytes_));
  if (response.status == ResponseStatus::invalid) {
    stop(Status::fail, "validation", "a valid problem was called invalid: " + response.message);
  }
  if (response.status == ResponseStatus::unsupported) {
    // Support can depend on the weights' values, so only the original weights decide it.
    if (data == InputData::permuted) return std::nullopt;
    stop(Status::unsupported, "", response.message);
  }
  const auto& [plan, nanoseconds] = std::get<PrepareResult>(response.value);
  outcome_.plan = plan;
  if (const auto error = check_precision(golden_, plan)) stop(Status::fail, "precision", *error);
  if (const auto reason = check_verifiable(golden_, plan)) stop(Status::unsupported, "", *reason);
  if (!plan.owns_workspace && plan.workspace_bytes > get_memory_bytes() / 2) {
    stop(Status::fail, "workspace",
         std::format("the plan asks for a workspace of {} bytes", plan.workspace_bytes));
  }
  // The constants were allocated before the plan declared its over-read, so allocate them again.
  if (plan.overread_bytes > constant_overread_bytes_ && buffers_.has_constants()) {
    constant_overread_bytes_ = plan.overread_bytes;
    release_plan();
    return prepare_plan(data);
  }
  return nanoseconds;
}

void CaseRunner::require_rejection() {
  const Response response = call_worker(buffers_.write_constants(InputData::original, 0));
  if (const auto* prepared = std::get_if<PrepareResult>(&response.value)) {
    outcome_.plan = prepared->declaration;
    stop(Status::fail, "validation", "an invalid problem was accepted: " + *golden_.violated_rule);
  }
  outcome_.message = "rejected: " + response.message;
  if (response.status == ResponseStatus::unsupported) throw Stopped{};
}

void CaseRunner::release_plans(const ReleaseRequest& request) {
  const Response response = worker_.call(request, golden_.description.operations);
  if (response.status == ResponseStatus::ok) return;
  stop(response.status == ResponseStatus::timed_out ? Status::timeout : Status::crash, "release",
       "on releasing the plan, " + response.message);
}

void CaseRunner::run_plan(Placement placement, Poison poison, InputData data, Steps steps,
                          int moved_buffer) {
  const Binding binding =
      buffers_.make_binding(declaration(), placement, data, poison, moved_buffer);
  call_worker(RunRequest{buffers_.plan_id(), binding, steps});
  if (steps.fetch) require_intact_canaries();
}

void CaseRunner::continue_plan(Steps steps) {
  call_worker(RunRequest{.plan_id = buffers_.plan_id(), .steps = steps});
  if (steps.fetch) require_intact_canaries();
}

Response CaseRunner::time_plan(TimeRequest request) {
  // A plan may read its constants in place, and another runner may have moved them in `buffers_`.
  buffers_.write_constants(InputData::original, constant_overread_bytes_);
  request.binding =
      buffers_.make_binding(declaration(), Placement::at_start, InputData::original, Poison::nan);
  Response response = call_worker(request);
  require_intact_canaries();
  return response;
}

void CaseRunner::require_intact_canaries() {
  const auto error = buffers_.find_out_of_bounds_write();
  if (error) stop(Status::fail, "stray_write", *error);
}

void CaseRunner::require_correct_outputs() {
  const std::vector<const std::byte*> outputs = buffers_.read_outputs();
  const Verification verification = verify_outputs(golden_, declaration(), outputs);
  if (!outcome_.accuracy || !verification.passed()) outcome_.accuracy = verification.accuracy;
  if (verification.passed()) return;
  outcome_.failure = {check_, verification};
  // Outputs of a larger case are neither diagnosed nor saved.
  constexpr double max_copied_bytes = 0x1p31;
  for (size_t index = 0; golden_.description.bytes <= max_copied_bytes && index < outputs.size();
       ++index) {
    outcome_.failure->outputs.emplace_back(outputs[index],
                                           outputs[index] + golden_.problem.outputs[index].bytes());
  }
  fail_check(verification.error_message);
}

void diagnose_failure(Outcome& outcome, const Golden& golden, Layout layout) {
  if (!outcome.failure || outcome.failure->outputs.empty()) return;
  outcome.failure->diagnosis =
      diagnose_outputs(golden, *outcome.plan, layout, outcome.failure->list_output_pointers());
}

}  // namespace kernelgold
