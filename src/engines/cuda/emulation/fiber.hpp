// A function with a stack of its own, which can be suspended.
#pragma once

#include <array>
#include <cstddef>
#include <memory>

namespace kernelgold::cuda::emulation {

class Fiber {
 public:
  explicit Fiber(void (*body)());
  Fiber(const Fiber&) = delete;

  // Runs `body` until it yields or returns. After it has returned, this calls it again.
  void resume();
  void yield();

 private:
  using JumpBuffer = std::array<void*, 5>;

  static void run_body_forever();

  void (*body_)();
  std::unique_ptr<std::byte[]> stack_;
  JumpBuffer inside_{};
  JumpBuffer outside_{};
};

}  // namespace kernelgold::cuda::emulation
