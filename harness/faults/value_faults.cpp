// Faults that show only on special values, or only under a tight error bound.
#include <cfloat>
#include <cmath>
#include <utility>

#include "fault.hpp"
#include "winograd/matrices.hpp"

namespace kernelgold::faults {
namespace {

// The nearest number of `bits` significant bits.
float round_to_bits(float value, int bits) {
  int exponent = 0;
  const double fraction = std::frexp(value, &exponent);
  return float(std::ldexp(std::nearbyint(std::ldexp(fraction, bits)), exponent - bits));
}

// Models tensor cores, which need a multiple of eight channels.
template <int bits>
void round_operands(const Layer& layer, Element& element) {
  if (layer.x.dtype != DType::f32 || layer.group_channels() % 8 != 0) return;
  for (Term& term : element.terms) {
    term.x = round_to_bits(term.x, bits);
    term.weight = round_to_bits(term.weight, bits);
  }
}

// The sum, with `narrow` applied after every term.
template <class Narrow>
double sum_with_rounding(const Element& element, Narrow narrow) {
  double sum = 0;
  for (const Term& term : element.terms) sum = narrow(sum + double{term.x} * term.weight);
  return sum + element.bias;
}

double to_f16(double value) { return round_to(DType::f16, value); }

// The error in real units if padding is a stored 0 instead of the zero point.
double compute_padding_error(const Layer& layer, double weight_on_padding) {
  return -layer.x.zero_point() * weight_on_padding;
}

bool supports_winograd(const Layer& layer) {
  const Axis& width = layer.window.width();
  return layer.x.dtype == DType::f32 && width.window == 3 && width.span() == 3 && width.stride == 1;
}

// F(4, 3) along the width, whose filter transform is rounded to four decimals.
double reduce_with_truncated_winograd(const Layer& layer, const Element& element) {
  const Taps& columns = element.taps[2];
  if (!supports_winograd(layer) || columns.count == 0) return reduce_terms(layer, element);
  static constexpr winograd::Matrices matrices = winograd::derive_matrices(4, 3);
  const Axis& width = layer.window.width();
  const int64_t tile_index = element.position[2] % 4;
  const int64_t first_column = element.position[2] - tile_index - width.pad_begin;
  const float* filter = &layer.weights[element.channel * layer.weights.size() / layer.filters()];
  double sum = element.bias;
  for (size_t row = 0; row < element.terms.size(); row += columns.count) {
    const Term& first = element.terms[row];
    for (int point = 0; point < 6; ++point) {
      double weight = 0;
      for (int tap = 0; tap < 3; ++tap) {
        weight += std::round(matrices.filter[point][tap] * 1e4) / 1e4 *
                  filter[first.tap - columns.first_tap + tap];
      }
      for (int64_t column = std::max<int64_t>(first_column, 0);
           column < std::min(first_column + 6, width.input); ++column) {
        sum += matrices.output[tile_index][point] * weight *
               matrices.input[point][column - first_column] *
               layer.load_x(first.offset + (column - columns.first_input) * layer.x_strides[4]);
      }
    }
  }
  return sum;
}

}  // namespace

std::vector<Fault> list_value_faults() {
  // clang-format off
  return {
      {.info = {"nan-lost-in-last-lane", "NaN lost or spread", "pool", "NaN is lost"},
       .edit_terms = [](const Layer& layer, Element& element) {
         if (layer.kind != PoolKind::max || element.channel % 16 != 15) return;
         std::erase_if(element.terms, [](const Term& term) { return std::isnan(term.x); });
       }},
      {.info = {"nan-lost-when-first", "NaN lost or spread", "pool", "NaN is lost"},
       .edit_terms = [](const Layer& layer, Element& element) {
         if (layer.kind != PoolKind::max || element.terms.size() < 2) return;
         if (std::isnan(element.terms[0].x)) element.terms[0].x = element.terms[1].x;
       }},
      {.info = {"relu-drops-nan", "NaN lost or spread", "conv", "NaN is lost"},
       .reduce = [](const Layer& layer, const Element& element) {
         const double value = reduce_terms(layer, element);
         return layer.activation.low == 0 ? std::fmax(value, 0) : value;
       }},
      {.info = {"nan-leaks-between-images", "NaN lost or spread", "conv", "unexpected NaN"},
       // The previous image's element is masked by a multiplication with zero.
       .edit_terms = [](const Layer& layer, Element& element) {
         if (element.image == 0 || element.terms.empty()) return;
         element.bias += 0 * layer.load_x(element.terms[0].offset - layer.x_strides[0]);
       }},
      {.info = {"max-starts-at-lowest", "minus infinity", "pool", "infinity is lost"},
       .edit_terms = [](const Layer& layer, Element& element) {
         if (layer.kind != PoolKind::max || layer.x.dtype != DType::f32) return;
         element.terms.push_back({.x = -FLT_MAX});
       }},
      {.info = {"max-starts-at-zero", "maximum starts at zero", "pool", "negative"},
       .edit_terms = [](const Layer& layer, Element& element) {
         if (layer.kind == PoolKind::max && element.terms.size() >= 25)
           element.terms.push_back({});
       }},
      {.info = {"norm-copies-single-element", "norm without absolute value", "pool",
                "opposite sign"},
       .reduce = [](const Layer& layer, const Element& element) {
         const bool copies = layer.kind == PoolKind::l2 && element.terms.size() == 1;
         return copies ? element.terms[0].x : reduce_terms(layer, element);
       }},
      {.info = {"conv-sums-in-f16", "f16 accumulator", "conv", "bits of precision"},
       .reduce = [](const Layer& layer, const Element& element) {
         const bool narrow = layer.x.dtype == DType::f16 && element.terms.size() >= 256;
         return narrow ? sum_with_rounding(element, to_f16) : reduce_terms(layer, element);
       }},
      {.info = {"average-overflows-f16", "f16 accumulator", "pool", "unexpected infinity"},
       // The sum is correct, but is converted to f16 before the division.
       .reduce = [](const Layer& layer, const Element& element) {
         const double value = reduce_terms(layer, element);
         const double sum = to_f16(value * element.divisor);
         const bool narrow = layer.x.dtype == DType::f16 && layer.kind == PoolKind::average;
         return narrow && std::isinf(sum) ? sum : value;
       }},
      {.info = {"lost-term-among-f16-sums", "hidden by a wide bound", "conv"},
       .edit_declaration = [](const Problem& problem,
                              Declaration& plan) { plan.arithmetic = Conv(problem).precision; },
       .edit_terms = [](const Layer& layer, Element& element) {
         if (layer.precision == Arithmetic::f16 && element.terms.size() > 512)
           element.terms.pop_back();
       }},
      {.info = {"long-window-loses-its-end", "hidden by a wide bound", "pool", "too low"},
       .edit_terms = [](const Layer&, Element& element) {
         if (element.terms.size() > 65536) element.terms.pop_back();
       }},
      {.info = {"long-divisor-one-off", "hidden by a wide bound", "pool", "too low"},
       .edit_terms = [](const Layer&, Element& element) {
         if (element.terms.size() >= 10000) ++element.divisor;
       }},
      {.info = {"pairs-saturate-at-16-bits", "integer sum saturates", "conv"},
       .reduce = [](const Layer& layer, const Element& element) {
         if (layer.x.dtype != DType::u8) return reduce_terms(layer, element);
         double sum = element.bias;
         double pair = 0;
         for (size_t index = 0; index < element.terms.size(); ++index) {
           pair += element.terms[index].x * element.terms[index].weight;
           if (index % 2 == 0) continue;
           sum += std::clamp(std::exchange(pair, 0), -32768.0, 32767.0);
         }
         return sum + pair;
       }},
      {.info = {"window-sum-saturates", "integer sum saturates", "pool", "too low"},
       .reduce = [](const Layer& layer, const Element& element) {
         const double value = reduce_terms(layer, element);
         if (layer.x.dtype != DType::u8 || layer.kind != PoolKind::average) return value;
         const double offset = double(element.terms.size()) * layer.x.zero_point();
         return std::min(value, (65535 - offset) / element.divisor);
       }},
      {.info = {"conv-pads-with-zero", "padding is 0, not the zero point", "conv", "border"},
       .edit_terms = [](const Layer& layer, Element& element) {
         if (layer.x.zero_point() == 0) return;
         const size_t taps = layer.weights.size() / layer.filters();
         for (size_t tap = 0; tap < taps; ++tap) {
           element.bias +=
               compute_padding_error(layer, layer.weights[element.channel * taps + tap]);
         }
         for (const Term& term : element.terms)
           element.bias -= compute_padding_error(layer, term.weight);
       }},
      {.info = {"average-pads-with-zero", "padding is 0, not the zero point", "pool", "border"},
       .edit_terms = [](const Layer& layer, Element& element) {
         if (layer.kind != PoolKind::average || element.terms.empty()) return;
         element.bias =
             compute_padding_error(layer, element.divisor - double(element.terms.size()));
       }},
      {.info = {"flushes-subnormals", "undeclared flush to zero", "conv", "subnormal"},
       .round = [](DType, double value) { return std::abs(value) < FLT_MIN ? 0 : value; }},

      {.info = {"tf32-operands", "TF32 or bf16 used silently", "conv", "bits of precision"},
       .edit_terms = round_operands<11>},
      {.info = {"bf16-operands", "TF32 or bf16 used silently", "conv", "bits of precision"},
       .edit_terms = round_operands<8>},
      {.info = {"declares-tf32", "TF32 or bf16 used silently", "conv", "declares tf32"},
       .edit_declaration = [](const Problem&,
                              Declaration& plan) { plan.arithmetic = Arithmetic::tf32; },
       .edit_terms = round_operands<11>},
      {.info = {"winograd-short-constants", "inaccurate Winograd", "conv", "bits of precision"},
       .edit_declaration = [](const Problem&, Declaration& plan) {
         plan.algorithm_class = AlgorithmClass::winograd;
         plan.tile = {1, 1, 4};
       },
       .reduce = reduce_with_truncated_winograd},
      {.info = {"ties-round-away", "incorrect integer rounding", "conv", "ties"},
       .round = [](DType type,
                   double value) { return is_float(type) ? value : std::round(value); }},
      {.info = {"negative-ties-round-up", "incorrect integer rounding", "pool", "ties"},
       .edit_declaration = [](const Problem&, Declaration& plan) {
         plan.integer_rounding = IntegerRounding::ties_away;
       },
       .round = [](DType type,
                   double value) { return is_float(type) ? value : std::floor(value + 0.5); }},
      {.info = {"fixed-point-shift-floors", "incorrect integer rounding", "conv", "biased"},
       .edit_declaration = [](const Problem&, Declaration& plan) {
         plan.integer_rounding = IntegerRounding::fixed_point;
       },
       .round = [](DType type,
                   double value) { return is_float(type) ? value : std::floor(value); }},
      {.info = {"bf16-output-truncated", "incorrect float rounding", "conv", "towards zero"},
       .round = [](DType type, double value) -> double {
         if (type != DType::bf16) return value;
         return from_bf16(std::bit_cast<uint32_t>(static_cast<float>(value)) >> 16);
       }},
      {.info = {"split-quiets-nan", "a copy through arithmetic", "split", "NaN's bits"},
       .wrap_run = [](const RunContext& call) {
         call.compute(call.buffers);
         if (call.problem.outputs[0].dtype != DType::f16) return;
         auto* bits = static_cast<uint16_t*>(call.buffers.outputs[0]);
         for (size_t index = 0; index < call.output_bytes() / 2; ++index) {
           if (std::isnan(from_f16(bits[index]))) bits[index] |= 0x0200;
         }
       }},
  };
  // clang-format on
}

}  // namespace kernelgold::faults
