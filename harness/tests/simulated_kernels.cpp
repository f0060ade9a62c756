#include "simulated_kernels.hpp"

#include <cmath>
#include <complex>
#include <numbers>
#include <random>

#include "kernelgold/operators/conv.hpp"
#include "kernelgold/operators/pool.hpp"
#include "winograd/matrices.hpp"

namespace kernelgold::simulated {
namespace {

using Bytes = std::vector<std::byte>;
using Spectrum = std::vector<std::complex<float>>;

Bytes encode_values(DType type, const Values& values) {
  Bytes bytes(values.size() * size_of(type));
  for (int64_t index = 0; index < std::ssize(values); ++index) {
    store(type, bytes.data(), index, values[index]);
  }
  return bytes;
}

// matrix x square x matrix transposed, in f32.
Values transform_tile(const winograd::Matrix& matrix, int rows, int columns, const Values& square) {
  Values current = square;
  for (const int width : {columns, rows}) {
    Values transposed(width * rows);
    for (int line = 0; line < width; ++line) {
      for (int row = 0; row < rows; ++row) {
        for (int column = 0; column < columns; ++column) {
          transposed[row * width + line] +=
              float(matrix[row][column]) * current[line * columns + column];
        }
      }
    }
    current = transposed;
  }
  return current;
}

Spectrum compute_fft(const Spectrum& signal, double sign) {
  const size_t half = signal.size() / 2;
  if (half == 0) return signal;
  std::array<Spectrum, 2> parts;
  for (size_t index = 0; index < signal.size(); ++index) parts[index % 2].push_back(signal[index]);
  const Spectrum even = compute_fft(parts[0], sign);
  const Spectrum odd = compute_fft(parts[1], sign);
  Spectrum result(signal.size());
  for (size_t index = 0; index < half; ++index) {
    const std::complex<float> twiddle(
        std::polar(1.0, sign * std::numbers::pi * double(index) / double(half)));
    result[index] = even[index] + twiddle * odd[index];
    result[index + half] = even[index] - twiddle * odd[index];
  }
  return result;
}

}  // namespace

Values make_uniform_values(int64_t count, float low, float high, unsigned seed) {
  std::mt19937 rng(seed);  // Its raw bits are the same in every library.
  Values values(count);
  for (float& value : values) value = low + (high - low) * float(rng() >> 11) * 0x1p-21F;
  return values;
}

float identity(float value) { return value; }
float to_tf32(float value) {
  return std::bit_cast<float>((std::bit_cast<uint32_t>(value) + 0x1000U) & ~0x1fffU);
}
float to_f16(float value) { return float(round_to(DType::f16, value)); }
float to_bf16(float value) { return float(round_to(DType::bf16, value)); }
float flush_subnormal(float value) { return std::abs(value) < 0x1p-126F ? 0 : value; }

Convolution::Convolution(const Layer& layer)
    : Layer(layer),
      x(make_uniform_values(channels * side * side, -1, 1, 3 * seed)),
      weights(make_uniform_values(filters * terms(), -1, 1, 3 * seed + 1)),
      bias(make_uniform_values(filters, -1, 1, 3 * seed + 2)) {
  for (Values* values : {&x, &weights, &bias}) {
    for (float& value : *values) value = float(round_to(type, value));
  }
}

float Convolution::load_x(int64_t filter, int64_t channel, int64_t row, int64_t column) const {
  row -= pad;
  column -= pad;
  if (row < 0 || row >= side || column < 0 || column >= side) return 0;
  return x[((depthwise ? filter : channel) * side + row) * side + column];
}

Problem Convolution::make_problem() const {
  Problem conv{"conv",
               {{"x", type, {1, channels, side, side}},
                {.name = "weights",
                 .dtype = type,
                 .shape = {filters, group_channels(), window, window},
                 .constant = true},
                {.name = "bias", .dtype = type, .shape = {filters}, .constant = true}},
               {{"y", type, {1, filters, output_side(), output_side()}}},
               attributes};
  conv.attributes.emplace("pads_begin", Integers{pad, pad});
  conv.attributes.emplace("pads_end", Integers{pad, pad});
  conv.attributes.emplace("groups", Integers{channels / group_channels()});
  return conv;
}

Verification Convolution::verify_output(const Values& y, const Declaration& plan) const {
  return simulated::verify_output(make_problem(), {x, weights, bias}, y, plan, bound);
}

Values run_direct(const Convolution& conv, const DirectVariant& variant) {
  const int64_t side = conv.output_side();
  const int64_t taps = conv.window * conv.window;
  Values y;
  for (int64_t filter = 0; filter < conv.filters; ++filter) {
    for (int64_t position = 0; position < side * side; ++position) {
      float sum = 0;
      for (int64_t term = 0; term < conv.terms() - variant.lost_terms; ++term) {
        const float x =
            conv.load_x(filter, term / taps, position / side + term % taps / conv.window,
                        position % side + term % conv.window);
        const float weight = conv.weights[filter * conv.terms() + term];
        sum = variant.partial_sums(sum + variant.operands(x) * variant.operands(weight));
      }
      y.push_back(variant.output(variant.before_bias(sum) + conv.bias[filter]));
    }
  }
  return y;
}

Values run_winograd(const Convolution& conv, int tile, Rounding operands) {
  const int taps = static_cast<int>(conv.window);
  const winograd::Matrices matrices = winograd::derive_matrices(tile, taps);
  const int size = matrices.size();
  const int64_t side = conv.output_side();
  const int64_t tiles = ceil_div(side, tile);
  Values y(conv.filters * side * side);
  for (int64_t job = 0; job < conv.filters * tiles * tiles; ++job) {
    const int64_t filter = job / (tiles * tiles);
    const int64_t top = job / tiles % tiles * tile;
    const int64_t left = job % tiles * tile;
    Values sums(size * size);
    for (int64_t channel = 0; channel < conv.group_channels(); ++channel) {
      Values patch;
      for (int position = 0; position < size * size; ++position) {
        patch.push_back(
            conv.load_x(filter, channel, top + position / size, left + position % size));
      }
      const float* first = &conv.weights[filter * conv.terms() + channel * taps * taps];
      const Values data = transform_tile(matrices.input, size, size, patch);
      const Values kernel =
          transform_tile(matrices.filter, size, taps, {first, first + taps * taps});
      for (int position = 0; position < size * size; ++position) {
        sums[position] += operands(data[position]) * operands(kernel[position]);
      }
    }
    const Values block = transform_tile(matrices.output, tile, size, sums);
    for (int position = 0; position < tile * tile; ++position) {
      const int64_t row = top + position / tile;
      const int64_t column = left + position % tile;
      if (row >= side || column >= side) continue;
      y[(filter * side + row) * side + column] = block[position] + conv.bias[filter];
    }
  }
  return y;
}

Values run_fft(const Convolution& conv) {
  const int64_t padded = conv.side + 2 * conv.pad;
  const int64_t position_count = padded * padded;
  const int64_t taps = conv.window * conv.window;
  Values y;
  for (int64_t filter = 0; filter < conv.filters; ++filter) {
    Spectrum sums(position_count);
    for (int64_t channel = 0; channel < conv.group_channels(); ++channel) {
      // Rows end to end: the windows that wrap into the next row are dropped below.
      Spectrum image(position_count);
      Spectrum kernel(position_count);
      for (int64_t position = 0; position < position_count; ++position) {
        image[position] = conv.load_x(filter, channel, position / padded, position % padded);
      }
      for (int64_t tap = 0; tap < taps; ++tap) {
        kernel[tap / conv.window * padded + tap % conv.window] =
            conv.weights[filter * conv.terms() + channel * taps + tap];
      }
      image = compute_fft(image, -1);
      kernel = compute_fft(kernel, -1);
      for (int64_t position = 0; position < position_count; ++position)
        sums[position] += image[position] * conj(kernel[position]);
    }
    sums = compute_fft(sums, 1);
    for (int64_t position = 0; position < conv.output_side() * padded; ++position) {
      if (position % padded >= conv.output_side()) continue;
      y.push_back(sums[position].real() / float(position_count) + conv.bias[filter]);
    }
  }
  return y;
}

Declaration make_winograd_declaration(int tile, Arithmetic arithmetic) {
  return {.algorithm_class = AlgorithmClass::winograd,
          .tile = {1, tile, tile},
          .arithmetic = arithmetic};
}

void visit_golden(Problem problem, const std::vector<Values>& inputs, Bound bound, const Values& y,
                  const std::function<void(const Golden&, const std::byte*)>& visit) {
  Golden golden{.problem = problem, .description = describe(problem), .bound = bound};
  std::vector<Bytes> storage(inputs.size());
  for (size_t index = 0; index < inputs.size(); ++index) {
    storage[index] = encode_values(problem.inputs[index].dtype, inputs[index]);
    problem.inputs[index].data = golden.inputs.emplace_back(storage[index]).data();
  }
  const void* x = storage[0].data();
  const ExactValue exact = problem.op == Conv::name ? Conv(problem).make_exact_value(x)
                                                    : Pool(problem).make_exact_value(x);
  const DType type = problem.outputs[0].dtype;
  std::vector<double> expected;
  for (int64_t index = 0; index < std::ssize(y); ++index) {
    const double value = exact(index);
    expected.push_back(
        is_float(type) ? value : std::clamp(value, traits(type).lowest, traits(type).highest));
  }
  golden.expected.push_back({std::as_bytes(std::span(expected)), true});
  visit(golden, encode_values(type, y).data());
}

Verification verify_output(const Problem& problem, const std::vector<Values>& inputs,
                           const Values& y, const Declaration& plan, Bound bound) {
  Verification verification;
  visit_golden(problem, inputs, bound, y, [&](const Golden& golden, const std::byte* actual) {
    verification = verify_outputs(golden, plan, std::array{actual});
  });
  return verification;
}

}  // namespace kernelgold::simulated
