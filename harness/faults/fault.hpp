// An injected fault: hooks into one correct kernel, and the diagnosis that it should get.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "kernelgold/engine.hpp"
#include "kernelgold/operators/conv.hpp"
#include "kernelgold/operators/pool.hpp"
#include "kernelgold/operators/split.hpp"

namespace kernelgold::faults {

// Depth, height and width.
using Position = std::array<int64_t, 3>;

// A convolution or a pooling. A pooling has one group per channel.
struct Layer {
  Tensor x;
  Tensor y;
  Window window;
  Activation activation;
  Arithmetic precision;
  int64_t groups = 1;
  // Each holds N, C, depth, height and width.
  Shape x_strides;
  Shape y_strides;

  Tensor weight_tensor;
  std::vector<float> weights;  // Minus their zero point. Empty for a pooling.
  std::vector<double> bias;    // Empty if there is none.

  std::optional<PoolKind> kind;
  bool count_padding = false;

  const void* input = nullptr;

  int64_t channels() const { return x.shape[1]; }
  int64_t filters() const { return y.shape[1]; }
  int64_t group_channels() const { return channels() / groups; }
  int64_t group_filters() const { return filters() / groups; }
  // Returns the element of x at this offset in memory, minus its zero point.
  float load_x(int64_t offset) const {
    return float(load(x.dtype, input, offset) - x.zero_point());
  }
};

// One tap of a window that lies on the input.
struct Term {
  float x;
  float weight;    // 1 for a pooling.
  int64_t offset;  // Of x in memory.
  int64_t tap;     // Of the weight in its filter.
};

// The intermediate state of one output element.
struct Element {
  int64_t image;
  int64_t channel;
  Position position;
  std::array<Taps, 3> taps;
  std::vector<Term> terms;  // Channel by channel, each in row order.
  double bias;
  double divisor;
  bool written;
};

// One copy of a split: `bytes` from each row of the input. Offsets are in bytes.
struct PartCopy {
  size_t source;
  size_t source_stride;
  size_t output;
  size_t target;
  size_t bytes;
};

// One call of a plan.
struct RunContext {
  const Problem& problem;
  const Buffers& buffers;
  int run_index;
  int threads;
  // The kernel, with the fault's other hooks.
  std::function<void(const Buffers&)> compute;
  // Persists across the plan's runs.
  std::vector<std::byte>& memory;

  const std::byte* input() const { return static_cast<const std::byte*>(buffers.inputs[0]); }
  std::byte* output() const { return static_cast<std::byte*>(buffers.outputs[0]); }
  size_t input_bytes() const { return problem.inputs[0].bytes(); }
  size_t output_bytes() const { return problem.outputs[0].bytes(); }
};

// The minimum that exposes a fault.
enum class Trigger { check, sequence, timing, huge_case };

struct FaultInfo {
  std::string_view name;
  std::string_view kind;
  std::string_view op;         // Other operators are unsupported.
  std::string_view diagnosis;  // A substring of the correct one. Empty if there is no pattern.
  Trigger trigger = Trigger::check;
};

struct Fault {
  FaultInfo info;

  // The hooks, in the order in which they are called. All are optional.
  void (*edit_declaration)(const Problem&, Declaration&) = nullptr;
  void (*edit_problem)(Problem&) = nullptr;  // Before it is validated.
  void (*edit_layer)(Layer&) = nullptr;
  void (*edit_copies)(const Split&, std::vector<PartCopy>&) = nullptr;
  void (*after_bind)(const RunContext&) = nullptr;
  void (*wrap_run)(const RunContext&) = nullptr;
  void (*edit_taps)(const Layer&, Element&) = nullptr;  // Before the terms are gathered.
  void (*edit_terms)(const Layer&, Element&) = nullptr;
  double (*reduce)(const Layer&, const Element&) = nullptr;
  double (*round)(DType, double) = nullptr;  // In y's units, without its zero point.
  double (*timed_run)(const RunContext&) = nullptr;
  void (*fetch)(const RunContext&) = nullptr;
  void (*release)(const RunContext&) = nullptr;
};

// The default of the `reduce` hook. Returns the value before scaling and activation.
double reduce_terms(const Layer& layer, const Element& element);

std::unique_ptr<Plan> prepare_plan(const Fault& fault, const Problem& problem, int threads = 1);

std::vector<Fault> list_value_faults();
std::vector<Fault> list_shape_faults();
std::vector<Fault> list_call_faults();
std::vector<Fault> list_plan_faults();
std::vector<Fault> list_combination_faults();

inline std::vector<Fault> list_all_faults() {
  std::vector<Fault> faults = list_value_faults();
  faults.append_range(list_shape_faults());
  faults.append_range(list_call_faults());
  faults.append_range(list_plan_faults());
  faults.append_range(list_combination_faults());
  return faults;
}

}  // namespace kernelgold::faults
