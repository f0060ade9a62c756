// The `cuda` engine: its kernels on an NVIDIA GPU.
#include "device/cuda_device.hpp"
#include "engines/cuda/backend.hpp"
#include "engines/cuda/kernels.hpp"
#include "gpu/kernel_engine.hpp"

namespace kernelgold::cuda {
namespace {

using device::check_cuda;

class GpuBackend : public CudaBackend {
 public:
  explicit GpuBackend(int device_index) : device_(device_index) {
    cudaFuncAttributes attributes{};
    const cudaError_t status = cudaFuncGetAttributes(&attributes, gpu::get_portable_kernel(0));
    decline_unless(status == cudaSuccess, "this build's kernels do not load on compute capability ",
                   device_.compute_capability(), ": ", cudaGetErrorString(status));
  }

  device::Device& get_device() override { return device_; }
  std::string get_library() const override {
    return "CUDA " + device::format_cuda_version(CUDART_VERSION);
  }

  // sm_90a code runs on no other compute capability.
  bool has_wgmma() const override { return device_.compute_capability() == "9.0"; }

  // CUDA loads a kernel when it is first named. Its limit on shared memory applies to every plan
  // that launches it, and so never shrinks.
  void load_kernel(const KernelLaunch& launch) override {
    cudaFuncAttributes attributes{};
    check_cuda(cudaFuncGetAttributes(&attributes, launch.kernel), "cudaFuncGetAttributes");
    if (launch.shared_bytes <= attributes.maxDynamicSharedSizeBytes) return;
    check_cuda(cudaFuncSetAttribute(launch.kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                    launch.shared_bytes),
               "cudaFuncSetAttribute");
  }

  void launch_kernel(const KernelLaunch& launch, const void** arguments) override {
    const auto cluster_size = static_cast<unsigned>(launch.cluster_size);
    cudaLaunchAttribute cluster{.id = cudaLaunchAttributeClusterDimension};
    cluster.val.clusterDim = {1, 1, cluster_size};
    // Only a grid's first dimension goes beyond 65535, up to 2^31 - 1.
    const cudaLaunchConfig_t config{.gridDim = dim3(launch.cluster_count, 1, cluster_size),
                                    .blockDim = dim3(launch.thread_count),
                                    .dynamicSmemBytes = static_cast<size_t>(launch.shared_bytes),
                                    .stream = device_.stream(),
                                    .attrs = &cluster,
                                    .numAttrs = cluster_size > 1 ? 1U : 0U};
    check_cuda(cudaLaunchKernelExC(&config, launch.kernel, const_cast<void**>(arguments)),
               "cudaLaunchKernelExC");
  }

 private:
  const device::Properties& get_properties() const override { return device_.properties(); }

  device::CudaDevice device_;
};

}  // namespace
}  // namespace kernelgold::cuda

KERNELGOLD_ENGINE("cuda", kernelgold::gpu::BackendEngine<kernelgold::cuda::GpuBackend>)
