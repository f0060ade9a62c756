// In-memory goldens, and correct and faulty kernels for testing verification. Images are 2-D, and
// convolutions have stride 1.
#pragma once

#include <functional>

#include "verification/verify.hpp"

namespace kernelgold::simulated {

using Values = std::vector<float>;
using Rounding = float (*)(float);

Values make_uniform_values(int64_t count, float low, float high, unsigned seed);

float identity(float value);
float to_tf32(float value);
float to_f16(float value);
float to_bf16(float value);
float flush_subnormal(float value);

struct Layer {
  int64_t channels = 8;
  int64_t filters = 8;
  int64_t side = 12;
  int64_t window = 3;
  int64_t pad = 0;
  bool depthwise = false;
  DType type = DType::f32;
  Attributes attributes;
  unsigned seed = 0;

  int64_t group_channels() const { return depthwise ? 1 : channels; }
  int64_t terms() const { return group_channels() * window * window; }
  int64_t output_side() const { return side + 2 * pad - window + 1; }
};

// A convolution whose data are initially uniform in [-1, 1), and may be modified by a test.
struct Convolution : Layer {
  explicit Convolution(const Layer& layer);

  // Zero outside the image.
  float load_x(int64_t filter, int64_t channel, int64_t row, int64_t column) const;
  Verification verify_output(const Values& y, const Declaration& plan = {}) const;
  Problem make_problem() const;

  Values x;
  Values weights;
  Values bias;
  Bound bound = Bound::statistical;
};

// The ways in which a sequential sum in f32 may differ from the plain one.
struct DirectVariant {
  Rounding operands = identity;
  Rounding partial_sums = identity;
  Rounding before_bias = identity;
  Rounding output = identity;
  int64_t lost_terms = 0;
};

Values run_direct(const Convolution& conv, const DirectVariant& variant = {});
// F(tile x tile, window x window). `operands` rounds the transformed inputs and filters.
Values run_winograd(const Convolution& conv, int tile, Rounding operands = identity);
// One transform over the entire padded image, whose side must be a power of two.
Values run_fft(const Convolution& conv);

Declaration make_winograd_declaration(int tile, Arithmetic arithmetic = Arithmetic::f32);

// Stores `inputs` and `y` in their tensors' types, and calls `visit` with the golden and that
// output.
void visit_golden(Problem problem, const std::vector<Values>& inputs, Bound bound, const Values& y,
                  const std::function<void(const Golden&, const std::byte*)>& visit);
Verification verify_output(const Problem& problem, const std::vector<Values>& inputs,
                           const Values& y, const Declaration& plan = {},
                           Bound bound = Bound::statistical);

}  // namespace kernelgold::simulated
