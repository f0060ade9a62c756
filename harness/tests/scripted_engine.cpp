// The reference engine, made to misbehave for tests of the harness.
//
// The variant is ACTION, or ACTION@N to act only where the first input has N elements. The action
// `clock=NS` reports that time, within half a percent, so that no test depends on a real clock.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <print>
#include <random>
#include <utility>

#include "kernelgold/load_engine.hpp"

namespace kernelgold {
namespace {

class ScriptedPlan final : public Plan {
 public:
  ScriptedPlan(std::unique_ptr<Plan> inner, Tensor output, std::string action)
      : inner_(std::move(inner)), output_(std::move(output)), action_(std::move(action)) {
    declaration = inner_->declaration;
  }

  void bind(const Buffers& bound) override {
    buffers = bound;
    ran_ = false;
    inner_->bind(bound);
  }

  void run() override {
    // The checks poison the output only before a bind, and a timing also between runs.
    if (action_ == "once" && std::exchange(ran_, true)) return;
    inner_->run();
    if (action_ == "one-element") add_to_last_element(1e-3);
    if (action_ == "abort" || action_ == "exit") std::printf("final output <&> \x01\xff\n");
    if (action_ == "abort") std::abort();
    if (action_ == "exit") std::exit(0);
    if (action_ == "throw") throw std::runtime_error("out of registers");
    if (action_ == "hang") std::printf("hanging in %d\n", getpid());
    while (action_ == "hang") pause();
    while (action_ == "leak") {
      std::ignore =
          mmap(nullptr, 1 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    }
  }

  std::optional<double> timed_run(bool cold) override {
    if (!action_.starts_with("clock=")) return std::nullopt;
    static const double process_noise = [] {
      std::random_device seed;
      return std::uniform_real_distribution(0.995, 1.005)(seed);
    }();
    inner_->run();
    return std::stod(action_.substr(6)) * 1e-9 * process_noise * (cold ? 2 : 1);
  }

 private:
  void add_to_last_element(double error) const {
    const int64_t last = output_.elements() - 1;
    void* data = buffers.outputs[0];
    store(output_.dtype, data, last, load(output_.dtype, data, last) + error);
  }

  std::unique_ptr<Plan> inner_;
  Tensor output_;
  std::string action_;
  bool ran_ = false;
};

class ScriptedEngine final : public Engine {
 public:
  explicit ScriptedEngine(const Options& options)
      : inner_(open_engine(load_plugin(REFERENCE_PLUGIN), {options.threads})) {
    const size_t at = options.variant.find('@');
    action_ = options.variant.substr(0, at);
    if (at != std::string::npos) elements_ = std::stoll(options.variant.substr(at + 1));
    decline_unless(action_ != "absent", "no such card");
  }

  EngineInfo info() const override { return {.variants = {"plain"}}; }

  std::unique_ptr<Plan> prepare(const Problem& problem) override {
    const bool is_selected = elements_ == 0 || problem.inputs[0].elements() == elements_;
    const std::string action = is_selected                     ? action_
                               : action_.starts_with("clock=") ? "clock=1000"
                                                               : "";
    decline_unless(action != "decline", "scripted rejection");
    invalid_unless(action != "reject", "scripted validation error");
    return std::make_unique<ScriptedPlan>(inner_->prepare(problem), problem.outputs[0], action);
  }

 private:
  std::unique_ptr<Engine> inner_;
  std::string action_;
  int64_t elements_ = 0;
};

}  // namespace
}  // namespace kernelgold

KERNELGOLD_ENGINE("scripted", kernelgold::ScriptedEngine)
