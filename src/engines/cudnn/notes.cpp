#include "engines/cudnn/notes.hpp"

namespace kernelgold::cudnn {
namespace {

// Returns nullopt if no Arithmetic value has such low precision.
std::optional<Arithmetic> get_arithmetic(const Notes& notes, DType type) {
  if (type == DType::f32) {
    // Full-precision math splits each operand into TF32 parts, so that none of its bits are lost.
    const bool f16_operands = notes.converts_inputs_down && !notes.full_precision_math;
    const bool tf32_operands = notes.tensor_core && !notes.full_precision_math;
    if (f16_operands || notes.reduced_precision_sums) return Arithmetic::f16;
    // Tensor cores read f32 as TF32. A tile of 13 points is put in the same class: the error more
    // than doubles with each pair of points, and eight already use a quarter of f32's limit.
    return tf32_operands || notes.winograd_inputs > 8 ? Arithmetic::tf32 : Arithmetic::f32;
  }
  // cuDNN does not promise that a transform's intermediates are wider than its operands.
  const bool narrow = notes.reduced_precision_sums || notes.winograd || notes.fft;
  if (!narrow) return Arithmetic::f32;
  return type == DType::f16 ? std::optional(Arithmetic::f16) : std::nullopt;
}

}  // namespace

std::optional<Declaration> make_declaration(const Notes& notes, const Layer& layer) {
  Declaration declaration{
      .drops_nan = layer.activation.present() && !notes.strict_nan,
      // An engine may be several kernels with the output between them, and no note indicates it.
      .rounds_before_bias = layer.bias && size_of(layer.y.dtype) == 2,
      .nondeterministic = notes.nondeterministic};
  if (layer.main_operation != MainOperation::convolution) return declaration;

  const std::optional<Arithmetic> arithmetic = get_arithmetic(notes, layer.x.dtype);
  if (!arithmetic || *arithmetic > layer.precision) return std::nullopt;
  declaration.arithmetic = *arithmetic;
  if (notes.fft) declaration.algorithm_class = AlgorithmClass::fft;
  if (notes.winograd) {
    declaration.algorithm_class = AlgorithmClass::winograd;
    // Without a note, the largest tile allowed for f32.
    const int64_t inputs = notes.winograd_inputs > 0 ? notes.winograd_inputs : 8;
    std::transform(layer.window.rbegin(), layer.window.rend(), declaration.tile.rbegin(),
                   [&](int64_t taps) { return std::max<int64_t>(inputs - taps + 1, 1); });
  }
  return declaration;
}

}  // namespace kernelgold::cudnn
