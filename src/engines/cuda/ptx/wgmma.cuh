// Hopper's warpgroup matrix multiplication (sm_90a). emulation/wgmma.cuh has the same interface.
#pragma once

#include <ptx.cuh>

#include "kernelgold/dtype.hpp"

namespace kernelgold::cuda {

// Keeps the compiler from moving accesses of `values` across this point. It does not know that
// wgmma uses them until wait_for_wgmma.
template <int count>
DEVICE_FUNCTION void pin_registers(float (&values)[count]) {
#pragma unroll
  for (float& value : values) asm volatile("" : "+f"(value)::"memory");
}

template <int count>
DEVICE_FUNCTION void pin_registers(uint32_t (&values)[count]) {
#pragma unroll
  for (uint32_t& value : values) asm volatile("" : "+r"(value)::"memory");
}

// Orders earlier register writes before the following calls of issue_wgmma.
DEVICE_FUNCTION void fence_wgmma() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

// Waits for all of this warpgroup's calls of issue_wgmma.
DEVICE_FUNCTION void wait_for_wgmma() {
  asm volatile("wgmma.commit_group.sync.aligned;\nwgmma.wait_group.sync.aligned 0;" ::: "memory");
}

// An asm statement takes a literal list of operands, so these macros spell it out in groups of 16.
#define REGISTERS_0                \
  "%0, %1, %2, %3, %4, %5, %6, %7" \
  ", %8, %9, %10, %11, %12, %13, %14, %15"
#define REGISTERS_1                          \
  ", %16, %17, %18, %19, %20, %21, %22, %23" \
  ", %24, %25, %26, %27, %28, %29, %30, %31"
#define REGISTERS_2                          \
  ", %32, %33, %34, %35, %36, %37, %38, %39" \
  ", %40, %41, %42, %43, %44, %45, %46, %47"
#define REGISTERS_3                          \
  ", %48, %49, %50, %51, %52, %53, %54, %55" \
  ", %56, %57, %58, %59, %60, %61, %62, %63"
#define REGISTERS_4                          \
  ", %64, %65, %66, %67, %68, %69, %70, %71" \
  ", %72, %73, %74, %75, %76, %77, %78, %79"
#define REGISTERS_5                          \
  ", %80, %81, %82, %83, %84, %85, %86, %87" \
  ", %88, %89, %90, %91, %92, %93, %94, %95"
#define REGISTERS_6                              \
  ", %96, %97, %98, %99, %100, %101, %102, %103" \
  ", %104, %105, %106, %107, %108, %109, %110, %111"
#define REGISTERS_7                                  \
  ", %112, %113, %114, %115, %116, %117, %118, %119" \
  ", %120, %121, %122, %123, %124, %125, %126, %127"
#define SUMS_4(first) "+f"(d[first]), "+f"(d[first + 1]), "+f"(d[first + 2]), "+f"(d[first + 3])
#define SUMS_16(first) SUMS_4(first), SUMS_4(first + 4), SUMS_4(first + 8), SUMS_4(first + 12)
#define SUMS_32(first) SUMS_16(first), SUMS_16(first + 16)

#define WGMMA_FORM(shape, transpose, sums, inputs, predicate, ...)              \
  asm volatile("{ .reg .pred accumulate; setp.ne.b32 accumulate, " predicate    \
               ", 0;\n"                                                         \
               "wgmma.mma_async.sync.aligned." shape " {" sums "}, " inputs     \
               ", accumulate, 1, 1" transpose "; }"                             \
               : __VA_ARGS__                                                    \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b_descriptor), \
                 "r"(int{accumulate}))

#define WGMMA_WIDTH(n, ...)                                        \
  if constexpr (width == n && type == DType::f32) {                \
    WGMMA_FORM("m64n" #n "k8.f32.tf32.tf32", "", __VA_ARGS__);     \
  } else if constexpr (width == n && type == DType::f16) {         \
    WGMMA_FORM("m64n" #n "k16.f32.f16.f16", ", 0", __VA_ARGS__);   \
  } else if constexpr (width == n) {                               \
    WGMMA_FORM("m64n" #n "k16.f32.bf16.bf16", ", 0", __VA_ARGS__); \
  }

// Starts D = A B + (accumulate ? D : 0), where A has 64 rows of 32 bytes in four registers per
// thread, and B has `width` columns in shared memory. f32 operands are read as TF32.
template <DType type, int width>
DEVICE_FUNCTION void issue_wgmma(float (&d)[width / 2], const uint32_t* a, uint64_t b_descriptor,
                                 bool accumulate) {
  static_assert(width == 32 || width == 64 || width == 96 || width == 128 || width == 256);
  WGMMA_WIDTH(32, REGISTERS_0, "{%16, %17, %18, %19}, %20", "%21", SUMS_16(0))
  WGMMA_WIDTH(64, REGISTERS_0 REGISTERS_1, "{%32, %33, %34, %35}, %36", "%37", SUMS_32(0))
  WGMMA_WIDTH(96, REGISTERS_0 REGISTERS_1 REGISTERS_2, "{%48, %49, %50, %51}, %52", "%53",
              SUMS_32(0), SUMS_16(32))
  WGMMA_WIDTH(128, REGISTERS_0 REGISTERS_1 REGISTERS_2 REGISTERS_3, "{%64, %65, %66, %67}, %68",
              "%69", SUMS_32(0), SUMS_32(32))
  WGMMA_WIDTH(256,
              REGISTERS_0 REGISTERS_1 REGISTERS_2 REGISTERS_3 REGISTERS_4 REGISTERS_5 REGISTERS_6
                  REGISTERS_7,
              "{%128, %129, %130, %131}, %132", "%133", SUMS_32(0), SUMS_32(32), SUMS_32(64),
              SUMS_32(96))
}

}  // namespace kernelgold::cuda
