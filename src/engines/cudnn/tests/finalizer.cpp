// A plugin that builds, with the real cuDNN and no GPU, every graph that the engine would build for
// a problem. It fails if cuDNN rejects one, and throws Unsupported with "finalized" otherwise.
#include "engines/cudnn/legacy.hpp"

namespace kernelgold::cudnn {
namespace {

class Finalizer : public Engine {
 public:
  explicit Finalizer(const Options& /*options*/) {}

  std::unique_ptr<Plan> prepare(const Problem& problem) override {
    const Layer layer = make_layer(problem);
    try {
      const Graph fused(layer, nullptr);
      const Graph main_operation(layer.remove_epilogue(), nullptr);
    } catch (const Unsupported& rejection) {
      throw std::runtime_error(rejection.what());
    }
    throw Unsupported("finalized");
  }
};

}  // namespace
}  // namespace kernelgold::cudnn

KERNELGOLD_ENGINE("cudnn_finalizer", kernelgold::cudnn::Finalizer)
