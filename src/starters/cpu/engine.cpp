#include <kernelgold/engine.hpp>
#include <kernelgold/operators/conv.hpp>

#include "kernel.hpp"

using namespace kernelgold;

struct ConvPlan : Plan {
  explicit ConvPlan(const Conv& conv) : conv(conv) {
    // Decline the problems that the kernel does not support. The summary counts each reason.
    decline_unless(conv.x.dtype == DType::f32, "only f32");
    decline_unless(conv.window.rank <= 2 && !conv.x.channels_last(), "only NCW and NCHW");
    decline_unless(conv.groups == 1 && !conv.activation.present(), "no groups or activation");
  }

  void run() override {  // Only run() is timed.
    const auto convert_axis = [](const Axis& axis) {
      return ConvShape::Axis{axis.input,  axis.output,   axis.window,
                             axis.stride, axis.dilation, axis.pad_begin};
    };
    const auto get_input = [&](int i) { return static_cast<const float*>(buffers.inputs[i]); };
    convolve({conv.batch, conv.channels, conv.filters, convert_axis(conv.window.height()),
              convert_axis(conv.window.width())},
             get_input(0), get_input(1), conv.bias ? get_input(2) : nullptr,
             static_cast<float*>(buffers.outputs[0]));
  }

  Conv conv;
};

struct MyEngine : Engine {
  explicit MyEngine(const Options&) {}
  std::unique_ptr<Plan> prepare(const Problem& problem) override {
    // Conv throws Unsupported for another operator, and Invalid for an invalid problem.
    return std::make_unique<ConvPlan>(Conv(problem));
  }
};

KERNELGOLD_ENGINE("my_engine", MyEngine)
