// The interface that CUDA and OpenCL each implement to run the kernels.
#pragma once

#include <string>
#include <vector>

#include "device/tuner.hpp"
#include "gpu/kernel_list.hpp"

namespace kernelgold::gpu {

// Every kernel takes the same five buffers. Those that it does not use are null.
struct Operands {
  device::Address source = nullptr;
  device::Address weights = nullptr;
  device::Address table = nullptr;
  device::Address filters = nullptr;
  device::Address target = nullptr;
};

struct Launch {
  size_t kernel = 0;  // Its index in all_kernels.
  size_t groups = 0;
  std::vector<std::byte> arguments;
  Origin origin{};
  Operands operands;
};

// Tensor cores round toward zero, so their accumulation error grows with the term count.
// This is the longest sum that the precommit tier verifies on operands of one sign.
inline constexpr int64_t max_tensor_core_terms = 4608;

// The device properties on which algorithm selection depends.
struct Target {
  int units = 1;
  size_t local_bytes = 0;
  bool tensor_cores = false;
  bool flushes_subnormals = false;
  double load_cycles = 500;  // The latency of a load that the next instruction waits for.
  // The maximum element count of one launch. The margin covers its last group's excess threads.
  int64_t index_limit = (int64_t{1} << 31) - (1 << 20);
};

struct Variant {
  std::string_view name;
  std::string scope;  // Describes the problems that it supports.
};

// An algorithm and its cost for one problem, which must outlive it.
struct PlanCandidate {
  std::string_view variant;
  std::string algorithm;
  double cycles = 0;  // An estimate: see estimate.hpp.
  device::Tuner::Candidate make_plan;
};
using PlanCandidates = std::vector<PlanCandidate>;

class Backend {
 public:
  virtual ~Backend() = default;

  virtual device::Device& get_device() = 0;
  virtual Target get_target() const = 0;
  virtual std::string get_library() const = 0;
  // Called before a kernel's first launch, while its plan is prepared.
  virtual void load(size_t kernel) = 0;
  virtual void launch(const Launch& launch) = 0;

  // Kernels that only this backend has. They compete with the portable ones.
  virtual std::vector<Variant> list_native_variants() const { return {}; }
  virtual PlanCandidates list_native_candidates(const Problem& /*problem*/) { return {}; }
};

}  // namespace kernelgold::gpu
