#include "kernelgold/operators/conv.hpp"

#include "kernelgold/operators/window_norms.hpp"
#include "kernelgold/operators/windowed.hpp"

namespace kernelgold {
namespace {

// Validates the types, and returns y's: that of x for floats, or any integer type for 8-bit
// operands.
DType infer_output_dtype(const Conv& conv) {
  const DType type = conv.x.dtype;
  invalid_unless(type != DType::s32, "x cannot be s32");
  invalid_unless(is_float(type) ? conv.weights.dtype == type : is_quantized(conv.weights.dtype),
                 name(conv.weights.dtype), " weights are incompatible with ", name(type), " data");
  const DType sum_type = is_float(type) ? type : DType::s32;
  invalid_unless(!conv.bias || conv.bias->dtype == sum_type, "bias must be ", name(sum_type));
  invalid_unless(conv.y.dtype != DType::s32 || !conv.activation.present(),
                 "an s32 output takes no activation");
  return is_quantized(type) && is_quantized(conv.y.dtype) ? conv.y.dtype : sum_type;
}

// Calls visit(x, weight) for each term of `element`, with their zero points subtracted.
template <class Visitor>
void for_each_term(const Conv& conv, const windowed::ImageReader& x,
                   const windowed::ImageReader& weights, const windowed::OutputElement& element,
                   Visitor visit) {
  const int64_t filter = element.channel;
  const int64_t channel_count = conv.group_channels();
  const int64_t first_channel = filter / conv.group_filters() * channel_count;
  windowed::for_each_tap(conv.window, element.taps, [&](const auto& position, const auto& tap) {
    for (int64_t channel = 0; channel < channel_count; ++channel) {
      visit(x.read(element.image, first_channel + channel, position) - conv.x.zero_point(),
            weights.read(filter, channel, tap) - conv.weights.zero_point(filter));
    }
  });
}

ElementTerms list_conv_terms(const Conv& conv, InputPointers inputs, int64_t index) {
  const windowed::OutputElement element(conv.y, conv.window, index);
  ElementTerms terms{.output_scale = 1.0 / conv.y.scale()};
  const auto add_term = [&](double x, double weight) {
    terms.operands.emplace_back(x * conv.x.scale(), weight * conv.weights.scale(element.channel));
  };
  for_each_term(conv, {conv.x, inputs[0]}, {conv.weights, inputs[1]}, element, add_term);
  if (conv.bias) add_term(load(conv.bias->dtype, inputs[2], element.channel), 1);
  return terms;
}

// Returns a hypothesis in which element i of the weights or the bias is replace(i).
FaultHypothesis replace_constant(const char* name, Conv conv, const void* x, bool is_bias,
                                 const std::function<double(int64_t)>& replace) {
  Tensor& tensor = is_bias ? *conv.bias : conv.weights;
  if (is_float(tensor.dtype)) tensor.dtype = DType::f32;  // Lossless, and the fastest to store.
  const auto copy = std::make_shared<std::vector<std::byte>>(tensor.bytes());
  for (int64_t index = 0, count = tensor.elements(); index < count; ++index) {
    store(tensor.dtype, copy->data(), index, replace(index));
  }
  tensor.data = copy->data();
  return {name, [copy, value = conv.make_exact_value(x)](int64_t index) { return value(index); }};
}

std::vector<FaultHypothesis> list_conv_hypotheses(const Problem& problem, InputPointers inputs,
                                                  size_t /*output_index*/) {
  const Conv conv(problem);
  windowed::HypothesisBuilder<Conv> builder{conv, inputs[0]};
  if (conv.bias) {
    builder.add("bias missing", [](Conv& op) { op.bias.reset(); });
    builder.hypotheses.push_back(replace_constant(
        "bias added twice", conv, inputs[0], /*is_bias=*/true,
        [&](int64_t index) { return 2 * load(conv.bias->dtype, conv.bias->data, index); }));
  }
  builder.add_common();
  builder.add("the first filter's scale used for all",
              [](Conv& op) { op.weights.scales = {op.weights.scale()}; });

  const auto add_weights = [&](const char* name, const std::function<double(int64_t)>& replace) {
    builder.hypotheses.push_back(replace_constant(name, conv, inputs[0], false, replace));
  };
  const auto load_weight = [&](int64_t index) {
    return load(conv.weights.dtype, conv.weights.data, index);
  };
  const int64_t taps = conv.window.taps();
  add_weights("filter flipped", [&](int64_t index) {
    return load_weight(index - index % taps + taps - 1 - index % taps);
  });
  if (const int64_t side = conv.window.width().window; side == conv.window.height().window) {
    add_weights("filter transposed", [&](int64_t index) {
      return load_weight(index - index % (side * side) + index % side * side + index / side % side);
    });
  }
  if (conv.group_channels() > 1) {
    add_weights("last input channel missing", [&](int64_t index) {
      const bool is_last = index % conv.terms() >= conv.terms() - taps;
      return is_last ? conv.weights.zero_point(index / conv.terms()) : load_weight(index);
    });
  }
  return builder.hypotheses;
}

}  // namespace

const OperatorDef& Conv::get_definition() {
  static const OperatorDef definition{
      .name = name,
      .inputs = {{"x"},
                 {.name = "weights", .constant = true},
                 {.name = "bias", .optional = true, .constant = true}},
      .outputs = {{"y"}},
      .describe_problem = [](const Problem& problem) { return Conv(problem).describe(); },
      .make_reference = windowed::make_reference<Conv>,
      .resize_problem = windowed::resize_problem<Conv>,
      .list_hypotheses = list_conv_hypotheses};
  return definition;
}

Conv::Conv(const Problem& problem) {
  check_arguments(get_definition(), problem);
  x = problem.inputs[0];
  weights = problem.inputs[1];
  if (problem.inputs.size() == 3) bias = problem.inputs[2];
  y = problem.outputs[0];
  invalid_unless(weights.rank() == x.rank() && x.rank() >= 3 && weights.elements() > 0,
                 "weights of ", to_string(weights.shape), " are incompatible with x of ",
                 to_string(x.shape));

  AttributeReader attributes(problem);
  window = read_window(attributes, x, {weights.shape.begin() + 2, weights.shape.end()});
  groups = attributes.read_integer("groups").value_or(1);
  activation = read_activation(attributes);
  precision = read_precision(attributes);
  attributes.check_all_read();

  batch = x.shape[0];
  channels = x.shape[1];
  filters = weights.shape[0];
  invalid_unless(groups >= 1 && channels % groups == 0 && filters % groups == 0, groups,
                 " groups do not divide ", channels, " channels and ", filters, " filters");
  invalid_unless(weights.shape[1] == group_channels(), "weights have ", weights.shape[1],
                 " channels per group, and x has ", group_channels());
  invalid_unless(!bias || bias->shape == Shape{filters}, "bias needs one value per filter");
  check_output(y, infer_output_dtype(*this), window.output_shape(batch, filters));
}

Description Conv::describe() const {
  const auto make_norms = [conv = *this](InputPointers inputs, auto algorithm, const auto& tile) {
    WindowOperands operands{conv.x, conv.y, conv.window, conv.groups, conv.weights, conv.bias};
    operands.x.data = inputs[0];
    operands.weights->data = inputs[1];
    if (operands.bias) operands.bias->data = inputs[2];
    return make_window_norms(std::move(operands), algorithm, tile);
  };
  OutputSpec output{ValueExact{}, windowed::list_axes(window)};
  output.axes[1].group_name = "groups";
  output.axes[1].group_size = group_filters();
  if (y.dtype != DType::s32) {
    output.error_model = SumBound{.term_count = static_cast<double>(terms()),
                                  .has_weights = true,
                                  .operand_dtype = x.dtype,
                                  .activation = activation,
                                  .min_precision = precision,
                                  .make_norms = make_norms,
                                  .list_terms = std::bind_front(list_conv_terms, *this)};
  }
  return {.operations = 2.0 * static_cast<double>(y.elements()) * static_cast<double>(terms()),
          .outputs = {output}};
}

ExactValue Conv::make_exact_value(const void* x_data) const {
  using namespace windowed;
  return [*this, input = ImageReader(x, x_data),
          filter_reader = ImageReader(weights, weights.data)](int64_t index) {
    const OutputElement element(y, window, index);
    const int64_t filter = element.channel;
    double sum = bias ? load(bias->dtype, bias->data, filter) : 0;
    for_each_term(*this, input, filter_reader, element,
                  [&](double value, double weight) { sum += value * weight; });
    if (y.dtype == DType::s32) return sum;
    return activation(sum * x.scale() * weights.scale(filter)) / y.scale() + y.zero_point();
  };
}

}  // namespace kernelgold
