// All inline PTX of the native kernels except wgmma. emulation/ptx.cuh has the same interface.
#pragma once

#include <cstddef>
#include <cstdint>

#define DEVICE_FUNCTION __device__ __forceinline__

namespace kernelgold::cuda {

// What KernelLaunch::kernel holds.
template <auto kernel>
const void* get_kernel_handle() {
  return reinterpret_cast<const void*>(kernel);
}

// Conversions and arithmetic

DEVICE_FUNCTION float convert_from_f16(uint16_t bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

// Both round to nearest even. `low` goes to bits 0 to 15.
DEVICE_FUNCTION uint32_t convert_to_f16x2(float low, float high) {
  uint32_t bits;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  return bits;
}

DEVICE_FUNCTION uint32_t convert_to_bf16x2(float low, float high) {
  uint32_t bits;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  return bits;
}

// Unlike fmaxf and fminf, these return NaN if either operand is NaN.
DEVICE_FUNCTION float max_nan(float first, float second) {
  float result;
  asm("max.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(first), "f"(second));
  return result;
}

DEVICE_FUNCTION float min_nan(float first, float second) {
  float result;
  asm("min.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(first), "f"(second));
  return result;
}

// A plain addition, in two instructions. Written in C++, the compiler merges it with the
// computation of `base`, and an unrolled sequence of them takes five each.
template <class T>
DEVICE_FUNCTION const T* offset_pointer(const T* base, uint32_t byte_offset) {
  const T* result;
  asm("add.u64 %0, %1, %2;" : "=l"(result) : "l"(base), "l"(uint64_t{byte_offset}));
  return result;
}

// Shared memory

// The block's dynamic shared memory. The native kernels declare no other.
DEVICE_FUNCTION std::byte* get_shared_memory() {
  extern __shared__ __align__(128) std::byte shared_memory[];
  return shared_memory;
}

DEVICE_FUNCTION uint32_t get_shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

// Starts a copy of `byte_count` (1 to 16) bytes, and fills the rest of 16 with zeros. Both
// addresses are aligned to 16.
DEVICE_FUNCTION void copy_async(void* shared, const void* global, int byte_count) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(get_shared_address(shared)),
               "l"(global), "r"(byte_count)
               : "memory");
}

// Waits for this thread's calls of copy_async.
DEVICE_FUNCTION void wait_for_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

// Barriers in shared memory, bulk copies and clusters: compute capability 9.0

struct Barrier {
  uint64_t state;
};

DEVICE_FUNCTION void init_barrier(Barrier* barrier, int arrival_count) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(get_shared_address(barrier)),
               "r"(arrival_count)
               : "memory");
}

// Makes this thread's calls of init_barrier visible to the copy engine.
DEVICE_FUNCTION void fence_barrier_init() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

DEVICE_FUNCTION void arrive_at_barrier(Barrier* barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(get_shared_address(barrier))
               : "memory");
}

// Waits until the barrier's phase with this parity is complete.
DEVICE_FUNCTION void wait_for_barrier(Barrier* barrier, int parity) {
  asm volatile(
      "{ .reg .pred complete;\n"
      "retry: mbarrier.try_wait.parity.shared::cta.b64 complete, [%0], %1;\n"
      "@!complete bra retry; }" ::"r"(get_shared_address(barrier)),
      "r"(parity)
      : "memory");
}

// Starts a copy, which counts as one arrival at `barrier` when it ends. The addresses and
// `byte_count` are multiples of 16.
DEVICE_FUNCTION void copy_bulk(void* shared, const void* global, int byte_count, Barrier* barrier) {
  asm volatile(
      "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%3], %2;\n"
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
          "r"(get_shared_address(shared)),
      "l"(global), "r"(byte_count), "r"(get_shared_address(barrier))
      : "memory");
}

DEVICE_FUNCTION void sync_cluster() {
  asm volatile("barrier.cluster.arrive;\nbarrier.cluster.wait;" ::: "memory");
}

// Does not order memory accesses, and so does not wait for this thread's stores.
DEVICE_FUNCTION void sync_cluster_relaxed() {
  asm volatile("barrier.cluster.arrive.relaxed;\nbarrier.cluster.wait;" ::: "memory");
}

// The same location in the shared memory of the cluster's block `rank`.
template <class T>
DEVICE_FUNCTION const T* map_to_block(const T* shared, int rank) {
  const T* mapped;
  asm("mapa.u64 %0, %1, %2;" : "=l"(mapped) : "l"(shared), "r"(rank));
  return mapped;
}

}  // namespace kernelgold::cuda
