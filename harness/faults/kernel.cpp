// The correct kernel that every fault hooks into.
#include <cmath>
#include <cstring>

#include "fault.hpp"

namespace kernelgold::faults {
namespace {

Shape get_5d_strides(const Tensor& tensor) {
  Shape strides = tensor.strides();
  strides.insert(strides.begin() + 2, 5 - tensor.rank(), 0);
  return strides;
}

template <class Operator>
Layer make_layer(const Operator& source, int64_t groups) {
  return {source.x,
          source.y,
          source.window,
          source.activation,
          source.precision,
          groups,
          get_5d_strides(source.x),
          get_5d_strides(source.y)};
}

Layer read_layer(const Problem& problem) {
  if (problem.op == Pool::name) {
    const Pool pool(problem);
    Layer layer = make_layer(pool, pool.channels);
    layer.kind = pool.kind;
    layer.count_padding = pool.count_padding;
    return layer;
  }
  decline_unless(problem.op == Conv::name, "no faults for the operator '", problem.op, "'");
  const Conv conv(problem);
  Layer layer = make_layer(conv, conv.groups);
  layer.weight_tensor = conv.weights;
  for (int64_t filter = 0; filter < conv.filters; ++filter) {
    if (conv.bias) layer.bias.push_back(load(conv.bias->dtype, conv.bias->data, filter));
    for (int64_t tap = 0; tap < conv.terms(); ++tap) {
      const double stored =
          load(conv.weights.dtype, conv.weights.data, filter * conv.terms() + tap);
      layer.weights.push_back(static_cast<float>(stored - conv.weights.zero_point(filter)));
    }
  }
  return layer;
}

void gather_terms(const Layer& layer, Element& element) {
  const auto& [planes, rows, columns] = element.taps;
  const auto& [depth, height, width] = layer.window.axes;
  const Shape& strides = layer.x_strides;
  const int64_t channels = layer.group_channels();
  const int64_t corner = element.image * strides[0] +
                         element.channel / layer.group_filters() * channels * strides[1] +
                         planes.first_input * strides[2] + rows.first_input * strides[3] +
                         columns.first_input * strides[4];
  const float* filter =
      layer.kind ? nullptr : &layer.weights[element.channel * channels * layer.window.taps()];
  element.terms.resize(channels * planes.count * rows.count * columns.count);
  Term* term = element.terms.data();
  for (int64_t channel = 0; channel < channels; ++channel) {
    for (int64_t plane = 0; plane < planes.count; ++plane) {
      for (int64_t row = 0; row < rows.count; ++row) {
        int64_t offset = corner + channel * strides[1] + plane * depth.dilation * strides[2] +
                         row * height.dilation * strides[3];
        const int64_t plane_tap = channel * depth.window + planes.first_tap + plane;
        int64_t tap =
            (plane_tap * height.window + rows.first_tap + row) * width.window + columns.first_tap;
        for (int64_t column = 0; column < columns.count; ++column, ++tap) {
          *term++ = {layer.load_x(offset), filter != nullptr ? filter[tap] : 1, offset, tap};
          offset += width.dilation * strides[4];
        }
      }
    }
  }
}

void compute_element(const Fault& fault, const Layer& layer, Element& element, void* output) {
  element.written = true;
  element.bias = layer.bias.empty() ? 0 : layer.bias[element.channel];
  for (int axis = 0; axis < 3; ++axis) {
    element.taps[axis] = layer.window.axes[axis].taps(element.position[axis]);
  }
  if (fault.edit_taps != nullptr) fault.edit_taps(layer, element);
  element.divisor = 1;
  for (const Taps& taps : element.taps) {
    element.divisor *=
        double(std::max<int64_t>(layer.count_padding ? taps.padded_count : taps.count, 1));
  }
  gather_terms(layer, element);
  if (fault.edit_terms != nullptr) fault.edit_terms(layer, element);
  if (!element.written) return;

  const Tensor& y = layer.y;
  double value = (fault.reduce != nullptr ? fault.reduce : reduce_terms)(layer, element);
  if (y.dtype != DType::s32) {
    value = value * layer.x.scale() * layer.weight_tensor.scale(element.channel);
    value = layer.activation(value) / y.scale();
    if (fault.round != nullptr) value = fault.round(y.dtype, value);
    if (is_quantized(y.dtype)) value = std::nearbyint(value) + y.zero_point();
  }
  int64_t offset = element.image * layer.y_strides[0] + element.channel * layer.y_strides[1];
  for (int axis = 0; axis < 3; ++axis) offset += element.position[axis] * layer.y_strides[2 + axis];
  store(y.dtype, output, offset, value);
}

void compute_layer(const Fault& fault, Layer& layer, const Buffers& buffers) {
  layer.input = buffers.inputs[0];
  const int64_t height = layer.window.height().output;
  const int64_t width = layer.window.width().output;
  Element element{};
  for (element.image = 0; element.image < layer.y.shape[0]; ++element.image) {
    for (int64_t index = 0; index < layer.window.outputs(); ++index) {
      element.position = {index / (height * width), index / width % height, index % width};
      for (element.channel = 0; element.channel < layer.filters(); ++element.channel) {
        compute_element(fault, layer, element, buffers.outputs[0]);
      }
    }
  }
}

std::vector<PartCopy> list_part_copies(const Split& split) {
  const size_t step = split.inner() * size_of(split.x.dtype);
  std::vector<PartCopy> copies;
  size_t source = 0;
  for (const int64_t size : split.sizes) {
    copies.push_back({source, split.length() * step, split.stacked ? 0 : copies.size(),
                      split.stacked ? source * split.outer() : 0, size * step});
    source += size * step;
  }
  return copies;
}

void copy_parts(const std::vector<PartCopy>& copies, int64_t rows, const Buffers& buffers) {
  for (const PartCopy& copy : copies) {
    for (int64_t row = 0; row < rows && copy.bytes > 0; ++row) {
      std::memcpy(
          static_cast<char*>(buffers.outputs[copy.output]) + copy.target + row * copy.bytes,
          static_cast<const char*>(buffers.inputs[0]) + copy.source + row * copy.source_stride,
          copy.bytes);
    }
  }
}

class FaultyPlan final : public Plan {
 public:
  FaultyPlan(const Fault& fault, const Problem& problem, int threads)
      : fault_(fault), problem_(problem), threads_(threads) {
    declaration.algorithm = fault.info.name;
    if (fault.edit_problem != nullptr) fault.edit_problem(problem_);
    if (problem.op == Split::name) {
      const Split split(problem_);
      std::vector<PartCopy> copies = list_part_copies(split);
      if (fault.edit_copies != nullptr) fault.edit_copies(split, copies);
      compute_ = [copies, rows = split.outer()](const Buffers& bound) {
        copy_parts(copies, rows, bound);
      };
    } else {
      Layer layer = read_layer(problem_);
      if (fault.edit_layer != nullptr) fault.edit_layer(layer);
      compute_ = [this, layer](const Buffers& bound) mutable {
        compute_layer(fault_, layer, bound);
      };
    }
    if (fault.edit_declaration != nullptr) fault.edit_declaration(problem_, declaration);
  }

  ~FaultyPlan() override { call_hook(fault_.release); }

  void bind(const Buffers& bound) override {
    buffers = bound;
    call_hook(fault_.after_bind);
  }

  void run() override {
    fault_.wrap_run != nullptr ? call_hook(fault_.wrap_run) : compute_(buffers);
    ++runs_;
  }

  std::optional<double> timed_run(bool /*cold*/) override {
    if (fault_.timed_run == nullptr) return std::nullopt;
    return fault_.timed_run(make_context());
  }

  void fetch() override { call_hook(fault_.fetch); }

 private:
  RunContext make_context() {
    return {problem_, buffers, runs_, threads_, std::ref(compute_), memory_};
  }

  void call_hook(void (*hook)(const RunContext&)) {
    if (hook != nullptr) hook(make_context());
  }

  Fault fault_;
  Problem problem_;
  int threads_;
  int runs_ = 0;
  std::function<void(const Buffers&)> compute_;
  std::vector<std::byte> memory_;
};

}  // namespace

double reduce_terms(const Layer& layer, const Element& element) {
  if (layer.kind == PoolKind::max) {
    double maximum = -INFINITY;
    for (const Term& term : element.terms) {
      if (term.x > maximum || std::isnan(term.x)) maximum = term.x;
    }
    return maximum;
  }
  const bool squares = layer.kind == PoolKind::l2 || layer.kind == PoolKind::rms;
  double sum = element.bias;
  for (const Term& term : element.terms) sum += double{term.x} * (squares ? term.x : term.weight);
  if (layer.kind == PoolKind::average || layer.kind == PoolKind::rms) sum /= element.divisor;
  return squares ? std::sqrt(sum) : sum;
}

std::unique_ptr<Plan> prepare_plan(const Fault& fault, const Problem& problem, int threads) {
  decline_unless(fault.info.op.empty() || problem.op == fault.info.op, "this fault is in ",
                 fault.info.op);
  return std::make_unique<FaultyPlan>(fault, problem, threads);
}

}  // namespace kernelgold::faults
