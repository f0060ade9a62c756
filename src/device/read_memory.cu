#include "device/read_memory.hpp"

namespace kernelgold::device {
namespace {

__global__ void read_vectors(uint4* vectors, size_t vector_count) {
  const size_t index = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (index >= vector_count) return;
  const uint4 vector = vectors[index];
  // Never true, but it keeps the compiler from removing the load.
  if ((vector.x | vector.y | vector.z | vector.w) != 0) vectors[index] = {};
}

}  // namespace

cudaError_t read_memory(cudaStream_t stream, void* memory, size_t bytes) {
  constexpr unsigned thread_count = 1024;
  size_t vector_count = bytes / sizeof(uint4);
  void* arguments[] = {&memory, &vector_count};
  return cudaLaunchKernel(read_vectors, dim3(vector_count / thread_count + 1), dim3(thread_count),
                          arguments, 0, stream);
}

}  // namespace kernelgold::device
