// The `cuda` engine's kernels, on whatever can launch them: a GPU or the emulator.
#pragma once

#include "gpu/backend.hpp"

namespace kernelgold::cuda {

// The grid is (cluster_count, 1, cluster_size), and a cluster spans its last dimension.
struct KernelLaunch {
  const void* kernel = nullptr;
  int64_t cluster_count = 0;
  int cluster_size = 1;
  int thread_count = 0;  // Per block.
  int shared_bytes = 0;  // Dynamic.
};

class CudaBackend : public gpu::Backend {
 public:
  gpu::Target get_target() const override;
  void load(size_t kernel) override;
  void launch(const gpu::Launch& launch) override;
  std::vector<gpu::Variant> list_native_variants() const override;
  gpu::PlanCandidates list_native_candidates(const Problem& problem) override;

  virtual bool has_wgmma() const = 0;
  // Called while a plan is prepared, since loading a kernel may wait for the device.
  virtual void load_kernel(const KernelLaunch& launch) = 0;
  // `arguments` holds a pointer to each of the kernel's arguments.
  virtual void launch_kernel(const KernelLaunch& launch, const void** arguments) = 0;

 private:
  virtual const device::Properties& get_properties() const = 0;
};

}  // namespace kernelgold::cuda
