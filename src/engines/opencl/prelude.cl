// OpenCL's definitions of the macros that the shared kernels use. TYPE and the options come as -D
// flags.
#include "arguments.h"

#define FUNCTION static inline __attribute__((always_inline))
#define GLOBAL __global
#define LOCAL __local
#define THREAD ((unsigned)get_local_id(0))
#define GROUP ((unsigned)get_group_id(0))
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)

// Unrolling keeps a GPU's arrays in registers. On a CPU it would mostly lengthen the build.
#if ON_GPU
#define UNROLL _Pragma("unroll")
#else
#define UNROLL
#endif
#define NO_UNROLL _Pragma("unroll 1")

// Elements are kept as bits, so that moving one cannot change a NaN.
#if ELEMENT_BYTES == 1
typedef uchar Element;
typedef uchar4 Element4;
typedef int Sum;
typedef int4 Sum4;
typedef long Total;
#else
#if ELEMENT_BYTES == 2
typedef ushort Element;
typedef ushort4 Element4;
#else
typedef uint Element;
typedef uint4 Element4;
#endif
typedef float Sum;
typedef float4 Sum4;
typedef float Total;
#endif

FUNCTION Sum4 splat(Sum value) { return (Sum4)(value); }
FUNCTION Sum4 multiply_add(Sum factor, Sum4 factors, Sum4 sums) { return factor * factors + sums; }
FUNCTION unsigned multiply_high(unsigned first, unsigned second) { return mul_hi(first, second); }
FUNCTION int round_to_int(float value) { return (int)rint(value); }
FUNCTION unsigned get_f32_bits(float value) { return as_uint(value); }
FUNCTION float from_f32_bits(unsigned bits) { return as_float(bits); }

// These two need no cl_khr_fp16.
FUNCTION float from_f16_bits(ushort bits) { return vload_half(0, (const half*)&bits); }
FUNCTION ushort get_f16_bits(float value) {
  ushort bits;
  vstore_half_rte(value, 0, (half*)&bits);
  return bits;
}
