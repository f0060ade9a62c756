// A bundled engine, slowed by a known amount: the ground truth for measuring `compare` and reports.
//
// The variant is the percentage, or `nothing` for a plan whose run does no work, which measures the
// harness's overhead. These environment variables change it without changing its series:
//   SLOWED_PERCENT   in place of the variant
//   SLOWED_ELEMENTS  only problems whose first input has this many elements
//   SLOWED_ALL       a further percentage, for every problem
//   SLOWED_ERROR     noise to add to f32 convolutions, in roundoffs of a sum of their length
//   SLOWED_ENGINE    the engine inside; cpu by default
#include <cmath>
#include <cstdlib>
#include <span>

#include "kernelgold/load_engine.hpp"
#include "support/stopwatch.hpp"

namespace kernelgold {
namespace {

std::string read_environment(const char* name, const char* fallback) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : fallback;
}

class SlowedPlan final : public Plan {
 public:
  // Without a factor, the work is deferred to `fetch`.
  SlowedPlan(std::unique_ptr<Plan> inner, std::optional<double> factor, const Problem& problem)
      : inner_(std::move(inner)), factor_(factor) {
    declaration = inner_->declaration;
    if (problem.op != "conv" || problem.outputs[0].dtype != DType::f32) return;
    const Tensor& weights = problem.inputs[1];
    const double products = static_cast<double>(weights.elements()) / weights.shape[0];
    noise_ = std::stod(read_environment("SLOWED_ERROR", "0")) * std::sqrt(products) * 0x1p-24;
    if (noise_ != 0) noisy_elements_ = problem.outputs[0].elements();
  }

  void bind(const Buffers& bound) override {
    inner_->bind(bound);
    output_ = static_cast<float*>(bound.outputs[0]);
  }

  void run() override {
    if (!factor_) return;
    if (!unsynced_) unsynced_.emplace();
    inner_->run();
  }

  // Waiting here, once for a batch of runs, keeps the clock's own cost out of the ratio.
  void sync() override {
    inner_->sync();
    if (!unsynced_) return;
    const double end = unsynced_->seconds() * *factor_;
    while (unsynced_->seconds() < end) {
    }
    unsynced_.reset();
  }

  void fetch() override {
    if (!factor_) inner_->run();
    inner_->sync();
    inner_->fetch();
    double error = noise_;
    for (float& value : std::span(output_, noisy_elements_)) {
      value = static_cast<float>(value * (1 + error));
      error = -error;
    }
  }

 private:
  std::unique_ptr<Plan> inner_;
  std::optional<double> factor_;
  std::optional<Stopwatch> unsynced_;
  double noise_ = 0;
  size_t noisy_elements_ = 0;
  float* output_ = nullptr;
};

class SlowedEngine final : public Engine {
 public:
  explicit SlowedEngine(const Options& options)
      : inner_(open_engine(
            load_plugin(ENGINE_DIRECTORY "/" + read_environment("SLOWED_ENGINE", "cpu") + ".so"),
            {options.threads, options.device})) {
    const std::string percent =
        options.variant.empty() ? read_environment("SLOWED_PERCENT", "0") : options.variant;
    if (percent != "nothing") factor_ = 1 + std::stod(percent) / 100;
  }

  EngineInfo info() const override { return {.variants = {"nothing"}}; }

  std::unique_ptr<Plan> prepare(const Problem& problem) override {
    std::unique_ptr<Plan> plan = inner_->prepare(problem);
    const bool is_exempt = elements_ != 0 && problem.inputs[0].elements() != elements_;
    std::optional<double> factor = is_exempt ? 1.0 : factor_;
    if (factor) *factor *= 1 + std::stod(read_environment("SLOWED_ALL", "0")) / 100;
    return std::make_unique<SlowedPlan>(std::move(plan), factor, problem);
  }

 private:
  std::unique_ptr<Engine> inner_;
  std::optional<double> factor_;
  int64_t elements_ = std::stoll(read_environment("SLOWED_ELEMENTS", "0"));
};

}  // namespace
}  // namespace kernelgold

KERNELGOLD_ENGINE("slowed", kernelgold::SlowedEngine)
