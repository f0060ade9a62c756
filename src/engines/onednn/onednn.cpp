// oneDNN 3 on the CPU. The plans are headers, so that oneDNN's large header is compiled once.
#include <omp.h>

#include "conv_plan.hpp"
#include "pool_plan.hpp"
#include "split_plan.hpp"

namespace kernelgold::onednn {

class OneDnn final : public Engine {
 public:
  explicit OneDnn(const Options& options) { omp_set_num_threads(options.threads); }

  EngineInfo info() const override {
    const dnnl::version_t& version = *dnnl::version();
    return {.library = concat("oneDNN ", version.major, '.', version.minor, '.', version.patch)};
  }

  std::unique_ptr<Plan> prepare(const Problem& problem) override {
    if (problem.op == Split::name) return std::make_unique<SplitPlan>(engine_, Split(problem));
    if (problem.op == Pool::name) return std::make_unique<PoolPlan>(engine_, Pool(problem));
    if (problem.op == Conv::name) return std::make_unique<ConvPlan>(engine_, Conv(problem));
    throw Unsupported(concat("no operator '", problem.op, "'"));
  }

 private:
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
};

}  // namespace kernelgold::onednn

KERNELGOLD_ENGINE("onednn", kernelgold::onednn::OneDnn)
