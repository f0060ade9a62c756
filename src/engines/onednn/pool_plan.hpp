// Max and average pooling.
#pragma once

#include "kernelgold/operators/pool.hpp"
#include "primitive_plan.hpp"

namespace kernelgold::onednn {

class PoolPlan final : public PrimitivePlan {
 public:
  PoolPlan(const dnnl::engine& engine, const Pool& pool) : PrimitivePlan(engine) {
    decline_unless(std::ranges::none_of(pool.window.axes, &Axis::adaptive),
                   "oneDNN has no adaptive pooling with uneven bins");
    dnnl::primitive_attr attributes = make_user_scratchpad_attributes();
    attributes.set_post_ops(make_post_ops(pool));
    const WindowParams window_params(pool.window);
    const dnnl::pooling_forward::primitive_desc primitive_desc(
        engine, dnnl::prop_kind::forward_inference, choose_algorithm(pool), describe_image(pool.x),
        describe_image(pool.y), window_params.strides, pool.window.list(&Axis::window),
        window_params.dilations, window_params.pads_begin, window_params.pads_end, attributes,
        /*allow_empty=*/true);

    add_primitive(primitive_desc);
    add_buffer_argument(DNNL_ARG_SRC, primitive_desc.src_desc(), BufferKind::input);
    add_buffer_argument(DNNL_ARG_DST, primitive_desc.dst_desc(), BufferKind::output);

    declaration.integer_rounding = IntegerRounding::ties_to_even_with_offset;
    declaration.drops_nan =
        is_float(pool.x.dtype) && (pool.kind == PoolKind::max || pool.activation.present());
    // AVX-512's conversion to bf16 ignores the floating-point mode.
    declaration.flushes_subnormals = pool.x.dtype == DType::bf16;
  }

 private:
  static dnnl::algorithm choose_algorithm(const Pool& pool) {
    if (pool.kind == PoolKind::max) return dnnl::algorithm::pooling_max;
    decline_unless(pool.kind == PoolKind::average, "oneDNN has no l2 or rms pooling");
    const auto& axes = pool.window.axes;
    const auto is_padded = [](const Axis& axis) { return axis.pad_begin + axis.pad_end > 0; };
    if (!pool.count_padding || std::ranges::none_of(axes, is_padded)) {
      return dnnl::algorithm::pooling_avg_exclude_padding;
    }
    decline_unless(std::ranges::none_of(axes, [](const Axis& axis) { return axis.overhang() > 0; }),
                   "oneDNN's divisor would count the overhang of the ceil mode");
    decline_unless(pool.x.zero_point() == 0, "oneDNN pads with 0, not with the zero point");
    return dnnl::algorithm::pooling_avg_include_padding;
  }

  // oneDNN's pooling has no scales or zero points, so linear post-ops requantize from x to y.
  static dnnl::post_ops make_post_ops(const Pool& pool) {
    dnnl::post_ops post_ops;
    const auto append_linear = [&](float factor, int32_t offset) {
      if (factor == 1 && offset == 0) return;
      post_ops.append_eltwise(dnnl::algorithm::eltwise_linear, factor, static_cast<float>(offset));
    };
    const Tensor& y = pool.y;
    if (pool.x.scale() != y.scale() || pool.x.zero_point() != y.zero_point()) {
      append_linear(1, -pool.x.zero_point());
      append_linear(pool.x.scale() / y.scale(), y.zero_point());
    }
    const auto quantize_bound = [&](double real_value) {
      return static_cast<float>(real_value / y.scale() + y.zero_point());
    };
    append_activation(post_ops,
                      {quantize_bound(pool.activation.low), quantize_bound(pool.activation.high)});
    return post_ops;
  }
};

}  // namespace kernelgold::onednn
