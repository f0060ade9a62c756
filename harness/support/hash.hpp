// XXH3-128, which locks use for goldens and suite files.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace kernelgold {

class Hash {
 public:
  Hash();

  Hash& add(std::span<const std::byte> bytes);
  Hash& add(std::string_view text) { return add(std::as_bytes(std::span(text))); }
  std::string hex() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// The result is the same on every machine.
uint64_t hash_with_seed(std::string_view text, uint64_t seed);

}  // namespace kernelgold
