// A device with one stream of work, whatever its programming interface.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>

namespace kernelgold::device {

// What a kernel takes for a buffer: a device pointer in CUDA, a cl_mem in OpenCL.
using Address = void*;

// One allocation. Its transfers join the device's stream, so the host's side of each must stay
// valid until Device::synchronize returns.
class Memory {
 public:
  virtual ~Memory() = default;

  // Every device can address a part that starts at a multiple of this.
  static constexpr size_t alignment = 1024;

  // Valid for the life of the memory.
  virtual Address get_subbuffer(size_t offset, size_t bytes) = 0;
  virtual void write(size_t offset, std::span<const std::byte> from) = 0;
  virtual void read(size_t offset, std::span<std::byte> to) = 0;
  virtual void fill(size_t offset, size_t bytes, std::byte value) = 0;
};

struct Properties {
  std::string description;  // Name, driver and clocks.
  int units = 1;            // Multiprocessors, or cores.
  size_t cache_bytes = 0;   // Of the last level.
  size_t local_bytes = 0;   // The local (in CUDA, shared) memory that one group may declare.
  bool is_gpu = true;
};

struct Timing {
  bool cold = false;  // Flush the device's cache first.
  // Hold the stream until the work is queued, which keeps the cost of launching out of the time.
  // Work that waits for the device must not be held, nor may the first launch of a kernel.
  bool hold = true;
};

// The work waited for a held stream, or overfilled its queue. Thrown by devices that detect it.
struct HoldTimedOut : std::runtime_error {
  HoldTimedOut() : runtime_error("the timed work waited for its own stream") {}
};

// Errors of the device are thrown as std::runtime_error, which fails the case. The harness then
// starts a new worker, and so a new context.
class Device {
 public:
  virtual ~Device() = default;

  const Properties& properties() const { return properties_; }
  // Throws Unsupported if the device is out of memory.
  virtual std::unique_ptr<Memory> allocate(size_t bytes) = 0;
  // Queues the driver's own copy between two buffers.
  virtual void copy(Address from, Address to, size_t bytes) = 0;
  virtual void synchronize() = 0;
  // The seconds, on the device's clock, of what `queue_work` adds to the stream.
  double measure_seconds(const std::function<void()>& queue_work, Timing timing);

 protected:
  virtual double time_between_events(const std::function<void()>& queue_work, bool hold) = 0;
  // Queues work that replaces the cache's contents with `buffer`. This version fills it with zeros.
  virtual void flush_cache(Memory& buffer, size_t bytes);

  Properties properties_;

 private:
  std::unique_ptr<Memory> flush_buffer_;
};

}  // namespace kernelgold::device
