#include "gpu/launch_plan.hpp"

#include <algorithm>

namespace kernelgold::gpu {

LaunchPlan::LaunchPlan(Backend& backend, const Problem& problem)
    : DevicePlan(backend.get_device(), problem), backend_(backend) {
  declaration.flushes_subnormals = backend.get_target().flushes_subnormals;
}

size_t LaunchPlan::load_kernel(Kernel kernel) {
  // OpenCL could build any kernel. Restricting it to the list makes its tests cover CUDA's set.
  const size_t index = std::ranges::find(all_kernels, kernel) - all_kernels.begin();
  if (index == all_kernels.size()) throw std::logic_error("a kernel is missing from all_kernels");
  backend_.load(index);
  return index;
}

void LaunchPlan::add_copy(device::Address from, device::Address to, size_t bytes) {
  steps_.emplace_back([=, this] { backend_.get_device().copy(from, to, bytes); });
}

void LaunchPlan::run() {
  for (const auto& step : steps_) step();
}

void CandidateList::add(std::string_view variant, std::string algorithm, double cycles,
                        std::function<void(LaunchPlan&)> add_launches) {
  const auto make_plan = [&problem = problem, &backend = backend,
                          add_launches = std::move(add_launches)] {
    auto plan = std::make_unique<LaunchPlan>(backend, problem);
    add_launches(*plan);
    return plan;
  };
  items.push_back({variant, std::move(algorithm), cycles, make_plan});
}

}  // namespace kernelgold::gpu
