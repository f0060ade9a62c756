// The conventional way to time kernels, as a baseline for `bench` and `compare`: one process,
// buffers from the heap, and a Google Benchmark loop around the engine's calls.
//
//   plain_loop [--benchmark_...] PLUGIN VARIANT SUITE GOLDEN_DIR
//
// Tensors are channels last, and the engine gets one thread a core.
#include <benchmark/benchmark.h>

#include <cstdlib>
#include <list>

#include "cases/golden.hpp"
#include "cases/selection.hpp"
#include "kernelgold/load_engine.hpp"
#include "support/machine.hpp"
#include "support/relayout.hpp"

namespace kernelgold {
namespace {

class Kernel {
 public:
  Kernel(Engine& engine, const Case& test_case) {
    const Golden golden = read_golden(test_case);
    Problem problem = golden.problem;
    Buffers buffers;
    for (Tensor& input : problem.inputs) {
      input.layout = Layout::channels_last;
      std::byte* data = allocate(input.bytes());
      copy_to_layout(input, golden.inputs[buffers.inputs.size()].data(), data);
      buffers.inputs.push_back(data);
      if (input.constant) input.data = data;
    }
    for (Tensor& output : problem.outputs) {
      output.layout = Layout::channels_last;
      buffers.outputs.push_back(allocate(output.bytes()));
    }
    plan_ = engine.prepare(problem);
    buffers.workspace = allocate(plan_->declaration.workspace_bytes);
    plan_->bind(buffers);
    run();
  }

  void run() {
    plan_->run();
    plan_->sync();
  }

 private:
  std::byte* allocate(size_t bytes) {
    void* memory = std::aligned_alloc(64, bytes / 64 * 64 + 64);
    return static_cast<std::byte*>(memory_.emplace_back(memory, std::free).get());
  }

  std::vector<std::shared_ptr<void>> memory_;
  std::unique_ptr<Plan> plan_;
};

}  // namespace
}  // namespace kernelgold

int main(int argc, char** argv) {
  using namespace kernelgold;
  benchmark::Initialize(&argc, argv);
  if (argc != 5) return 2;
  get_installation().prefix = BUILD_DIRECTORY;
  const auto engine = open_engine(load_plugin(argv[1]), {get_core_count(), 0, argv[2]});
  std::list<Kernel> kernels;
  for (const Case& test_case : select_cases({.suites = {argv[3]}, .golden = argv[4]})) {
    Kernel* kernel = &kernels.emplace_back(*engine, test_case);
    benchmark::RegisterBenchmark(test_case.name.c_str(), [kernel](benchmark::State& state) {
      while (state.KeepRunning()) kernel->run();
    })->UseRealTime();
  }
  benchmark::RunSpecifiedBenchmarks();
}
