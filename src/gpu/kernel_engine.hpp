// The engine behind both `cuda` and `opencl`, which differ only in their backends.
#pragma once

#include "device/tuner.hpp"
#include "gpu/backend.hpp"

namespace kernelgold::gpu {

class KernelEngine : public Engine {
 public:
  KernelEngine(std::unique_ptr<Backend> backend, std::string variant);

  EngineInfo info() const override;
  std::unique_ptr<Plan> prepare(const Problem& problem) override;

 private:
  std::unique_ptr<Backend> backend_;
  std::string variant_;  // A listed variant, or the start of one of its algorithms' names.
  Variant family_;       // That listed variant.
  device::Tuner tuner_;
};

template <class BackendType>
struct BackendEngine : KernelEngine {
  explicit BackendEngine(const Options& options)
      : KernelEngine(std::make_unique<BackendType>(options.device), options.variant) {}
};

}  // namespace kernelgold::gpu
