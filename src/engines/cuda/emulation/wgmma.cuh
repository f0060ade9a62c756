// ptx/wgmma.cuh for a host compiler. A multiplication reads shared memory and writes its registers
// only when the warp waits for it.
#pragma once

#include <ptx.cuh>

namespace kernelgold::cuda {

struct WgmmaOperation {
  DType type;
  std::span<float> d;
  std::array<uint32_t, 4> a;
  uint64_t b_descriptor;
  bool accumulate;
};

void queue_wgmma(const WgmmaOperation& operation);
void wait_for_wgmma();

void pin_registers(auto& /*values*/) {}
inline void fence_wgmma() {}

template <DType type, int width>
void issue_wgmma(float (&d)[width / 2], const uint32_t* a, uint64_t b_descriptor, bool accumulate) {
  queue_wgmma({type, d, {a[0], a[1], a[2], a[3]}, b_descriptor, accumulate});
}

}  // namespace kernelgold::cuda
