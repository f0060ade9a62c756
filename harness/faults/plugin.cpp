// The faulty engine. Each variant is one fault, and the default variant is correct.
#include "fault.hpp"

namespace kernelgold::faults {

class FaultyEngine final : public Engine {
 public:
  explicit FaultyEngine(const Options& options) : threads_(options.threads) {
    for (const Fault& fault : list_all_faults()) {
      names_.emplace_back(fault.info.name);
      if (fault.info.name == options.variant) fault_ = fault;
    }
    invalid_unless(fault_.info.name == options.variant, "there is no fault '", options.variant,
                   "'");
  }

  EngineInfo info() const override { return {.variants = names_}; }
  std::unique_ptr<Plan> prepare(const Problem& problem) override {
    return prepare_plan(fault_, problem, threads_);
  }

 private:
  int threads_;
  Fault fault_;
  std::vector<std::string> names_;
};

}  // namespace kernelgold::faults

KERNELGOLD_ENGINE("faulty", kernelgold::faults::FaultyEngine)
