// The CUDA keywords, types and intrinsics that the kernels use, for a host compiler.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>

#include "engines/cuda/emulation/host_device.hpp"
#include "engines/cuda/emulation/runtime.hpp"

#define __global__
#define __device__
#define __forceinline__ inline
#define __grid_constant__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
// Only kernels without clusters declare static shared memory, and their blocks run one at a time.
#define __shared__ static

inline const auto& threadIdx = kernelgold::cuda::emulation::indices.thread;
inline const auto& blockIdx = kernelgold::cuda::emulation::indices.block;
inline const auto& blockDim = kernelgold::cuda::emulation::indices.block_size;
inline const auto& gridDim = kernelgold::cuda::emulation::indices.grid_size;

template <class Element>
struct alignas(4 * sizeof(Element)) Builtin4 {
  Element x, y, z, w;
};
using uchar4 = Builtin4<unsigned char>;
using ushort4 = Builtin4<unsigned short>;
using uint4 = Builtin4<unsigned>;
using int4 = Builtin4<int>;
using float4 = Builtin4<float>;
struct alignas(8) uint2 {
  unsigned x, y;
};

// CUDA's overloads apply the usual arithmetic conversions.
template <class First, class Second>
auto min(First first, Second second) {
  return std::min<decltype(+first + +second)>(first, second);
}
template <class First, class Second>
auto max(First first, Second second) {
  return std::max<decltype(+first + +second)>(first, second);
}
using std::sqrt;

inline unsigned __umulhi(unsigned first, unsigned second) { return uint64_t{first} * second >> 32; }
inline float __fmul_rn(float first, float second) { return first * second; }
inline int __float2int_rn(float value) { return static_cast<int>(std::lrint(value)); }
inline unsigned __float_as_uint(float value) { return std::bit_cast<unsigned>(value); }
inline float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }

template <class Value>
Value __ldg(const Value* source) {
  kernelgold::cuda::emulation::check_global_read(source, sizeof(Value), sizeof(Value));
  return *source;
}

inline void __syncthreads() { sync_threads(kernelgold::cuda::emulation::Scope::block); }
inline void __syncwarp() { sync_threads(kernelgold::cuda::emulation::Scope::warp); }

inline float __shfl_xor_sync(unsigned /*mask*/, float value, int lane_mask) {
  const auto values = kernelgold::cuda::emulation::exchange_in_warp(&value);
  const float result = *static_cast<const float*>(values[(threadIdx.x % 32) ^ lane_mask]);
  __syncwarp();
  return result;
}
