// The plugin that forwards to a Python engine. The interpreter loads it and passes it callbacks
// (kernelgold_engine/bridge.py), so it needs neither Python's headers nor its library. It validates
// problems with the same code as C++ engines.
#include <nlohmann/json.hpp>

#include <numeric>

#include "kernelgold/engine.hpp"
#include "kernelgold/operators/conv.hpp"
#include "kernelgold/operators/pool.hpp"
#include "kernelgold/operators/split.hpp"

namespace kernelgold {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(EngineInfo, device, library, variants, offloads)

namespace {

using Json = nlohmann::json;
// Takes a JSON request and returns a JSON response.
using RequestCallback = const char* (*)(const char*);
// A timed call, which avoids JSON. Returns null or an error message.
using StepCallback = const char* (*)();

std::string engine_name;
RequestCallback request_callback;

Json call_python(const char* call, const Json& arguments) {
  const char* text = request_callback(Json::array({call, arguments}).dump().c_str());
  const Json response = Json::parse(text);
  const int status = response.at(0);
  if (status == KG_OK) return response.at(1);
  const std::string message = response.at(1);
  decline_unless(status != KG_UNSUPPORTED, message);
  invalid_unless(status != KG_INVALID, message);
  throw std::runtime_error(message);
}

uintptr_t to_address(const void* data) { return reinterpret_cast<uintptr_t>(data); }

Json serialize(const Tensor& tensor) {
  std::vector<int> order(tensor.rank());
  std::iota(order.begin(), order.end(), 0);
  if (tensor.channels_last()) {
    const auto channels = order.begin() + tensor.channel_axis;
    std::rotate(channels, channels + 1, order.end());
  }
  return {{"name", tensor.name},
          {"dtype", name(tensor.dtype)},
          {"shape", tensor.shape},
          {"strides", tensor.strides()},
          {"axis_order", order},
          {"scales", tensor.scales.empty() ? std::vector{tensor.scale()} : tensor.scales},
          {"zero_points",
           tensor.zero_points.empty() ? std::vector{tensor.zero_point()} : tensor.zero_points},
          {"address", to_address(tensor.data)}};
}

Json serialize(const Window& window) {
  Shape overhang;
  for (size_t index = window.axes.size() - window.rank; index < window.axes.size(); ++index) {
    overhang.push_back(window.axes[index].adaptive ? 0 : window.axes[index].overhang());
  }
  return {{"extents", window.list(&Axis::window)},
          {"strides", window.list(&Axis::stride)},
          {"dilations", window.list(&Axis::dilation)},
          {"pads_begin", window.list(&Axis::pad_begin)},
          {"pads_end", window.list(&Axis::pad_end)},
          {"overhang", overhang},
          {"adaptive", std::ranges::any_of(window.axes, &Axis::adaptive)}};
}

// JSON writes an infinite activation bound as null.
template <class Operator>
Json serialize_windowed(const Operator& op, Json fields) {
  fields["window"] = serialize(op.window);
  fields["activation"] = {op.activation.low, op.activation.high};
  fields["precision"] = op.precision;
  return fields;
}

Json serialize_operator(const Problem& problem) {
  if (problem.op == Conv::name) {
    const Conv conv(problem);
    return serialize_windowed(conv, {{"groups", conv.groups}});
  }
  if (problem.op == Pool::name) {
    const Pool pool(problem);
    return serialize_windowed(pool, {{"kind", pool.kind}, {"count_padding", pool.count_padding}});
  }
  decline_unless(problem.op == Split::name, "Python engines have no operator '", problem.op, "'");
  const Split split(problem);
  return {{"axis", split.axis}, {"sizes", split.sizes}, {"stacked", split.stacked}};
}

Json serialize(const Problem& problem) {
  Json result{
      {"op", problem.op}, {"fields", serialize_operator(problem)}, {"attributes", Json::object()}};
  for (const Tensor& tensor : problem.inputs) result["inputs"].push_back(serialize(tensor));
  for (const Tensor& tensor : problem.outputs) result["outputs"].push_back(serialize(tensor));
  for (const auto& [key, value] : problem.attributes) {
    result["attributes"][key] =
        std::visit([](const auto& alternative) { return Json(alternative); }, value);
  }
  return result;
}

class PythonPlan final : public Plan {
 public:
  explicit PythonPlan(const Problem& problem) {
    const Json prepared = call_python("prepare", {{"problem", serialize(problem)}});
    const auto get_step = [&](const char* key) {
      const uintptr_t address = prepared.at(key);
      return reinterpret_cast<StepCallback>(address);  // NOLINT(*-int-to-ptr)
    };
    visit_declaration_fields(
        [&](const char* key, auto& field) { prepared.at("declaration").at(key).get_to(field); },
        declaration);
    id_ = prepared.at("plan");
    run_ = get_step("run");
    sync_ = get_step("sync");
    fetch_ = get_step("fetch");
  }
  PythonPlan(const PythonPlan&) = delete;
  PythonPlan& operator=(const PythonPlan&) = delete;
  ~PythonPlan() override { call_python("release", {{"plan", id_}}); }  // NOLINT(*-exception-escape)

  void bind(const Buffers& new_buffers) override {
    Json inputs;
    Json outputs;
    for (const void* input : new_buffers.inputs) inputs.push_back(to_address(input));
    for (const void* output : new_buffers.outputs) outputs.push_back(to_address(output));
    call_python("bind", {{"plan", id_},
                         {"inputs", inputs},
                         {"outputs", outputs},
                         {"workspace", to_address(new_buffers.workspace)}});
  }
  void run() override { call_step(run_); }
  void sync() override { call_step(sync_); }
  void fetch() override { call_step(fetch_); }

  std::optional<double> timed_run(bool cold) override {
    const Json seconds = call_python("timed_run", {{"plan", id_}, {"cold", cold}});
    return seconds.is_null() ? std::nullopt : std::optional(seconds.get<double>());
  }

 private:
  static void call_step(StepCallback step) {
    if (const char* error_message = step()) throw std::runtime_error(error_message);
  }

  int64_t id_;
  StepCallback run_;
  StepCallback sync_;
  StepCallback fetch_;
};

class PythonEngine final : public Engine {
 public:
  explicit PythonEngine(const Options& options) {
    call_python(
        "open",
        {{"threads", options.threads}, {"device", options.device}, {"variant", options.variant}})
        .get_to(info_);
  }

  EngineInfo info() const override { return info_; }
  std::unique_ptr<Plan> prepare(const Problem& problem) override {
    return std::make_unique<PythonPlan>(problem);
  }

 private:
  EngineInfo info_;
};

}  // namespace
}  // namespace kernelgold

// Python calls this before the plugin's entry point.
extern "C" __attribute__((visibility("default"))) void kernelgold_attach(
    const char* name, kernelgold::RequestCallback callback) {
  kernelgold::engine_name = name;
  kernelgold::request_callback = callback;
}

KERNELGOLD_ENGINE(kernelgold::engine_name.c_str(), kernelgold::PythonEngine)
