#include "device/cuda_device.hpp"

#include "device/read_memory.hpp"
#include "kernelgold/errors.hpp"

namespace kernelgold::device {
namespace {

class CudaMemory : public Memory {
 public:
  CudaMemory(cudaStream_t stream, size_t bytes) : stream_(stream) {
    void* start = nullptr;
    const cudaError_t status = cudaMalloc(&start, bytes);
    if (status == cudaErrorMemoryAllocation) {
      cudaGetLastError();  // Clears it, so that a plugin's next launch does not report it.
      throw Unsupported(concat("the device cannot allocate ", bytes, " bytes"));
    }
    check_cuda(status, "cudaMalloc");
    start_.reset(static_cast<std::byte*>(start));
  }

  Address get_subbuffer(size_t offset, size_t /*bytes*/) override { return get_address(offset); }
  void write(size_t offset, std::span<const std::byte> from) override {
    check_cuda(cudaMemcpyAsync(get_address(offset), from.data(), from.size(),
                               cudaMemcpyHostToDevice, stream_),
               "cudaMemcpyAsync");
  }
  void read(size_t offset, std::span<std::byte> to) override {
    check_cuda(
        cudaMemcpyAsync(to.data(), get_address(offset), to.size(), cudaMemcpyDeviceToHost, stream_),
        "cudaMemcpyAsync");
  }
  void fill(size_t offset, size_t bytes, std::byte value) override {
    check_cuda(cudaMemsetAsync(get_address(offset), static_cast<int>(value), bytes, stream_),
               "cudaMemsetAsync");
  }

 private:
  std::byte* get_address(size_t offset) const { return start_.get() + offset; }

  cudaStream_t stream_;
  Owned<std::byte*, cudaFree> start_;
};

// Holds the stream for its lifetime.
class StreamHold {
 public:
  StreamHold(cudaStream_t stream, HoldFlags* flags) : flags_(flags) {
    flags->released = 0;
    void* on_device = nullptr;
    check_cuda(cudaHostGetDevicePointer(&on_device, flags, 0), "cudaHostGetDevicePointer");
    check_cuda(hold_stream(stream, static_cast<HoldFlags*>(on_device)), "cudaLaunchKernel");
  }
  StreamHold(const StreamHold&) = delete;
  ~StreamHold() { flags_->released = 1; }

 private:
  HoldFlags* flags_;
};

// Returns the driver's version.
int require_device(int index) {
  int driver = 0;
  check_cuda(cudaDriverGetVersion(&driver), "cudaDriverGetVersion");
  decline_unless(driver > 0, "no NVIDIA driver is installed");
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  decline_unless(status != cudaErrorInsufficientDriver, "the driver is for CUDA ",
                 format_cuda_version(driver), ", and this build needs ",
                 format_cuda_version(CUDART_VERSION));
  decline_unless(status == cudaSuccess, cudaGetErrorString(status));
  decline_unless(index >= 0 && index < count, "no CUDA device ", index, ": this machine has ",
                 count);
  return driver;
}

Properties read_properties(const cudaDeviceProp& device, int index, int driver) {
  // CUDA 13 took the clocks out of cudaDeviceProp.
  const auto get_megahertz = [index](cudaDeviceAttr clock) {
    int kilohertz = 0;
    check_cuda(cudaDeviceGetAttribute(&kilohertz, clock, index), "cudaDeviceGetAttribute");
    return kilohertz / 1000;
  };
  return {
      .description =
          concat(device.name, ", driver for CUDA ", format_cuda_version(driver), ", ",
                 device.multiProcessorCount, " units at ", get_megahertz(cudaDevAttrClockRate),
                 " MHz, memory at ", get_megahertz(cudaDevAttrMemoryClockRate), " MHz"),
      .units = device.multiProcessorCount,
      .cache_bytes = static_cast<size_t>(device.l2CacheSize),
      .local_bytes = device.sharedMemPerBlock,
  };
}

}  // namespace

void check_cuda(cudaError_t status, std::string_view call) {
  if (status == cudaSuccess) return;
  throw std::runtime_error(
      concat(call, ": ", cudaGetErrorString(status), " (", cudaGetErrorName(status), ")"));
}

std::string format_cuda_version(int version) {
  return concat(version / 1000, ".", version % 1000 / 10);
}

CudaDevice::CudaDevice(int index) {
  const int driver = require_device(index);
  check_cuda(cudaSetDevice(index), "cudaSetDevice");
  cudaDeviceProp device{};
  check_cuda(cudaGetDeviceProperties(&device, index), "cudaGetDeviceProperties");
  compute_capability_ = concat(device.major, ".", device.minor);
  properties_ = read_properties(device, index, driver);

  // A blocking stream, so that its events also wait for work left on the default stream.
  cudaStream_t stream = nullptr;
  check_cuda(cudaStreamCreate(&stream), "cudaStreamCreate");
  stream_.reset(stream);
  for (auto* owner : {&start_, &stop_}) {
    cudaEvent_t event = nullptr;
    check_cuda(cudaEventCreate(&event), "cudaEventCreate");
    owner->reset(event);
  }
  void* flags = nullptr;
  check_cuda(cudaHostAlloc(&flags, sizeof(HoldFlags), cudaHostAllocMapped), "cudaHostAlloc");
  flags_.reset(static_cast<HoldFlags*>(flags));
}

std::unique_ptr<Memory> CudaDevice::allocate(size_t bytes) {
  return std::make_unique<CudaMemory>(stream(), bytes);
}

void CudaDevice::copy(Address from, Address to, size_t bytes) {
  check_cuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream()),
             "cudaMemcpyAsync");
}

void CudaDevice::synchronize() {
  // A launch written with <<< >>> reports its error nowhere else.
  check_cuda(cudaGetLastError(), "a launch");
  check_cuda(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
}

// Writing alone would leave the cache full of dirty lines, and the timed run would pay to write
// them back. Reading replaces them with clean ones.
void CudaDevice::flush_cache(Memory& buffer, size_t bytes) {
  Device::flush_cache(buffer, bytes);
  check_cuda(read_memory(stream(), buffer.get_subbuffer(0, bytes), bytes), "cudaLaunchKernel");
}

double CudaDevice::time_between_events(const std::function<void()>& queue_work, bool hold) {
  flags_->timed_out = 0;
  {
    const auto held = hold ? std::make_unique<StreamHold>(stream(), flags_.get()) : nullptr;
    check_cuda(cudaEventRecord(start_.get(), stream()), "cudaEventRecord");
    queue_work();
    check_cuda(cudaEventRecord(stop_.get(), stream()), "cudaEventRecord");
  }
  synchronize();
  if (flags_->timed_out != 0) throw HoldTimedOut();
  float milliseconds = 0;
  check_cuda(cudaEventElapsedTime(&milliseconds, start_.get(), stop_.get()),
             "cudaEventElapsedTime");
  return milliseconds * 1e-3;
}

}  // namespace kernelgold::device
