#include <utility>

#include "engines/cuda/kernels.hpp"
#include "engines/cuda/prelude.cuh"

namespace kernelgold::gpu {

template <Source source, int TYPE, int FIRST_OPTION, int SECOND_OPTION>
struct Program;

template <int TYPE, int FIRST_OPTION, int SECOND_OPTION>
struct Program<Source::split, TYPE, FIRST_OPTION, SECOND_OPTION> {
  ELEMENT_TYPES
#include "gpu/kernels/split.cl"
};

template <int TYPE, int FIRST_OPTION, int SECOND_OPTION>
struct Program<Source::pool_window, TYPE, FIRST_OPTION, SECOND_OPTION> {
  ELEMENT_TYPES
#include "gpu/kernels/pool_window.cl"
};

template <int TYPE, int FIRST_OPTION, int SECOND_OPTION>
struct Program<Source::pool_strip, TYPE, FIRST_OPTION, SECOND_OPTION> {
  ELEMENT_TYPES
#include "gpu/kernels/pool_strip.cl"
};

template <int TYPE, int FIRST_OPTION, int SECOND_OPTION>
struct Program<Source::conv_strip, TYPE, FIRST_OPTION, SECOND_OPTION> {
  ELEMENT_TYPES
#include "gpu/kernels/conv_strip.cl"
};

template <int TYPE, int FIRST_OPTION, int SECOND_OPTION>
struct Program<Source::conv_gemm, TYPE, FIRST_OPTION, SECOND_OPTION> {
  ELEMENT_TYPES
#include "gpu/kernels/conv_gemm.cl"
};

template <int TYPE, int FIRST_OPTION, int SECOND_OPTION>
struct Program<Source::conv_slices, TYPE, FIRST_OPTION, SECOND_OPTION> {
  ELEMENT_TYPES
#include "gpu/kernels/conv_slices.cl"
};

template <int TYPE, int FIRST_OPTION, int SECOND_OPTION>
struct Program<Source::conv_tensor_core, TYPE, FIRST_OPTION, SECOND_OPTION> {
  ELEMENT_TYPES
#include "gpu/kernels/conv_tensor_core.cl"
};

template <int TYPE, int FIRST_OPTION, int SECOND_OPTION>
struct Program<Source::winograd, TYPE, FIRST_OPTION, SECOND_OPTION> {
  ELEMENT_TYPES
#include "gpu/kernels/winograd.cl"
};

// Two groups on a multiprocessor allow a thread 128 registers, and hide each other's barriers.
template <class Body>
constexpr int resident_groups = 2;
#if __CUDA_ARCH__ >= 1000
// Blackwell's code for the largest tile would spill.
template <>
constexpr int resident_groups<Program<Source::conv_gemm, F32, 128, 128>> = 1;
#endif

template <class Body>
__global__ void __launch_bounds__(GROUP_THREADS, resident_groups<Body>)
    entry(const __grid_constant__ typename Body::Arguments arguments, const Origin origin,
          const char* __restrict__ source, const void* __restrict__ weights,
          const void* __restrict__ table, const typename Body::Filter* __restrict__ filters,
          char* __restrict__ target) {
  using Element = typename Body::Element;
  // The alignment is what the warp matrix functions need.
  __shared__ __align__(32) typename Body::Shared shared;
  Body::run(&arguments,
            {reinterpret_cast<const Element*>(source + origin.source), weights, table, filters,
             reinterpret_cast<Element*>(target + origin.target)},
            &shared);
}

template <size_t index>
const void* get_entry() {
  constexpr Kernel kernel = all_kernels[index];
  using Body = Program<kernel.source, kernel.type, kernel.first_option, kernel.second_option>;
  return cuda::get_kernel_handle<entry<Body>>();
}

template <size_t... indices>
const void* select_entry(size_t kernel, std::index_sequence<indices...>) {
  const void* const entries[] = {get_entry<indices>()...};
  return entries[kernel];
}

const void* get_portable_kernel(size_t kernel) {
  return select_entry(kernel, std::make_index_sequence<kernel_count>());
}

}  // namespace kernelgold::gpu
