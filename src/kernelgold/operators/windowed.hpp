// The parts of an OperatorDef that convolution and pooling share. `Operator` is Conv or Pool.
#pragma once

#include <utility>

#include "kernelgold/errors.hpp"
#include "kernelgold/operators/registry.hpp"

namespace kernelgold::windowed {

// Depth, height and width.
using Position = std::array<int64_t, 3>;

// Reads a tensor that has one to three spatial axes, in either layout.
class ImageReader {
 public:
  ImageReader(const Tensor& tensor, const void* data);
  double read(int64_t image, int64_t channel, const Position& position) const {
    return load(dtype_, data_,
                image * strides_[0] + channel * strides_[1] + position[0] * strides_[2] +
                    position[1] * strides_[3] + position[2] * strides_[4]);
  }

 private:
  DType dtype_;
  const void* data_;
  Shape strides_;
};

// The coordinates of the element of `y` at a channels-first index, and the taps of its window.
struct OutputElement {
  OutputElement(const Tensor& y, const Window& window, int64_t index);

  int64_t image;
  int64_t channel;
  std::array<Taps, 3> taps{};
};

// Calls visit(position in the input, position in the window) for each tap that is not padding.
template <class Visitor>
void for_each_tap(const Window& window, const std::array<Taps, 3>& taps, Visitor visit) {
  for (int64_t plane = 0; plane < taps[0].count; ++plane) {
    for (int64_t row = 0; row < taps[1].count; ++row) {
      for (int64_t column = 0; column < taps[2].count; ++column) {
        visit(Position{taps[0].first_input + plane * window.depth().dilation,
                       taps[1].first_input + row * window.height().dilation,
                       taps[2].first_input + column * window.width().dilation},
              Position{taps[0].first_tap + plane, taps[1].first_tap + row,
                       taps[2].first_tap + column});
      }
    }
  }
}

// Returns the batch axis, the channel axis and the spatial axes of the output.
std::vector<AxisSpec> list_axes(const Window& window);

// Rounds every element of `y`, and stores it in `data` in y's layout.
void store_output(const Tensor& y, const ExactValue& exact_value, void* data);

template <class Operator>
ReferenceKernel make_reference(const Problem& problem) {
  return [op = Operator(problem)](InputPointers inputs, OutputPointers outputs) {
    store_output(op.y, op.make_exact_value(inputs[0]), outputs[0]);
  };
}

template <class Operator>
Problem resize_problem(Problem problem) {
  const Window window = Operator(problem).window;
  const bool has_fixed_output =
      problem.attributes.contains("adaptive") || problem.attributes.contains("global");
  Shape& x = problem.inputs[0].shape;
  Shape& y = problem.outputs[0].shape;
  x[0] = y[0] = 1;
  for (int index = 2; index < window.rank + 2; ++index) {
    const Axis& axis = window.axes[index + 1 - window.rank];
    if (has_fixed_output) {
      x[index] = resize_extent(axis.input / axis.output) * axis.output;
    } else {
      y[index] = resize_extent(axis.output);
      x[index] += (y[index] - axis.output) * axis.stride;
    }
  }
  return problem;
}

// Mutations apply to the typed fields, so they need not leave a valid problem: Axis::taps() clips
// every window to the input.
template <class Operator>
struct HypothesisBuilder {
  const Operator original;
  const void* x;
  std::vector<FaultHypothesis> hypotheses;

  void add(std::string name, const std::function<void(Operator&)>& mutate) {
    Operator mutated = original;
    mutate(mutated);
    hypotheses.push_back({std::move(name), mutated.make_exact_value(x)});
  }

  void add_for_all_axes(const char* name, void (*mutate)(Axis&)) {
    add(name, [&](Operator& op) { std::ranges::for_each(op.window.axes, mutate); });
  }

  void add_common() {
    add("activation missing", [](Operator& op) { op.activation = {}; });
    add("x's zero point ignored", [](Operator& op) { op.x.zero_points.clear(); });
    add("y's zero point ignored", [](Operator& op) { op.y.zero_points.clear(); });
    add("x read in the other layout", [](Operator& op) {
      op.x.layout = op.x.channels_last() ? Layout::channels_first : Layout::channels_last;
    });
    add_for_all_axes("leading and trailing padding swapped",
                     [](Axis& axis) { std::swap(axis.pad_begin, axis.pad_end); });
    add_for_all_axes("stride ignored", [](Axis& axis) { axis.stride = 1; });
    add_for_all_axes("dilation ignored", [](Axis& axis) { axis.dilation = 1; });
    add_for_all_axes("leading padding ignored", [](Axis& axis) { axis.pad_begin = 0; });
    for (const auto& [name, field] :
         {std::pair{"strides", &Axis::stride}, std::pair{"dilations", &Axis::dilation},
          std::pair{"padding", &Axis::pad_begin}}) {
      if (original.window.rank < 2) break;
      add(concat("height and width swapped in the ", name), [field = field](Operator& op) {
        std::swap(op.window.axes[1].*field, op.window.axes[2].*field);
      });
    }
    for (int axis = 3 - original.window.rank; axis < 3; ++axis) {
      for (const int shift : {1, -1}) {
        add(concat("windows shifted by ", shift, " along the ",
                   std::array{"depth", "height", "width"}[axis]),
            [&](Operator& op) {
              op.window.axes[axis].pad_begin -= shift;
              op.window.axes[axis].pad_end += shift;
            });
      }
    }
  }
};

}  // namespace kernelgold::windowed
