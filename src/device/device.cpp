#include "device/device.hpp"

#include <algorithm>

namespace kernelgold::device {

void Device::flush_cache(Memory& buffer, size_t bytes) { buffer.fill(0, bytes, std::byte{0}); }

double Device::measure_seconds(const std::function<void()>& queue_work, Timing timing) {
  if (timing.cold) {
    // Twice the cache, since replacement is not strictly by age. Some OpenCL drivers for GPUs
    // report their first level, so min_bytes covers the largest current last-level cache.
    const size_t min_bytes = properties_.is_gpu ? size_t{128} << 20 : Memory::alignment;
    const size_t bytes = std::max(2 * properties_.cache_bytes, min_bytes);
    if (!flush_buffer_) flush_buffer_ = allocate(bytes);
    flush_cache(*flush_buffer_, bytes);
  }
  return time_between_events(queue_work, timing.hold);
}

}  // namespace kernelgold::device
