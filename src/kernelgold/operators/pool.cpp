#include "kernelgold/operators/pool.hpp"

#include <cmath>

#include "kernelgold/operators/window_norms.hpp"
#include "kernelgold/operators/windowed.hpp"

namespace kernelgold {
namespace {

const std::initializer_list<std::string_view> pool_kind_names{"max", "average", "l2", "rms"};

Window make_adaptive_window(const Tensor& x, const Shape& outputs) {
  Window window = make_unit_window(x);
  invalid_unless(std::ssize(outputs) == window.rank, "adaptive needs ", window.rank, " entries");
  for (int index = 0; index < window.rank; ++index) {
    Axis& axis = window.axes[3 - window.rank + index];
    axis.output = outputs[index];
    invalid_unless(axis.output >= 1 && double(axis.output) * double(axis.input) < 0x1p62,
                   "adaptive cannot be ", axis.output);
    axis.adaptive = axis.input % axis.output != 0;
    if (axis.adaptive) {
      axis.window = std::min(ceil_div(axis.input, axis.output) + 1, axis.input);
    } else {
      axis.window = axis.input / axis.output;
      axis.stride = axis.output > 1 ? axis.window : 1;
    }
  }
  return window;
}

Window read_pooling_window(AttributeReader& attributes, const Tensor& x) {
  const auto extents = attributes.read_integers("window");
  const auto outputs = attributes.read_integers("adaptive");
  const bool global = attributes.read_flag("global");
  invalid_unless(int(extents.has_value()) + int(outputs.has_value()) + int(global) == 1,
                 "pool needs exactly one of window, global and adaptive");
  if (extents) {
    const auto rounding = attributes.read_enum<OutputRounding>(
        "rounding", {"floor", "ceil", "ceil_caffe", "ceil_keep"});
    return read_window(attributes, x, *extents, rounding.value_or(OutputRounding::floor));
  }
  for (const char* name :
       {"strides", "dilations", "pads_begin", "pads_end", "auto_pad", "rounding"}) {
    invalid_unless(!attributes.has(name), "global and adaptive pooling take no ", name);
  }
  return make_adaptive_window(x, outputs.value_or(Shape(std::max(x.rank() - 2, 0), 1)));
}

bool has_window_without_input(const Axis& axis) {
  if (axis.taps(0).count == 0 || axis.taps(axis.output - 1).count == 0) return true;
  // An interior window can skip the input only if the dilation exceeds the input's extent. Window
  // starts repeat modulo the dilation.
  if (axis.dilation <= axis.input) return false;
  for (int64_t position = 1; position < std::min(axis.output, axis.dilation); ++position) {
    if (axis.taps(position).count == 0) return true;
  }
  return false;
}

double compute_divisor(const Pool& pool, const windowed::OutputElement& element) {
  double count = 1;
  for (const Taps& taps : element.taps) count *= static_cast<double>(pool.divisor(taps));
  return count;
}

ElementTerms list_pool_terms(const Pool& pool, InputPointers inputs, int64_t index) {
  ElementTerms terms{.output_scale = 0};
  if (pool.kind == PoolKind::max) return terms;
  const windowed::OutputElement element(pool.y, pool.window, index);
  const windowed::ImageReader input(pool.x, inputs[0]);
  const bool squares = pool.kind != PoolKind::average;
  double square_sum = 0;
  windowed::for_each_tap(pool.window, element.taps, [&](const auto& position, const auto&) {
    const double value = input.read(element.image, element.channel, position) - pool.x.zero_point();
    const double real = value * pool.x.scale();
    terms.operands.emplace_back(real, squares ? real : 1);
    square_sum += real * real;
  });
  const double count = pool.kind == PoolKind::l2 ? 1 : compute_divisor(pool, element);
  terms.output_scale = (squares ? 0.5 / std::sqrt(square_sum * count) : 1 / count) / pool.y.scale();
  return terms;
}

std::vector<FaultHypothesis> list_pool_hypotheses(const Problem& problem, InputPointers inputs,
                                                  size_t /*output_index*/) {
  windowed::HypothesisBuilder<Pool> builder{Pool(problem), inputs[0]};
  builder.add(builder.original.count_padding ? "padding not counted" : "padding counted",
              [](Pool& op) { op.count_padding = !op.count_padding; });
  builder.add("the ceil mode's overhang counted", [](Pool& op) {
    op.count_padding = true;
    for (Axis& axis : op.window.axes) axis.pad_end += std::max<int64_t>(axis.overhang(), 0);
  });
  for (int kind = 0; const std::string_view kind_name : pool_kind_names) {
    builder.add(concat(kind_name, " pooling"), [&](Pool& op) { op.kind = PoolKind(kind++); });
  }
  builder.add_common();
  builder.add("height and width swapped in the window",
              [](Pool& op) { std::swap(op.window.axes[1].window, op.window.axes[2].window); });
  builder.add_for_all_axes("adaptive bins of one size", [](Axis& axis) {
    if (!std::exchange(axis.adaptive, false)) return;
    axis.stride = axis.input / axis.output;
    axis.window = axis.input - (axis.output - 1) * axis.stride;
  });
  return builder.hypotheses;
}

}  // namespace

const OperatorDef& Pool::get_definition() {
  static const OperatorDef definition{
      .name = name,
      .inputs = {{"x"}},
      .outputs = {{"y"}},
      .describe_problem = [](const Problem& problem) { return Pool(problem).describe(); },
      .make_reference = windowed::make_reference<Pool>,
      .resize_problem = windowed::resize_problem<Pool>,
      .list_hypotheses = list_pool_hypotheses};
  return definition;
}

Pool::Pool(const Problem& problem) {
  check_arguments(get_definition(), problem);
  x = problem.inputs[0];
  y = problem.outputs[0];
  invalid_unless(x.dtype != DType::s32, "x cannot be s32");

  AttributeReader attributes(problem);
  const auto parsed_kind = attributes.read_enum<PoolKind>("kind", pool_kind_names);
  invalid_unless(parsed_kind.has_value(), "pool needs a kind");
  kind = *parsed_kind;
  window = read_pooling_window(attributes, x);
  count_padding = attributes.read_flag("count_padding");
  activation = read_activation(attributes);
  precision = read_precision(attributes);
  attributes.check_all_read();

  batch = x.shape[0];
  channels = x.shape[1];
  check_output(y, x.dtype, window.output_shape(batch, channels));
  invalid_unless((count_padding && kind != PoolKind::max) || !has_empty_window(),
                 "a window holds no input, so it has no value");
}

bool Pool::has_empty_window() const {
  return std::ranges::any_of(window.axes, has_window_without_input);
}

Description Pool::describe() const {
  const auto make_norms = [pool = *this](InputPointers inputs, auto algorithm, const auto& tile) {
    WindowOperands operands{pool.x, pool.y, pool.window, pool.channels};
    operands.x.data = inputs[0];
    return make_window_norms(std::move(operands), algorithm, tile);
  };
  SumBound bound{.term_count = 1,
                 .squares_inputs = kind == PoolKind::l2 || kind == PoolKind::rms,
                 .operand_dtype = x.dtype,
                 .activation = activation,
                 .min_precision = precision,
                 .make_norms = make_norms,
                 .list_terms = std::bind_front(list_pool_terms, *this)};
  for (const Axis& axis : window.axes) {
    bound.term_count *= static_cast<double>(std::min(axis.window, axis.input));
  }
  const bool is_exact = kind == PoolKind::max && is_float(y.dtype);
  return {.operations = double(y.elements()) * (bound.squares_inputs ? 2 : 1) * bound.term_count,
          .outputs = {{is_exact ? ErrorModel(ValueExact{}) : bound, windowed::list_axes(window)}}};
}

ExactValue Pool::make_exact_value(const void* x_data) const {
  return [*this, input = windowed::ImageReader(x, x_data)](int64_t index) {
    const windowed::OutputElement element(y, window, index);
    double maximum = -INFINITY;
    double sum = 0;
    double square_sum = 0;
    windowed::for_each_tap(window, element.taps, [&](const auto& position, const auto&) {
      const double value = input.read(element.image, element.channel, position) - x.zero_point();
      if (value > maximum || std::isnan(value)) maximum = value;
      sum += value;
      square_sum += value * value;
    });
    const double count = compute_divisor(*this, element);
    const double result = kind == PoolKind::max       ? maximum
                          : kind == PoolKind::average ? sum / count
                          : kind == PoolKind::l2      ? std::sqrt(square_sum)
                                                      : std::sqrt(square_sum / count);
    return activation(result * x.scale()) / y.scale() + y.zero_point();
  };
}

}  // namespace kernelgold
