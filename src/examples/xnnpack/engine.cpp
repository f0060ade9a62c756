// XNNPACK's convolution (f32, s8, u8) and its max and average pooling (f32).
#include <xnnpack.h>

#include <functional>
#include <kernelgold/conversions.hpp>
#include <kernelgold/engine.hpp>
#include <kernelgold/operators/conv.hpp>
#include <kernelgold/operators/pool.hpp>

using namespace kernelgold;

namespace {

void check_status(xnn_status status) {
  if (status != xnn_status_success) {
    throw std::runtime_error(concat("XNNPACK returned status ", status));
  }
}

// Conv and Pool have validated the problem, so a rejection by XNNPACK means unsupported.
void check_create_status(xnn_status status) {
  decline_unless(
      status != xnn_status_invalid_parameter && status != xnn_status_unsupported_parameter,
      "XNNPACK rejects these parameters");
  check_status(status);
}

// XNNPACK's create, setup and run correspond to prepare, bind and run.
class OperatorPlan : public Plan {
 public:
  ~OperatorPlan() override { xnn_delete_operator(handle); }
  void bind(const Buffers& bound) override {
    check_status(setup_(bound.inputs[0], bound.outputs[0]));
  }
  void run() override { check_status(xnn_run_operator(handle, threads_)); }

 protected:
  OperatorPlan(const Tensor& x, const Window& window, pthreadpool_t threads)
      : height(window.height()), width(window.width()), batch_(x.shape[0]), threads_(threads) {
    decline_unless(x.channels_last() && window.rank <= 2, "only NWC and NHWC");
    declaration.overread_bytes = XNN_EXTRA_BYTES;
    declaration.drops_nan = true;  // Every kernel ends in a clamp.
    declaration.flushes_subnormals = true;
  }

  template <class Value>
  void set_setup_function(xnn_status (*setup)(xnn_operator_t, size_t, size_t, size_t, const Value*,
                                              Value*, pthreadpool_t)) {
    setup_ = [this, setup](const void* x, void* y) {
      return setup(handle, batch_, height.input, width.input, static_cast<const Value*>(x),
                   static_cast<Value*>(y), threads_);
    };
  }

  // Every xnn_create_* function starts with these arguments. Extra end padding emulates ceil mode.
  void create_operator(auto function, auto... arguments) {
    const auto get_pad_end = [](const Axis& axis) {
      return axis.pad_end + std::max(axis.overhang(), 0L);
    };
    check_create_status(function(height.pad_begin, get_pad_end(width), get_pad_end(height),
                                 width.pad_begin, height.window, width.window, height.stride,
                                 width.stride, arguments..., /*flags=*/0, &handle));
  }

  const Axis height;
  const Axis width;
  xnn_operator_t handle = nullptr;

 private:
  int64_t batch_;
  pthreadpool_t threads_;
  std::function<xnn_status(const void*, void*)> setup_;
};

class ConvPlan final : public OperatorPlan {
 public:
  ConvPlan(const Conv& conv, pthreadpool_t threads) : OperatorPlan(conv.x, conv.window, threads) {
    const Tensor& x = conv.x;
    const Tensor& w = conv.weights;
    const Tensor& y = conv.y;
    decline_unless(w.dtype == x.dtype && y.dtype == x.dtype, "no mixed types");
    const void* bias = conv.bias ? conv.bias->data : nullptr;
    const auto [low, high] = stored_bounds(conv.activation, y);
    const auto create_conv = [&](auto function, auto... arguments) {
      create_operator(function, height.dilation, width.dilation, conv.groups, conv.group_channels(),
                      conv.group_filters(), conv.channels, conv.filters, arguments..., low, high);
    };

    if (x.dtype == DType::f32) {
      create_conv(xnn_create_convolution2d_nhwc_f32, channels_last_copy<float>(w).data(),
                  static_cast<const float*>(bias));
      set_setup_function(xnn_setup_convolution2d_nhwc_f32);
    } else if (x.dtype == DType::s8) {
      std::vector<float> scales;
      for (int64_t filter = 0; filter < conv.filters; ++filter) {
        decline_unless(w.zero_point(filter) == 0, "no zero point in s8 weights");
        scales.push_back(w.scale(filter));
      }
      create_conv(xnn_create_convolution2d_nhwc_qc8, x.zero_point(), x.scale(), scales.data(),
                  channels_last_copy<int8_t>(w).data(), static_cast<const int32_t*>(bias),
                  y.zero_point(), y.scale());
      set_setup_function(xnn_setup_convolution2d_nhwc_qc8);
    } else {
      decline_unless(x.dtype == DType::u8, "only f32, s8 and u8");
      decline_unless(w.scales.size() <= 1 && w.zero_points.size() <= 1,
                     "no per-channel quantization of u8 weights");
      create_conv(xnn_create_convolution2d_nhwc_qu8, x.zero_point(), x.scale(), w.zero_point(),
                  w.scale(), channels_last_copy<uint8_t>(w).data(),
                  static_cast<const int32_t*>(bias), y.zero_point(), y.scale());
      set_setup_function(xnn_setup_convolution2d_nhwc_qu8);
    }
  }
};

class PoolPlan final : public OperatorPlan {
 public:
  PoolPlan(const Pool& pool, pthreadpool_t threads) : OperatorPlan(pool.x, pool.window, threads) {
    decline_unless(pool.x.dtype == DType::f32, "only f32 pooling");
    decline_unless(!height.adaptive && !width.adaptive, "no uneven bins");
    const int64_t channels = pool.channels;
    const auto [low, high] = pool.activation;
    if (pool.kind == PoolKind::max) {
      create_operator(xnn_create_max_pooling2d_nhwc_f32, height.dilation, width.dilation, channels,
                      channels, channels, low, high);
      set_setup_function(xnn_setup_max_pooling2d_nhwc_f32);
    } else {
      decline_unless(pool.kind == PoolKind::average, "no l2 or rms pooling");
      decline_unless(!pool.count_padding && pool.window.product(&Axis::dilation) == 1,
                     "no dilation or count_padding in average pooling");
      create_operator(xnn_create_average_pooling2d_nhwc_f32, channels, channels, channels, low,
                      high);
      set_setup_function(xnn_setup_average_pooling2d_nhwc_f32);
    }
  }
};

class Xnnpack final : public Engine {
 public:
  explicit Xnnpack(const Options& options) : threads_(pthreadpool_create(options.threads)) {
    decline_unless(xnn_initialize(nullptr) == xnn_status_success,
                   "XNNPACK does not support this processor");
  }
  ~Xnnpack() override { pthreadpool_destroy(threads_); }

  EngineInfo info() const override { return {.library = "XNNPACK"}; }

  std::unique_ptr<Plan> prepare(const Problem& problem) override {
    if (problem.op == Pool::name) return std::make_unique<PoolPlan>(Pool(problem), threads_);
    if (problem.op == Conv::name) return std::make_unique<ConvPlan>(Conv(problem), threads_);
    throw Unsupported(concat("no operator '", problem.op, "'"));
  }

 private:
  pthreadpool_t threads_;
};

}  // namespace

KERNELGOLD_ENGINE("xnnpack", Xnnpack)
