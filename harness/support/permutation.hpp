// Permuted data expose an engine that caches by address. A run on them needs no expected output.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

namespace kernelgold {

enum class InputData { original, permuted };

// Converts a tensor between its original and its permuted data, in either direction.
inline void swap_halves(std::span<std::byte> data, size_t element_bytes) {
  const size_t half = data.size() / element_bytes / 2 * element_bytes;
  std::array<std::byte, 4096> chunk;
  for (size_t offset = 0; offset < half; offset += chunk.size()) {
    const size_t bytes = std::min(chunk.size(), half - offset);
    std::memcpy(chunk.data(), &data[offset], bytes);
    std::memcpy(&data[offset], &data[half + offset], bytes);
    std::memcpy(&data[half + offset], chunk.data(), bytes);
  }
}

}  // namespace kernelgold
