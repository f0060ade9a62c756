#include <device/cuda_device.hpp>
#include <device/device_plan.hpp>
#include <kernelgold/operators/pool.hpp>

#include "kernel.hpp"

using namespace kernelgold;

// DevicePlan copies the tensors, guards device memory, and times with CUDA events.
struct PoolPlan : device::DevicePlan {
  PoolPlan(device::CudaDevice& gpu, const Problem& problem, const Pool& pool)
      : DevicePlan(gpu, problem), stream(gpu.stream()) {
    decline_unless(pool.kind == PoolKind::max && pool.x.dtype == DType::f32, "only f32 max");
    decline_unless(pool.window.rank <= 2 && !pool.x.channels_last(), "only NCW and NCHW");
    decline_unless(!pool.activation.present(), "no activation");
    const auto convert_axis = [](const Axis& a) {
      decline_unless(!a.adaptive, "no uneven bins");
      return PoolShape::Axis{a.input, a.output, a.window, a.stride, a.dilation, a.pad_begin};
    };
    const auto& [depth, height, width] = pool.window.axes;
    shape = {pool.batch * pool.channels, convert_axis(height), convert_axis(width)};
  }

  void run() override { device::check_cuda(max_pool(shape, input(0), output(0), stream), "pool"); }
  cudaStream_t stream;
  PoolShape shape;
};

struct MyEngine : Engine {
  explicit MyEngine(const Options& options) : gpu(options.device) {}
  EngineInfo info() const override { return {gpu.properties().description, "", {}, true}; }
  std::unique_ptr<Plan> prepare(const Problem& problem) override {
    // Pool throws Unsupported for another operator, and Invalid for an invalid problem.
    return std::make_unique<PoolPlan>(gpu, problem, Pool(problem));
  }
  device::CudaDevice gpu;
};

KERNELGOLD_ENGINE("my_engine", MyEngine)
