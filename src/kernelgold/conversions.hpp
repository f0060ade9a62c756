// Converts a problem's constants to the forms that many libraries take.
#pragma once

#include <cmath>
#include <cstring>

#include "kernelgold/operators/window.hpp"

namespace kernelgold {

// Copies OIHW weights to OHWI. `Value` is their element type, or a byte.
template <class Value = std::byte>
std::vector<Value> channels_last_copy(const Tensor& weights) {
  const size_t bytes = size_of(weights.dtype);
  const int64_t channels = weights.shape[1];
  const int64_t taps = weights.elements() / weights.shape[0] / channels;
  std::vector<Value> copy(weights.bytes() / sizeof(Value));
  const auto* source = static_cast<const std::byte*>(weights.data);
  auto* destination = reinterpret_cast<std::byte*>(copy.data());
  for (int64_t filter = 0; filter < weights.shape[0]; ++filter) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      for (int64_t tap = 0; tap < taps; ++tap, source += bytes) {
        std::memcpy(destination + ((filter * taps + tap) * channels + channel) * bytes, source,
                    bytes);
      }
    }
  }
  return copy;
}

// Returns the activation's bounds in y's type, with its scale and zero point applied.
inline Activation stored_bounds(const Activation& activation, const Tensor& y) {
  const auto quantize = [&](double real) {
    const double steps = is_float(y.dtype) ? real : std::nearbyint(real / y.scale());
    return static_cast<float>(round_to(y.dtype, steps + y.zero_point()));
  };
  return {quantize(activation.low), quantize(activation.high)};
}

}  // namespace kernelgold
