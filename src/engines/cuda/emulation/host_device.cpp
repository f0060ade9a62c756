#include "engines/cuda/emulation/host_device.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <vector>

#include "kernelgold/errors.hpp"

namespace kernelgold::cuda::emulation {
namespace {

struct Buffer {
  const device::Memory* owner;
  uintptr_t begin, end;
};

std::vector<Buffer> buffers;

class HostMemory : public device::Memory {
 public:
  explicit HostMemory(size_t bytes) : pages_(bytes / alignment + 1) {}
  ~HostMemory() override {
    std::erase_if(buffers, [this](const Buffer& buffer) { return buffer.owner == this; });
  }

  device::Address get_subbuffer(size_t offset, size_t bytes) override {
    const auto begin = reinterpret_cast<uintptr_t>(get_byte(offset));
    buffers.push_back({this, begin, begin + bytes});
    return get_byte(offset);
  }
  void write(size_t offset, std::span<const std::byte> from) override {
    std::ranges::copy(from, get_byte(offset));
  }
  void read(size_t offset, std::span<std::byte> to) override {
    std::copy_n(get_byte(offset), to.size(), to.begin());
  }
  void fill(size_t offset, size_t bytes, std::byte value) override {
    std::fill_n(get_byte(offset), bytes, value);
  }

 private:
  struct alignas(alignment) Page {
    std::byte bytes[alignment];
  };

  std::byte* get_byte(size_t offset) {
    return reinterpret_cast<std::byte*>(pages_.data()) + offset;
  }

  std::vector<Page> pages_;
};

}  // namespace

HostDevice::HostDevice() {
  properties_ = {
      .description = "emulated H100", .units = 132, .local_bytes = 48 << 10, .is_gpu = false};
}

std::unique_ptr<device::Memory> HostDevice::allocate(size_t bytes) {
  return std::make_unique<HostMemory>(bytes);
}

void HostDevice::copy(device::Address from, device::Address to, size_t bytes) {
  std::memcpy(to, from, bytes);
}

double HostDevice::time_between_events(const std::function<void()>& queue_work, bool /*hold*/) {
  const auto start = std::chrono::steady_clock::now();
  queue_work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void check_global_read(const void* address, size_t byte_count, size_t alignment) {
  const auto begin = reinterpret_cast<uintptr_t>(address);
  if (begin % alignment != 0) {
    throw std::runtime_error(concat("read at ", address, ", which is not aligned to ", alignment));
  }
  if (std::ranges::none_of(buffers, [&](const Buffer& buffer) {
        return buffer.begin <= begin && begin + byte_count <= buffer.end;
      })) {
    throw std::runtime_error(concat("read ", byte_count, " bytes outside every buffer"));
  }
}

}  // namespace kernelgold::cuda::emulation
