#include "kernelgold/operators/window.hpp"

#include <span>

#include "kernelgold/errors.hpp"

namespace kernelgold {
namespace {

enum class AutoPad { same_upper, same_lower };

// Keeps every product of two window parameters within 64 bits.
constexpr int64_t max_parameter = (int64_t{1} << 31) - 1;

void set_field(std::span<Axis> axes, int64_t Axis::* field, std::string_view name,
               const std::optional<Shape>& values, int64_t min_value) {
  if (!values) return;
  invalid_unless(values->size() == axes.size(), name, " needs ", axes.size(), " entries");
  for (size_t index = 0; index < axes.size(); ++index) {
    const int64_t value = (*values)[index];
    invalid_unless(value >= min_value && value <= max_parameter, name, " cannot be ", value);
    axes[index].*field = value;
  }
}

void pad_to_same(Axis& axis, AutoPad mode) {
  axis.output = ceil_div(axis.input, axis.stride);
  const int64_t total = std::max<int64_t>(axis.overhang(), 0);
  axis.pad_begin = mode == AutoPad::same_upper ? total / 2 : total - total / 2;
  axis.pad_end = total - axis.pad_begin;
}

void set_output_extent(Axis& axis, bool round_up, bool drop_beyond_input) {
  const int64_t last_start = axis.pad_begin + axis.input + axis.pad_end - axis.span();
  invalid_unless(last_start >= 0, "a window of ", axis.span(), " does not fit a padded input of ",
                 last_start + axis.span());
  axis.output = (round_up ? ceil_div(last_start, axis.stride) : last_start / axis.stride) + 1;
  if (drop_beyond_input && (axis.output - 1) * axis.stride >= axis.pad_begin + axis.input) {
    --axis.output;
  }
}

}  // namespace

Shape Window::list(int64_t Axis::* field) const {
  Shape values;
  for (const Axis& axis : std::span(axes).last(rank)) values.push_back(axis.*field);
  return values;
}

Shape Window::output_shape(int64_t batch, int64_t channels) const {
  Shape shape = list(&Axis::output);
  shape.insert(shape.begin(), {batch, channels});
  return shape;
}

Window make_unit_window(const Tensor& x) {
  x.validate();
  invalid_unless(x.rank() >= 3 && x.rank() <= 5, x.name, " needs one to three spatial axes");
  invalid_unless(x.elements() > 0, x.name, " is empty");
  Window window{.rank = x.rank() - 2};
  for (int back = 1; back <= window.rank; ++back) {
    window.axes[3 - back].input = x.shape[x.rank() - back];
  }
  return window;
}

Window read_window(AttributeReader& attributes, const Tensor& x, const Shape& extents,
                   OutputRounding rounding) {
  Window window = make_unit_window(x);
  const std::span<Axis> axes = std::span(window.axes).last(window.rank);
  const auto same = attributes.read_enum<AutoPad>("auto_pad", {"same_upper", "same_lower"});
  invalid_unless(!same || !(attributes.has("pads_begin") || attributes.has("pads_end")),
                 "auto_pad excludes pads_begin and pads_end");
  set_field(axes, &Axis::window, "window", extents, 1);
  set_field(axes, &Axis::stride, "strides", attributes.read_integers("strides"), 1);
  set_field(axes, &Axis::dilation, "dilations", attributes.read_integers("dilations"), 1);
  set_field(axes, &Axis::pad_begin, "pads_begin", attributes.read_integers("pads_begin"), 0);
  set_field(axes, &Axis::pad_end, "pads_end", attributes.read_integers("pads_end"), 0);

  const bool padded =
      std::ranges::any_of(axes, [](const Axis& axis) { return axis.pad_begin + axis.pad_end > 0; });
  const bool drop_beyond_input =
      rounding == OutputRounding::ceil || (rounding == OutputRounding::ceil_caffe && padded);
  for (Axis& axis : axes) {
    if (same) {
      pad_to_same(axis, *same);
    } else {
      set_output_extent(axis, rounding != OutputRounding::floor, drop_beyond_input);
    }
  }
  return window;
}

Activation read_activation(AttributeReader& attributes) {
  enum class Kind { relu, clamp };
  const auto kind = attributes.read_enum<Kind>("activation", {"relu", "clamp"});
  const auto bounds = attributes.read_reals("clamp");
  invalid_unless(bounds.has_value() == (kind == Kind::clamp),
                 "the activation clamp and its bounds go together");
  if (!bounds) return kind ? Activation{.low = 0} : Activation{};
  invalid_unless(bounds->size() == 2 && bounds->front() <= bounds->back(),
                 "clamp must be a low and a high bound");
  return {static_cast<float>(bounds->front()), static_cast<float>(bounds->back())};
}

Arithmetic read_precision(AttributeReader& attributes) {
  return attributes.read_enum<Arithmetic>("precision", {"f32", "tf32", "f16"})
      .value_or(Arithmetic::f32);
}

}  // namespace kernelgold
