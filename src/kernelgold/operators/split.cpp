#include "kernelgold/operators/split.hpp"

#include <cstring>

#include "kernelgold/errors.hpp"

namespace kernelgold {
namespace {

// Bounds the allocation for a malformed problem. It is far above any model's count of heads or time
// steps.
constexpr int64_t max_parts = 1 << 20;

Shape read_sizes(AttributeReader& attributes, int64_t length) {
  const auto parts = attributes.read_integer("parts");
  const bool uneven = attributes.read_flag("uneven");
  const auto explicit_sizes = attributes.read_integers("sizes");
  invalid_unless(parts.has_value() != explicit_sizes.has_value(),
                 "split needs either parts or sizes");
  if (explicit_sizes) {
    invalid_unless(!uneven, "uneven requires parts");
    int64_t remaining = length;
    for (const int64_t size : *explicit_sizes) {
      invalid_unless(size >= 0 && size <= remaining, "sizes do not fit a length of ", length);
      remaining -= size;
    }
    invalid_unless(remaining == 0 && !explicit_sizes->empty(), "sizes do not sum to ", length);
    return *explicit_sizes;
  }
  invalid_unless(*parts >= 1 && *parts <= max_parts, "parts cannot be ", *parts);
  Shape sizes(*parts, ceil_div(length, *parts));
  sizes.back() = length - sizes.front() * (*parts - 1);
  invalid_unless(uneven ? sizes.back() >= 0 : length % *parts == 0, "a length of ", length,
                 " does not split into ", *parts, " parts");
  return sizes;
}

Description describe_split(const Problem& problem) {
  return {.outputs = std::vector(Split(problem).outputs.size(), OutputSpec{BitExact{}})};
}

ReferenceKernel make_split_reference(const Problem& problem) {
  return [split = Split(problem)](InputPointers inputs, OutputPointers outputs) {
    const size_t slice_bytes = split.inner() * size_of(split.x.dtype);
    const int64_t row_count = split.outer();
    const auto* source = static_cast<const char*>(inputs[0]);
    for (int64_t row = 0; row < row_count; ++row) {
      for (size_t part = 0; part < split.sizes.size(); ++part) {
        const size_t bytes = split.sizes[part] * slice_bytes;
        if (bytes == 0) continue;
        auto* output = static_cast<char*>(outputs[split.stacked ? 0 : part]);
        std::memcpy(output + ((split.stacked ? part * row_count : 0) + row) * bytes, source, bytes);
        source += bytes;
      }
    }
  };
}

Problem resize_split(Problem problem) {
  const Split split(problem);
  for (int axis = 0; axis < split.x.rank(); ++axis) {
    if (axis == split.axis) continue;
    const int64_t extent = resize_extent(split.x.shape[axis]);
    problem.inputs[0].shape[axis] = extent;
    for (Tensor& output : problem.outputs) output.shape[axis + int{split.stacked}] = extent;
  }
  return problem;
}

}  // namespace

const OperatorDef& Split::get_definition() {
  static const OperatorDef definition{.name = name,
                                      .inputs = {{"x"}},
                                      .outputs = {{.name = "y", .variadic = true}},
                                      .describe_problem = describe_split,
                                      .make_reference = make_split_reference,
                                      .resize_problem = resize_split};
  return definition;
}

Split::Split(const Problem& problem) : outputs(problem.outputs) {
  check_arguments(get_definition(), problem);
  x = problem.inputs[0];

  AttributeReader attributes(problem);
  const int64_t signed_axis = attributes.read_integer("axis").value_or(0);
  invalid_unless(signed_axis >= -x.rank() && signed_axis < x.rank(), "x has no axis ", signed_axis);
  axis = static_cast<int>(signed_axis < 0 ? signed_axis + x.rank() : signed_axis);
  sizes = read_sizes(attributes, length());
  stacked = attributes.read_flag("stacked");
  attributes.check_all_read();

  const size_t output_count = stacked ? 1 : sizes.size();
  invalid_unless(outputs.size() == output_count, "this split has ", output_count, " outputs");
  invalid_unless(!stacked || std::ranges::min(sizes) == std::ranges::max(sizes),
                 "stacked parts must be equal");
  for (size_t part = 0; part < output_count; ++part) {
    Shape shape = x.shape;
    shape[axis] = sizes[part];
    if (stacked) shape.insert(shape.begin(), std::ssize(sizes));
    check_output(outputs[part], x.dtype, shape);
  }
}

}  // namespace kernelgold
