// Runs the single-threaded reference kernel of each registered operator.
#include "kernelgold/engine.hpp"
#include "kernelgold/operators/registry.hpp"

namespace kernelgold {
namespace {

class ReferencePlan final : public Plan {
 public:
  explicit ReferencePlan(const Problem& problem)
      : kernel_(find_operator(problem.op).make_reference(problem)) {
    declaration.algorithm = "loops";
  }
  void run() override { kernel_(buffers.inputs, buffers.outputs); }

 private:
  ReferenceKernel kernel_;
};

class ReferenceEngine final : public Engine {
 public:
  explicit ReferenceEngine(const Options& /*options*/) {}
  std::unique_ptr<Plan> prepare(const Problem& problem) override {
    return std::make_unique<ReferencePlan>(problem);
  }
};

}  // namespace
}  // namespace kernelgold

KERNELGOLD_ENGINE("reference", kernelgold::ReferenceEngine)
