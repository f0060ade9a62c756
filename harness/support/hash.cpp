#include "support/hash.hpp"

// Inlined, because the streaming API of Debian 12's shared library runs below 1 GB/s.
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <format>

namespace kernelgold {

struct Hash::State : XXH3_state_t {};

Hash::Hash() : state_(std::make_shared<State>()) { XXH3_128bits_reset(state_.get()); }

Hash& Hash::add(std::span<const std::byte> bytes) {
  XXH3_128bits_update(state_.get(), bytes.data(), bytes.size());
  return *this;
}

std::string Hash::hex() const {
  const XXH128_hash_t digest = XXH3_128bits_digest(state_.get());
  return std::format("{:016x}{:016x}", digest.high64, digest.low64);
}

uint64_t hash_with_seed(std::string_view text, uint64_t seed) {
  return XXH3_64bits_withSeed(text.data(), text.size(), seed);
}

}  // namespace kernelgold
