// A context only gives the fiber its stack. The switches are the compiler's own jumps, since
// swapcontext makes a system call and a kernel can switch a hundred million times.
#include "engines/cuda/emulation/fiber.hpp"

#include <ucontext.h>

namespace kernelgold::cuda::emulation {
namespace {

constexpr size_t stack_bytes = 64 << 10;

Fiber* starting_fiber = nullptr;

// The jump must not be in the function that saved its target.
[[gnu::noinline]] void jump_to(void** target) { __builtin_longjmp(target, 1); }

[[gnu::noinline]] void switch_stacks(void** saved, void** target) {
  if (__builtin_setjmp(saved) == 0) jump_to(target);
}

[[gnu::noinline]] void enter_context(void** saved, const ucontext_t* context) {
  if (__builtin_setjmp(saved) == 0) setcontext(context);
}

}  // namespace

Fiber::Fiber(void (*body)())
    : body_(body), stack_(std::make_unique_for_overwrite<std::byte[]>(stack_bytes)) {
  ucontext_t context{};
  getcontext(&context);
  context.uc_stack = {.ss_sp = stack_.get(), .ss_size = stack_bytes};
  makecontext(&context, run_body_forever, 0);
  starting_fiber = this;
  enter_context(outside_.data(), &context);
}

void Fiber::resume() { switch_stacks(outside_.data(), inside_.data()); }

void Fiber::yield() { switch_stacks(inside_.data(), outside_.data()); }

void Fiber::run_body_forever() {
  Fiber& fiber = *starting_fiber;
  while (true) {
    fiber.yield();
    fiber.body_();
  }
}

}  // namespace kernelgold::cuda::emulation
