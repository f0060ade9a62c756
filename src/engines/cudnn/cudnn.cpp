// NVIDIA's cuDNN, by the fastest plan that a case's precision allows.
#include "device/tuner.hpp"
#include "engines/cudnn/plan_config.hpp"

namespace kernelgold::cudnn {
namespace {

// In the order of AlgorithmClass.
constexpr std::array<std::string_view, 3> variants{"direct", "winograd", "fft"};

class CudnnPlan : public device::DevicePlan {
 public:
  CudnnPlan(device::Device& device, cudnnHandle_t handle, const Problem& problem,
            const Layer& layer, PlanConfig config, size_t workspace_bytes)
      : DevicePlan(device, problem), handle_(handle), config_(std::move(config)) {
    declaration = config_.declaration;
    declaration.owns_workspace = true;
    declaration.algorithm = concat(
        config_.graph ? config_.graph->get_plan_name(config_.configuration) : "legacy_pooling",
        config_.epilogue ? "_then_legacy_tail" : "");
    addresses_ = {.x = input(0), .y = output(0), .workspace = add_workspace(workspace_bytes)};
    if (layer.weights) addresses_.weights = add_constant("weights", arrange_weights(layer));
    if (layer.bias) {
      const auto* bias = static_cast<const std::byte*>(layer.bias->data);
      addresses_.bias = add_constant("bias", {bias, bias + layer.bias->bytes()});
    }
    if (layer.scales) {
      addresses_.scales = add_constant("scales", device::bytes_of(layer.scale_values));
    }
  }

  void run() override {
    if (config_.graph) config_.graph->execute(config_.configuration, addresses_);
    if (config_.pooling) config_.pooling->run(handle_, addresses_);
    if (config_.epilogue) config_.epilogue->run(handle_, addresses_);
  }

  // cuDNN rejects some plans only when they run. A device fault is thrown by sync() instead.
  void run_once() {
    std::optional<std::string> rejection;
    try {
      run();
    } catch (const std::runtime_error& error) {
      rejection = error.what();
    }
    sync();
    if (rejection) throw Unsupported(*rejection);
  }

 private:
  cudnnHandle_t handle_;
  PlanConfig config_;
  Addresses addresses_;
};

class CudnnEngine : public Engine {
 public:
  explicit CudnnEngine(const Options& options)
      : device_(options.device),
        variant_(options.variant),
        tuner_(concat(device_.properties().description, "cuDNN", cudnnGetVersion(), variant_)) {
    invalid_unless(variant_.empty() || std::ranges::contains(variants, variant_), "no variant '",
                   variant_, "'");
    cudnnHandle_t handle = nullptr;
    const cudnnStatus_t status = cudnnCreate(&handle);
    decline_unless(status == CUDNN_STATUS_SUCCESS, "cudnnCreate: ", cudnnGetErrorString(status));
    handle_.reset(handle);
    check_cudnn(cudnnSetStream(handle, device_.stream()), "cudnnSetStream");
  }

  EngineInfo info() const override {
    const size_t version = cudnnGetVersion();
    return {
        .device = device_.properties().description,
        .library = concat("cuDNN ", version / 10000, ".", version / 100 % 100, ".", version % 100),
        .variants = {variants.begin(), variants.end()},
        .offloads = true};
  }

  std::unique_ptr<Plan> prepare(const Problem& problem) override {
    const Layer layer = make_layer(problem);
    const bool convolves = layer.main_operation == MainOperation::convolution;
    decline_unless(convolves || allows_class(AlgorithmClass::direct), variant_,
                   " is for convolution");
    try {
      return select_fastest_graph(problem, layer);
    } catch (const Unsupported&) {
      if (convolves) throw;
    }
    return make_plan(
        problem, layer,
        {.pooling = std::make_shared<LegacyPooling>(layer),
         .epilogue = layer.has_epilogue() ? std::make_shared<LegacyEpilogue>(layer) : nullptr,
         .declaration = make_declaration({.strict_nan = true}, layer).value()});
  }

 private:
  bool allows_class(AlgorithmClass algorithm) const {
    return variant_.empty() || variant_ == variants[static_cast<size_t>(algorithm)];
  }

  void add_configs(std::vector<PlanConfig>& configs, const Layer& layer, bool fused) const {
    const auto epilogue = fused ? nullptr : std::make_shared<LegacyEpilogue>(layer);
    const auto graph =
        std::make_shared<Graph>(fused ? layer : layer.remove_epilogue(), handle_.get());
    std::vector<Notes> configurations = graph->list_configurations();
    for (size_t index = 0; index < configurations.size(); ++index) {
      Notes& notes = configurations[index];
      notes.strict_nan |= !fused;  // The legacy activation is asked to propagate NaN.
      const std::optional<Declaration> declaration = make_declaration(notes, layer);
      if (!declaration || !allows_class(declaration->algorithm_class)) continue;
      configs.push_back({graph, index, nullptr, epilogue, notes, *declaration});
    }
  }

  std::unique_ptr<Plan> select_fastest_graph(const Problem& problem, const Layer& layer) {
    std::vector<PlanConfig> configs;
    std::string rejection = concat("cuDNN has no ", variant_, variant_.empty() ? "" : " ",
                                   "engine for this problem at its precision");
    for (const bool fused : {true, false}) {
      try {
        if (fused || layer.has_epilogue()) add_configs(configs, layer, fused);
      } catch (const Unsupported& error) {
        rejection += concat("; ", fused ? "fused, " : "in parts, ", error.what());
      }
    }
    decline_unless(!configs.empty(), rejection);

    const int limit = shortlist_configs(configs, device::Tuner::worth_tuning(problem));
    std::vector<device::Tuner::Candidate> candidates;
    candidates.reserve(configs.size());
    for (const PlanConfig& config : configs) {
      candidates.emplace_back([&] { return make_plan(problem, layer, config); });
    }
    return tuner_.choose(problem, candidates, limit);
  }

  std::unique_ptr<device::DevicePlan> make_plan(const Problem& problem, const Layer& layer,
                                                const PlanConfig& config) {
    const size_t workspace_bytes = config.graph ? config.graph->build(config.configuration) : 0;
    auto result = std::make_unique<CudnnPlan>(device_, handle_.get(), problem, layer, config,
                                              workspace_bytes);
    result->run_once();
    return result;
  }

  device::CudaDevice device_;
  std::string variant_;
  device::Owned<cudnnHandle_t, cudnnDestroy> handle_;
  device::Tuner tuner_;
};

}  // namespace
}  // namespace kernelgold::cudnn

KERNELGOLD_ENGINE("cudnn", kernelgold::cudnn::CudnnEngine)
