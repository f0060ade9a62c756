#include "device/opencl_device.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "kernelgold/errors.hpp"

namespace kernelgold::device {
namespace {

class OpenClMemory : public Memory {
 public:
  OpenClMemory(cl::CommandQueue queue, cl::Buffer buffer)
      : queue_(std::move(queue)), buffer_(std::move(buffer)) {}

  Address get_subbuffer(size_t offset, size_t bytes) override {
    const cl_buffer_region region{offset, bytes};
    cl_int status = CL_SUCCESS;
    parts_.push_back(
        buffer_.createSubBuffer(CL_MEM_READ_WRITE, CL_BUFFER_CREATE_TYPE_REGION, &region, &status));
    check_opencl(status, "clCreateSubBuffer");
    return parts_.back().get();
  }
  void write(size_t offset, std::span<const std::byte> from) override {
    check_opencl(queue_.enqueueWriteBuffer(buffer_, CL_FALSE, offset, from.size(), from.data()),
                 "clEnqueueWriteBuffer");
  }
  void read(size_t offset, std::span<std::byte> to) override {
    check_opencl(queue_.enqueueReadBuffer(buffer_, CL_FALSE, offset, to.size(), to.data()),
                 "clEnqueueReadBuffer");
  }
  void fill(size_t offset, size_t bytes, std::byte value) override {
    check_opencl(queue_.enqueueFillBuffer(buffer_, static_cast<cl_uchar>(value), offset, bytes),
                 "clEnqueueFillBuffer");
  }

 private:
  cl::CommandQueue queue_;
  cl::Buffer buffer_;
  std::vector<cl::Buffer> parts_;
};

// Commands queued behind it wait until it is destroyed, by an exception too.
class QueueHold {
 public:
  QueueHold(const cl::Context& context, const cl::CommandQueue& queue) {
    cl_int status = CL_SUCCESS;
    released_ = cl::UserEvent(context, &status);
    check_opencl(status, "clCreateUserEvent");
    const std::vector<cl::Event> awaited{released_};
    check_opencl(queue.enqueueBarrierWithWaitList(&awaited), "clEnqueueBarrierWithWaitList");
  }
  QueueHold(const QueueHold&) = delete;
  ~QueueHold() { released_.setStatus(CL_COMPLETE); }

 private:
  cl::UserEvent released_;
};

bool is_gpu(const cl::Device& device) {
  return (device.getInfo<CL_DEVICE_TYPE>() & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_CPU)) ==
         CL_DEVICE_TYPE_GPU;
}

cl::Device find_device(int index) {
  std::vector<cl::Platform> platforms;
  cl::Platform::get(&platforms);
  decline_unless(!platforms.empty(), "no OpenCL driver is installed (PoCL is one for CPUs)");
  std::vector<cl::Device> devices;
  for (const cl::Platform& platform : platforms) {
    std::vector<cl::Device> found;
    platform.getDevices(CL_DEVICE_TYPE_ALL, &found);
    devices.insert(devices.end(), found.begin(), found.end());
  }
  decline_unless(index >= 0 && index < std::ssize(devices), "no OpenCL device ", index,
                 ": this machine has ", devices.size());
  std::ranges::stable_partition(devices, is_gpu);
  return devices[index];
}

cl_ulong get_end_time(const cl::Event& event) {
  cl_ulong nanoseconds = 0;
  check_opencl(event.getProfilingInfo(CL_PROFILING_COMMAND_END, &nanoseconds),
               "clGetEventProfilingInfo");
  return nanoseconds;
}

}  // namespace

void check_opencl(cl_int status, std::string_view call) {
  if (status != CL_SUCCESS) throw std::runtime_error(concat(call, ": OpenCL error ", status));
}

OpenClDevice::OpenClDevice(int index) : device_(find_device(index)) {
  cl_int status = CL_SUCCESS;
  context_ = cl::Context(device_, nullptr, nullptr, nullptr, &status);
  check_opencl(status, "clCreateContext");
  queue_ = cl::CommandQueue(context_, device_, CL_QUEUE_PROFILING_ENABLE, &status);
  check_opencl(status, "clCreateCommandQueue");

  const auto units = static_cast<int>(device_.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>());
  properties_ = {
      .description = concat(device_.getInfo<CL_DEVICE_NAME>(), ", driver ",
                            device_.getInfo<CL_DRIVER_VERSION>(), ", ", units, " units at ",
                            device_.getInfo<CL_DEVICE_MAX_CLOCK_FREQUENCY>(), " MHz"),
      .units = units,
      .cache_bytes = device_.getInfo<CL_DEVICE_GLOBAL_MEM_CACHE_SIZE>(),
      .local_bytes = device_.getInfo<CL_DEVICE_LOCAL_MEM_SIZE>(),
      .is_gpu = is_gpu(device_),
  };
}

cl::Program OpenClDevice::build(const std::string& source, const std::string& options) const {
  cl_int status = CL_SUCCESS;
  cl::Program program(context_, source, false, &status);
  check_opencl(status, "clCreateProgramWithSource");
  if (program.build({device_}, options.c_str()) != CL_SUCCESS) {
    throw std::runtime_error("clBuildProgram: " +
                             program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(device_));
  }
  return program;
}

std::unique_ptr<Memory> OpenClDevice::allocate(size_t bytes) {
  const cl_ulong max_allocation_bytes = device_.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>();
  decline_unless(bytes <= max_allocation_bytes, "it needs a buffer of ", bytes,
                 " bytes, and the device allows ", max_allocation_bytes);
  cl_int status = CL_SUCCESS;
  cl::Buffer buffer(context_, CL_MEM_READ_WRITE, bytes, nullptr, &status);
  decline_unless(status != CL_MEM_OBJECT_ALLOCATION_FAILURE, "the device cannot allocate ", bytes,
                 " bytes");
  check_opencl(status, "clCreateBuffer");
  return std::make_unique<OpenClMemory>(queue_, std::move(buffer));
}

void OpenClDevice::copy(Address from, Address to, size_t bytes) {
  check_opencl(clEnqueueCopyBuffer(queue_.get(), static_cast<cl_mem>(from), static_cast<cl_mem>(to),
                                   0, 0, bytes, 0, nullptr, nullptr),
               "clEnqueueCopyBuffer");
}

void OpenClDevice::synchronize() { check_opencl(queue_.finish(), "clFinish"); }

double OpenClDevice::time_between_events(const std::function<void()>& queue_work, bool hold) {
  cl::Event start;
  cl::Event stop;
  {
    const auto held = hold ? std::make_unique<QueueHold>(context_, queue_) : nullptr;
    check_opencl(queue_.enqueueMarkerWithWaitList(nullptr, &start), "clEnqueueMarkerWithWaitList");
    queue_work();
    check_opencl(queue_.enqueueMarkerWithWaitList(nullptr, &stop), "clEnqueueMarkerWithWaitList");
  }
  synchronize();
  return static_cast<double>(get_end_time(stop) - get_end_time(start)) * 1e-9;
}

}  // namespace kernelgold::device
