// Convolution, with the weights reordered beforehand into the format that oneDNN chooses.
#pragma once

#include <cmath>

#include "kernelgold/operators/conv.hpp"
#include "primitive_plan.hpp"

namespace kernelgold::onednn {

class ConvPlan final : public PrimitivePlan {
 public:
  ConvPlan(const dnnl::engine& engine, const Conv& conv) : PrimitivePlan(engine) {
    const bool quantized = is_quantized(conv.x.dtype);
    if (quantized) require_exact_integer_sums(conv);

    dnnl::primitive_attr attributes = make_user_scratchpad_attributes();
    dnnl::post_ops post_ops;
    append_activation(post_ops, conv.activation);
    attributes.set_post_ops(post_ops);
    const std::vector<Scales> scales = get_scales(conv);
    for (const Scales& entry : scales) attributes.set_scales_mask(entry.argument, entry.mask);
    const std::vector<ZeroPoint> zero_points = get_zero_points(conv);
    for (const ZeroPoint& entry : zero_points) attributes.set_zero_points_mask(entry.argument, 0);

    Tensor weights = conv.weights;
    if (conv.groups > 1) {
      weights.shape[0] = conv.group_filters();
      weights.shape.insert(weights.shape.begin(), conv.groups);
    }
    const auto weight_type = to_dnnl_type(weights.dtype);
    const MemoryDesc bias = conv.bias ? describe_vector(conv.filters, DType::f32) : MemoryDesc();
    const WindowParams window_params(conv.window);
    const dnnl::convolution_forward::primitive_desc primitive_desc(
        engine, dnnl::prop_kind::forward_inference, dnnl::algorithm::convolution_direct,
        describe_image(conv.x), {weights.shape, weight_type, dnnl::memory::format_tag::any}, bias,
        describe_image(conv.y), window_params.strides, window_params.dilations,
        window_params.pads_begin, window_params.pads_end, attributes, /*allow_empty=*/true);

    add_primitive(primitive_desc);
    add_buffer_argument(DNNL_ARG_SRC, primitive_desc.src_desc(), BufferKind::input);
    add_buffer_argument(DNNL_ARG_DST, primitive_desc.dst_desc(), BufferKind::output);
    add_reordered_argument(DNNL_ARG_WEIGHTS, primitive_desc.weights_desc(),
                           {weights.shape, weight_type, weights.strides()}, weights.data);
    if (conv.bias) add_constant_argument(DNNL_ARG_BIAS, bias, dequantize_bias(conv, *conv.bias));
    for (const Scales& entry : scales) {
      add_constant_argument(DNNL_ARG_ATTR_SCALES | entry.argument,
                            describe_vector(std::ssize(entry.values), DType::f32), entry.values);
    }
    for (const ZeroPoint& entry : zero_points) {
      add_constant_argument(DNNL_ARG_ATTR_ZERO_POINTS | entry.argument,
                            describe_vector(1, DType::s32), std::vector{entry.value});
    }

    declaration.integer_rounding = IntegerRounding::ties_to_even_with_offset;
    declaration.drops_nan = !quantized && conv.activation.present();
    // The bf16 instructions of AVX-512 and AMX ignore the floating-point mode.
    declaration.flushes_subnormals = conv.x.dtype == DType::bf16;
  }

 private:
  struct Scales {
    int argument;
    int mask;  // A bit for each axis along which the scales vary.
    std::vector<float> values;
  };
  struct ZeroPoint {
    int argument;
    int32_t value;
  };

  static MemoryDesc describe_vector(int64_t length, DType type) {
    return {{length}, to_dnnl_type(type), dnnl::memory::format_tag::a};
  }

  static std::vector<Scales> get_scales(const Conv& conv) {
    if (!is_quantized(conv.y.dtype)) return {};
    const int filter_axes = conv.groups > 1 ? 0b11 : 0b1;
    std::vector<Scales> scales{
        {DNNL_ARG_SRC, 0, conv.x.scales},
        {DNNL_ARG_WEIGHTS, conv.weights.scales.size() > 1 ? filter_axes : 0, conv.weights.scales},
        {DNNL_ARG_DST, 0, conv.y.scales}};
    std::erase_if(scales, [](const Scales& entry) { return entry.values.empty(); });
    return scales;
  }

  static std::vector<ZeroPoint> get_zero_points(const Conv& conv) {
    std::vector<ZeroPoint> zero_points{{DNNL_ARG_SRC, conv.x.zero_point()}};
    if (is_quantized(conv.y.dtype)) zero_points.push_back({DNNL_ARG_DST, conv.y.zero_point()});
    std::erase_if(zero_points, [](const ZeroPoint& entry) { return entry.value == 0; });
    return zero_points;
  }

  // oneDNN adds the bias after scaling the sum, so the bias must be in real units.
  static std::vector<float> dequantize_bias(const Conv& conv, const Tensor& bias) {
    std::vector<float> values(conv.filters);
    for (int64_t filter = 0; filter < conv.filters; ++filter) {
      double value = load(bias.dtype, bias.data, filter);
      if (is_quantized(conv.y.dtype)) value = value * conv.x.scale() * conv.weights.scale(filter);
      values[filter] = static_cast<float>(value);
    }
    return values;
  }

  static bool has_vnni() {
    const auto has_isa = [](dnnl::cpu_isa required_isa) {
      const auto bits = static_cast<unsigned>(required_isa);
      return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & bits) == bits;
    };
    return has_isa(dnnl::cpu_isa::avx512_core_vnni) || has_isa(dnnl::cpu_isa::avx2_vnni);
  }

  static void require_exact_integer_sums(const Conv& conv) {
    const Tensor& weights = conv.weights;
    decline_unless(
        weights.dtype == DType::s8 && std::ranges::all_of(weights.zero_points, std::logical_not()),
        "oneDNN supports only s8 weights without a zero point");
    decline_unless(has_vnni(), "without VNNI, oneDNN saturates pairs of products at 16 bits");
    if (conv.y.dtype != DType::s32) return;
    for (int64_t filter = 0; filter < conv.filters; ++filter) {
      double max_sum = conv.bias ? std::abs(load(DType::s32, conv.bias->data, filter)) : 0;
      for (int64_t term = 0; term < conv.terms(); ++term) {
        max_sum += 255 * std::abs(load(DType::s8, weights.data, filter * conv.terms() + term));
      }
      decline_unless(max_sum <= 0x1p24,
                     "oneDNN converts s32 sums to f32, and these sums may exceed 2^24");
    }
  }
};

}  // namespace kernelgold::onednn
