#include "engines/cuda/emulation/runtime.hpp"

#include <algorithm>
#include <deque>

#include "engines/cuda/emulation/fiber.hpp"

namespace kernelgold::cuda::emulation {
namespace {

constexpr int max_shared_bytes = 227 << 10;

struct Rendezvous {
  int live_count = 0;
  int waiting_count = 0;
  int generation = 0;

  void release_if_complete() {
    if (waiting_count < live_count) return;
    waiting_count = 0;
    ++generation;
  }
};

struct Warp {
  Rendezvous rendezvous;
  std::array<const void*, 32> values{};
};

struct Block {
  struct alignas(128) Line {
    std::byte bytes[128];
  };

  Rendezvous rendezvous;
  std::vector<Warp> warps;
  std::vector<Line> lines;  // One more than `memory` needs, to show writes past its end.
  std::span<std::byte> memory;
};

struct Thread {
  ThreadIndices indices;
  Fiber* fiber = nullptr;
  bool has_returned = false;
  const std::function<bool()>* condition = nullptr;
  std::vector<std::function<void()>> pending_copies;
};

struct Cluster {
  Rendezvous rendezvous;
  KernelEntry entry = nullptr;
  const void** arguments = nullptr;
  std::vector<Block> blocks;
  std::exception_ptr error;
  Thread* running = nullptr;
};

Cluster cluster;  // The one that is running.

Block& get_block() { return cluster.blocks[indices.block.z]; }
Warp& get_warp() { return get_block().warps[indices.thread.x / 32]; }

Rendezvous& get_rendezvous(Scope scope) {
  return scope == Scope::warp    ? get_warp().rendezvous
         : scope == Scope::block ? get_block().rendezvous
                                 : cluster.rendezvous;
}

Block make_block(const KernelLaunch& launch) {
  Block block{.rendezvous = {launch.thread_count},
              .warps = std::vector(launch.thread_count / 32, Warp{{32}}),
              .lines = std::vector<Block::Line>(ceil_div(launch.shared_bytes, 128) + 1)};
  const auto bytes = std::as_writable_bytes(std::span(block.lines));
  std::ranges::fill(bytes, device::poison);
  block.memory = bytes.first(launch.shared_bytes);
  return block;
}

void exit_thread() {
  for (const Scope scope : {Scope::warp, Scope::block, Scope::cluster}) {
    --get_rendezvous(scope).live_count;
    get_rendezvous(scope).release_if_complete();
  }
  Block& block = get_block();
  if (block.rendezvous.live_count > 0) return;
  std::ranges::fill(block.memory, device::poison);
  if (std::ranges::any_of(std::as_bytes(std::span(block.lines)),
                          [](std::byte value) { return value != device::poison; })) {
    throw std::runtime_error(concat("wrote past ", block.memory.size(), " bytes of shared memory"));
  }
}

void run_thread() {
  try {
    cluster.entry(cluster.arguments);
    exit_thread();
  } catch (const std::exception&) {
    cluster.error = std::current_exception();
  }
  cluster.running->has_returned = true;
}

// Fibers are reused from one cluster to the next.
std::deque<Fiber> fibers;

void run_cluster(const KernelLaunch& launch, const void** arguments, unsigned cluster_index,
                 bool is_reversed) {
  const auto size = static_cast<unsigned>(launch.cluster_size);
  const auto thread_count = static_cast<unsigned>(launch.thread_count);
  cluster = {.rendezvous = {launch.cluster_size * launch.thread_count},
             .entry = reinterpret_cast<KernelEntry>(const_cast<void*>(launch.kernel)),
             .arguments = arguments};
  for (unsigned rank = 0; rank < size; ++rank) cluster.blocks.push_back(make_block(launch));
  std::vector<Thread> threads(size * thread_count);
  for (unsigned slot = 0; slot < threads.size(); ++slot) {
    const unsigned index = is_reversed ? threads.size() - 1 - slot : slot;
    threads[slot].indices = {{index % thread_count, 0, 0},
                             {cluster_index, 0, index / thread_count},
                             {thread_count, 1, 1},
                             {static_cast<unsigned>(launch.cluster_count), 1, size}};
    threads[slot].fiber = slot < fibers.size() ? &fibers[slot] : &fibers.emplace_back(run_thread);
  }
  while (cluster.rendezvous.live_count > 0) {
    bool has_progressed = false;
    for (Thread& thread : threads) {
      if (thread.has_returned || (thread.condition != nullptr && !(*thread.condition)())) continue;
      cluster.running = &thread;
      indices = thread.indices;
      thread.fiber->resume();
      has_progressed = true;
      if (cluster.error) break;
    }
    if (has_progressed && !cluster.error) continue;
    fibers.clear();  // Some are suspended inside the kernel.
    if (cluster.error) std::rethrow_exception(cluster.error);
    throw std::runtime_error(concat("deadlock in block ", cluster_index));
  }
}

}  // namespace

ThreadIndices indices;

void run_grid(const KernelLaunch& launch, const void** arguments) {
  if (launch.shared_bytes > max_shared_bytes || launch.cluster_count < 1) {
    throw std::runtime_error(concat("invalid launch: cluster_count ", launch.cluster_count,
                                    ", shared_bytes ", launch.shared_bytes));
  }
  static bool is_reversed = true;
  is_reversed = !is_reversed;
  for (unsigned index = 0; index < launch.cluster_count; ++index) {
    run_cluster(launch, arguments, index, is_reversed);
  }
}

void wait_until(const std::function<bool()>& condition) {
  if (condition()) return;
  Thread& thread = *cluster.running;
  thread.condition = &condition;
  thread.fiber->yield();
  thread.condition = nullptr;
}

void sync_threads(Scope scope) {
  Rendezvous& rendezvous = get_rendezvous(scope);
  const int generation = rendezvous.generation;
  ++rendezvous.waiting_count;
  rendezvous.release_if_complete();
  wait_until([&] { return rendezvous.generation != generation; });
}

std::span<const void* const, 32> exchange_in_warp(const void* value) {
  get_warp().values[indices.thread.x % 32] = value;
  sync_threads(Scope::warp);
  return get_warp().values;
}

std::span<std::byte> get_block_memory(unsigned rank) { return cluster.blocks.at(rank).memory; }

std::vector<std::function<void()>>& get_pending_copies() { return cluster.running->pending_copies; }

}  // namespace kernelgold::cuda::emulation
