#include "commands/allclose.hpp"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <deque>
#include <random>

#include "support/interrupt.hpp"

namespace kernelgold {
namespace {

// Zeroed and aligned, with padding on both sides, like fresh heap memory.
class HeapBuffer {
 public:
  explicit HeapBuffer(size_t bytes) : lines_(bytes / sizeof(Line) + 3) {}
  void* data() { return &lines_[1]; }

 private:
  struct alignas(64) Line {
    std::array<std::byte, 64> bytes;
  };
  std::vector<Line> lines_;
};

// PyTorch's relative tolerance for bf16 is 1.6e-2, and tests of 8-bit kernels allow one step.
bool is_all_close(const Tensor& tensor, const void* actual, const void* expected) {
  const double tolerance = tensor.dtype == DType::bf16 ? 1.6e-2 : 1e-3;
  for (int64_t index = 0, count = tensor.elements(); index < count; ++index) {
    const double expected_value = load(tensor.dtype, expected, index);
    const double allowed = is_float(tensor.dtype) ? tolerance * (1 + std::abs(expected_value)) : 1;
    if (!(std::abs(load(tensor.dtype, actual, index) - expected_value) <= allowed)) return false;
  }
  return true;
}

class AllcloseCase {
 public:
  AllcloseCase(Problem problem, Layout layout, std::minstd_rand& rng)
      : problem_(std::move(problem)) {
    for (Tensor& tensor : problem_.outputs) tensor.layout = layout;
    for (Tensor& tensor : problem_.inputs) {
      tensor.layout = layout;
      const double max_magnitude = is_float(tensor.dtype) ? 1 : 0x1p14;
      std::uniform_real_distribution uniform(std::max(traits(tensor.dtype).lowest, -max_magnitude),
                                             std::min(traits(tensor.dtype).highest, max_magnitude));
      void* data = inputs_.emplace_back(tensor.bytes()).data();
      for (int64_t index = 0, count = tensor.elements(); index < count; ++index) {
        store(tensor.dtype, data, index, uniform(rng));
      }
      tensor.data = data;
    }
    expected_ = run_kernel({});
  }

  bool catches_fault(const faults::Fault& fault) {
    if (fault.info.op != problem_.op) return false;
    std::vector<HeapBuffer> actual = run_kernel(fault);
    for (size_t index = 0; index < actual.size(); ++index) {
      const Tensor& tensor = problem_.outputs[index];
      if (!is_all_close(tensor, actual[index].data(), expected_[index].data())) return true;
    }
    return false;
  }

 private:
  std::vector<HeapBuffer> run_kernel(const faults::Fault& fault) {
    const std::unique_ptr<Plan> plan = faults::prepare_plan(fault, problem_);
    HeapBuffer workspace(plan->declaration.workspace_bytes);
    std::vector<HeapBuffer> outputs;
    for (const Tensor& tensor : problem_.outputs) outputs.emplace_back(tensor.bytes());
    Buffers buffers{.workspace = workspace.data()};
    for (HeapBuffer& input : inputs_) buffers.inputs.push_back(input.data());
    for (HeapBuffer& output : outputs) buffers.outputs.push_back(output.data());
    plan->bind(buffers);
    plan->run();
    plan->fetch();
    return outputs;
  }

  Problem problem_;
  std::deque<HeapBuffer> inputs_;
  std::vector<HeapBuffer> expected_;
};

// As for any test program, any exit other than with status 0 is a failure.
bool fails_in_child_process(const faults::Fault& fault, std::deque<AllcloseCase>& cases) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child < 0) throw_system_error("fork");
  if (child == 0) {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    try {
      _exit(int{std::ranges::any_of(
          cases, [&](AllcloseCase& test_case) { return test_case.catches_fault(fault); })});
    } catch (const std::exception&) {
      _exit(1);
    }
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  throw_if_interrupted();
  return status != 0;
}

}  // namespace

std::vector<bool> run_allclose_baseline(std::span<const faults::Fault> faults,
                                        std::span<const Problem> problems) {
  std::minstd_rand rng;
  std::deque<AllcloseCase> cases;
  for (const Problem& problem : problems) {
    for (const Layout layout : {Layout::channels_first, Layout::channels_last}) {
      cases.emplace_back(problem, layout, rng);
    }
  }
  std::vector<bool> caught;
  for (const faults::Fault& fault : faults) caught.push_back(fails_in_child_process(fault, cases));
  return caught;
}

}  // namespace kernelgold
