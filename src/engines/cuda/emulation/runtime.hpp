// Runs a CUDA grid on the calling thread, one cluster at a time, with a fiber for each CUDA thread.
//
// A fiber runs until it has to wait, so threads drift as far apart as the kernel's barriers allow,
// and every other launch schedules them in reverse. A missing barrier then changes the output.
#pragma once

#include <functional>
#include <map>

#include "engines/cuda/backend.hpp"

namespace kernelgold::cuda::emulation {

// What KernelLaunch::kernel points at.
using KernelEntry = void (*)(const void** arguments);

// Throws std::runtime_error for a deadlock, and rethrows what a thread throws.
void run_grid(const KernelLaunch& launch, const void** arguments);

struct Index {
  unsigned x, y, z;
};

struct ThreadIndices {
  Index thread, block, block_size, grid_size;
};

// The rest is for the running CUDA thread.

extern ThreadIndices indices;

// Lets other threads run until `condition` holds.
void wait_until(const std::function<bool()>& condition);

enum class Scope { warp, block, cluster };

// Waits for the threads of `scope` that have not returned.
void sync_threads(Scope scope);

// Publishes `value` to the warp, and returns every lane's once all have called. The values must
// stay alive until a following sync_threads(Scope::warp).
std::span<const void* const, 32> exchange_in_warp(const void* value);

// The dynamic shared memory of the cluster's block `rank`. It holds NaN when the block starts, and
// again once the block has returned.
std::span<std::byte> get_block_memory(unsigned rank);

// The work that this thread has started and not yet waited for.
std::vector<std::function<void()>>& get_pending_copies();

}  // namespace kernelgold::cuda::emulation
