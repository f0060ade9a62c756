// Faults in memory accesses, in caching, and in the handling of repeated calls.
#include <cfenv>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <map>
#include <utility>

#include "fault.hpp"

namespace kernelgold::faults {
namespace {

// A load that the compiler cannot eliminate.
void touch_byte(const std::byte* address) {
  [[maybe_unused]] const std::byte unused = *static_cast<const volatile std::byte*>(address);
}

void declare_workspace(const Problem& problem, Declaration& plan) {
  plan.workspace_bytes = problem.outputs[0].bytes();
}

// Adds 0 x `uninitialised` to the output, as a matrix product with beta = 0 does if it reads C.
void blend_output(const RunContext& call, const void* uninitialised) {
  const Tensor& y = call.problem.outputs[0];
  const double first = load(y.dtype, uninitialised, 0);
  call.compute(call.buffers);
  store(y.dtype, call.output(), 0, load(y.dtype, call.output(), 0) + 0 * first);
}

template <class Value>
Value& keep_first_value(const RunContext& call, const Value& first) {
  if (call.memory.empty()) {
    call.memory.resize(sizeof(Value));
    std::memcpy(call.memory.data(), &first, sizeof(Value));
  }
  return *reinterpret_cast<Value*>(call.memory.data());
}

void flip_last_bit(const RunContext& call) {
  if (call.problem.outputs[0].dtype == DType::f32) call.output()[0] ^= std::byte{1};
}

}  // namespace

std::vector<Fault> list_call_faults() {
  // clang-format off
  return {
      {.info = {"reads-its-output", "reads its output or workspace", "conv",
                "uninitialised memory"},
       .wrap_run = [](const RunContext& call) {
         const bool biased = call.problem.inputs.size() == 3;
         biased ? call.compute(call.buffers) : blend_output(call, call.output());
       }},
      {.info = {"reads-its-workspace", "reads its output or workspace", "conv",
                "uninitialised memory"},
       .edit_declaration = declare_workspace,
       .wrap_run = [](const RunContext& call) { blend_output(call, call.buffers.workspace); }},
      {.info = {"reads-past-input", "reads or writes out of bounds", "pool", "of x, which has"},
       // The last 16-byte vector is loaded without a mask.
       .wrap_run = [](const RunContext& call) {
         touch_byte(call.input() + (call.input_bytes() - 1) / 16 * 16 + 15);
         call.compute(call.buffers);
       }},
      {.info = {"reads-before-input", "reads or writes out of bounds", "conv", "byte -1 of x"},
       // The left padding is loaded, then masked.
       .wrap_run = [](const RunContext& call) {
         if (call.problem.attributes.contains("pads_begin")) touch_byte(call.input() - 1);
         call.compute(call.buffers);
       }},
      {.info = {"reads-skipped-elements", "reads or writes out of bounds", "pool",
                "of x, which has"},
       // A full stride is loaded for each window, even if the window is shorter.
       .edit_terms = [](const Layer& layer, Element& element) {
         const Axis& axis = layer.window.width();
         if (axis.stride <= axis.span() || element.terms.empty()) return;
         const int64_t next = element.terms.back().offset + layer.x_strides[4];
         touch_byte(static_cast<const std::byte*>(layer.input) + next * size_of(layer.x.dtype));
       }},
      {.info = {"writes-past-output", "reads or writes out of bounds", "split", "of y0, which has"},
       .wrap_run = [](const RunContext& call) {
         call.compute(call.buffers);
         if (call.output_bytes() % 4 == 3) call.output()[call.output_bytes()] = {};
       }},
      {.info = {"writes-before-output", "reads or writes out of bounds", "pool", "byte -1 of y"},
       .wrap_run = [](const RunContext& call) {
         if (call.problem.attributes.contains("pads_begin")) *(call.output() - 1) = {};
         call.compute(call.buffers);
       }},
      {.info = {"workspace-one-short", "reads or writes out of bounds", "conv", "of the workspace"},
       .edit_declaration = declare_workspace,
       .wrap_run = [](const RunContext& call) {
         std::memset(call.buffers.workspace, 0, call.output_bytes() + 1);
         call.compute(call.buffers);
       }},
      {.info = {"assumes-alignment", "assumes alignment", "pool", "minimum alignment"},
       // Aligned loads, where a row is a multiple of the vector size. The low address bits are
       // ignored.
       .wrap_run = [](const RunContext& call) {
         Buffers aligned = call.buffers;
         if (call.input_bytes() % 64 == 0) {
           aligned.inputs[0] = call.input() - reinterpret_cast<uintptr_t>(call.input()) % 16;
         }
         call.compute(aligned);
       }},
      {.info = {"weights-cached-by-shape", "stale cache", "conv", "earlier plan with other weights"},
       .edit_layer = [](Layer& layer) {
         static std::map<std::pair<Shape, Shape>, std::vector<float>> packed;
         const std::pair key{layer.x.shape, layer.weight_tensor.shape};
         layer.weights = packed.try_emplace(key, layer.weights).first->second;
       }},
      {.info = {"plan-cached-without-padding", "stale cache", "pool", "padding swapped"},
       .edit_layer = [](Layer& layer) {
         static std::map<std::vector<Shape>, Window> plans;
         const Window& window = layer.window;
         const std::vector key{layer.x.shape, layer.y.shape, window.list(&Axis::window),
                               window.list(&Axis::stride), window.list(&Axis::dilation)};
         layer.window = plans.try_emplace(key, window).first->second;
       }},
      {.info = {"keeps-first-address", "stale cache", "pool", "just after a guard page"},
       .wrap_run = [](const RunContext& call) {
         Buffers stale = call.buffers;
         stale.inputs[0] = keep_first_value(call, call.buffers.inputs[0]);
         call.compute(stale);
       }},
      {.info = {"input-repacked-once", "output cached by address", "conv",
                "other data at the same address"},
       // The copy is renewed only when the address changes.
       .wrap_run = [](const RunContext& call) {
         static const void* address = nullptr;
         if (std::exchange(address, call.input()) != call.input() || call.memory.empty()) {
           call.memory.assign(call.input(), call.input() + call.input_bytes());
         }
         Buffers stale = call.buffers;
         stale.inputs[0] = call.memory.data();
         call.compute(stale);
       }},
      {.info = {"order-of-sums-varies", "race", "conv", "bits differ"},
       .wrap_run = [](const RunContext& call) {
         call.compute(call.buffers);
         if (call.run_index % 2 == 1) flip_last_bit(call);
       }},
      {.info = {"work-left-running", "work left on another thread", "pool", "never written"},
       // The last four elements are written only after the call returns.
       .edit_terms = [](const Layer& layer, Element& element) {
         element.written = element.image + 1 < layer.y.shape[0] ||
                           element.channel + 1 < layer.filters() ||
                           element.position[2] + 4 < layer.window.width().output ||
                           element.position[1] + 1 < layer.window.height().output;
       }},
      {.info = {"incorrect-until-warm", "stale cache", "pool", "first run"},
       // A table that is filled at the end of the first run, and not before it.
       .wrap_run = [](const RunContext& call) {
         call.compute(call.buffers);
         if (call.run_index == 0) std::memset(call.output(), 0, call.output_bytes() / 2);
       }},
      {.info = {"counts-on-cleared-output", "recycled memory holds the result", "conv",
                "never written"},
       // Results that ReLU makes zero are not stored.
       .edit_terms = [](const Layer& layer, Element& element) {
         const bool relu = is_quantized(layer.y.dtype) && layer.activation.low == 0;
         element.written = !relu || reduce_terms(layer, element) > 0;
       }},
      {.info = {"writes-to-input", "changes its input", "pool", "wrote to byte"},
       .wrap_run = [](const RunContext& call) {
         call.compute(call.buffers);
         const_cast<std::byte*>(call.input())[call.input_bytes() - 1] ^= std::byte{1};
       }},
      {.info = {"correct-only-at-first", "correct only on the first calls", "pool", "when timed",
                Trigger::timing},
       .wrap_run = [](const RunContext& call) {
         call.compute(call.buffers);
         if (call.run_index >= 16) std::memset(call.output(), 0, call.output_bytes() / 2);
       }},
      {.info = {"one-nan", "a NaN vanishes in the comparison", "conv", "unexpected NaN"},
       .edit_terms = [](const Layer& layer, Element& element) {
         const bool is_selected = element.channel == 9 && element.position == Position{0, 3, 5};
         if (is_selected && is_float(layer.y.dtype)) element.bias = NAN;
       }},
      {.info = {"changes-rounding-mode", "changes the floating-point mode", "split",
                "rounding or flush-to-zero mode"},
       .wrap_run = [](const RunContext& call) {
         call.compute(call.buffers);
         std::fesetround(FE_TOWARDZERO);
       }},
      {.info = {"exits-quietly", "ends the process with status 0", "conv", "exited with status 0"},
       .edit_layer = [](Layer& layer) {
         if (layer.window.rank == 3) std::exit(0);
       }},
  };
  // clang-format on
}

}  // namespace kernelgold::faults
