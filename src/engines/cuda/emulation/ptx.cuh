// ptx/ptx.cuh for a host compiler. An asynchronous copy fills its destination with NaN when it
// starts, and delivers its data only when a thread waits for it.
#pragma once

#include <cstring>
#include <utility>

#include "engines/cuda/emulation/builtins.hpp"

#define DEVICE_FUNCTION inline

namespace kernelgold::cuda {

template <class... Arguments>
void call_kernel(void (*kernel)(Arguments...), const void** arguments) {
  [&]<size_t... index>(std::index_sequence<index...>) {
    kernel(*static_cast<const Arguments*>(arguments[index])...);
  }(std::index_sequence_for<Arguments...>());
}

template <auto kernel>
const void* get_kernel_handle() {
  const emulation::KernelEntry entry = [](const void** arguments) {
    call_kernel(kernel, arguments);
  };
  return reinterpret_cast<const void*>(entry);
}

inline float convert_from_f16(uint16_t bits) { return from_f16(bits); }

inline uint32_t convert_pair(DType type, float low, float high) {
  std::array<uint16_t, 2> pair{};
  store(type, pair.data(), 0, low);
  store(type, pair.data(), 1, high);
  return std::bit_cast<uint32_t>(pair);
}
inline uint32_t convert_to_f16x2(float low, float high) {
  return convert_pair(DType::f16, low, high);
}
inline uint32_t convert_to_bf16x2(float low, float high) {
  return convert_pair(DType::bf16, low, high);
}

inline float max_nan(float first, float second) {
  return std::isunordered(first, second) ? NAN : std::max(first, second);
}
inline float min_nan(float first, float second) { return -max_nan(-first, -second); }

template <class T>
const T* offset_pointer(const T* base, uint32_t byte_offset) {
  return base + byte_offset / sizeof(T);
}

inline std::byte* get_shared_memory() { return emulation::get_block_memory(blockIdx.z).data(); }

inline uint32_t get_shared_address(const void* pointer) {
  return static_cast<const std::byte*>(pointer) - get_shared_memory();
}

// Throws unless the range lies in the block's shared memory and is aligned to 16.
inline std::byte* get_shared_range(uint32_t address, size_t byte_count) {
  const std::span<std::byte> memory = emulation::get_block_memory(blockIdx.z);
  if (address % 16 != 0 || address + byte_count > memory.size()) {
    throw std::runtime_error(concat("accessed ", byte_count, " bytes at address ", address, " of ",
                                    memory.size(), " bytes of shared memory"));
  }
  return &memory[address];
}

inline void start_copy(void* shared, const void* global, size_t read_bytes, size_t written_bytes) {
  emulation::check_global_read(global, read_bytes, 16);
  std::fill_n(get_shared_range(get_shared_address(shared), written_bytes), written_bytes,
              device::poison);
}

inline void copy_async(void* shared, const void* global, int byte_count) {
  start_copy(shared, global, byte_count, 16);
  emulation::get_pending_copies().emplace_back([=] {
    std::memset(shared, 0, 16);
    std::memcpy(shared, global, byte_count);
  });
}

inline void wait_for_copies() {
  for (const auto& copy : std::exchange(emulation::get_pending_copies(), {})) copy();
}

struct Barrier {
  int16_t arrival_count, missing_count;
  int16_t parity;  // Of the phase that is not complete.
};

// The bulk copy, if any, that each barrier is to signal.
inline std::map<Barrier*, std::function<void()>> bulk_copies;

inline void init_barrier(Barrier* barrier, int arrival_count) {
  bulk_copies.erase(barrier);
  barrier->arrival_count = barrier->missing_count = static_cast<int16_t>(arrival_count);
  barrier->parity = 0;
}

inline void fence_barrier_init() {}

inline void arrive_at_barrier(Barrier* barrier) {
  if (--barrier->missing_count > 0) return;
  barrier->missing_count = barrier->arrival_count;
  barrier->parity ^= 1;
}

inline void wait_for_barrier(Barrier* barrier, int parity) {
  emulation::wait_until([=] {
    if (barrier->parity != parity) return true;
    if (const auto copy = bulk_copies.extract(barrier)) copy.mapped()();
    return barrier->parity != parity;
  });
}

inline void copy_bulk(void* shared, const void* global, int byte_count, Barrier* barrier) {
  if (byte_count % 16 != 0 || bulk_copies.contains(barrier)) {
    throw std::runtime_error(concat("a bulk copy of ", byte_count,
                                    " bytes is not a multiple of 16, or its barrier is in use"));
  }
  start_copy(shared, global, byte_count, byte_count);
  bulk_copies[barrier] = [=] {
    std::memcpy(shared, global, byte_count);
    arrive_at_barrier(barrier);
  };
}

inline void sync_cluster() { sync_threads(emulation::Scope::cluster); }
inline void sync_cluster_relaxed() { sync_cluster(); }

template <class T>
const T* map_to_block(const T* shared, int rank) {
  return reinterpret_cast<const T*>(&emulation::get_block_memory(rank)[get_shared_address(shared)]);
}

}  // namespace kernelgold::cuda
