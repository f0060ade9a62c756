// A plan that is a list of launches, and the candidates from which an engine selects one.
#pragma once

#include <functional>

#include "device/device_plan.hpp"
#include "gpu/backend.hpp"

namespace kernelgold::gpu {

class LaunchPlan : public device::DevicePlan {
 public:
  LaunchPlan(Backend& backend, const Problem& problem);

  using DevicePlan::add_constant;
  using DevicePlan::add_workspace;
  using DevicePlan::input;
  using DevicePlan::output;
  using DevicePlan::outputs;

  template <class Arguments>
  void add_launch(Kernel kernel, int64_t groups, const Arguments& arguments, Operands operands,
                  Origin origin) {
    const auto bytes = std::as_bytes(std::span(&arguments, 1));
    Launch launch{load_kernel(kernel),
                  static_cast<size_t>(groups),
                  {bytes.begin(), bytes.end()},
                  origin,
                  operands};
    steps_.emplace_back([this, launch = std::move(launch)] { backend_.launch(launch); });
  }
  void add_copy(device::Address from, device::Address to, size_t bytes);

  void run() override;

 private:
  size_t load_kernel(Kernel kernel);

  Backend& backend_;
  std::vector<std::function<void()>> steps_;
};

// Collects the candidates for one problem, which must outlive them.
struct CandidateList {
  // `add_launches` fills the LaunchPlan, if the candidate's plan is made.
  void add(std::string_view variant, std::string algorithm, double cycles,
           std::function<void(LaunchPlan&)> add_launches);

  const Problem& problem;
  Backend& backend;
  Target target;
  PlanCandidates items;
};

}  // namespace kernelgold::gpu
