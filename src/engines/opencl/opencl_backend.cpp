#include "engines/opencl/opencl_backend.hpp"

#include <utility>

#include "kernel_texts.hpp"
#include "kernelgold/errors.hpp"

namespace kernelgold::opencl {
namespace {

using device::check_opencl;
using gpu::Source;

// In the order of Source.
constexpr std::array source_texts{
    texts::split,     texts::pool_window, texts::pool_strip,       texts::conv_strip,
    texts::conv_gemm, texts::conv_slices, texts::conv_tensor_core, texts::winograd};

}  // namespace

OpenClBackend::OpenClBackend(int device_index, std::string warp_tiles)
    : device_(device_index),
      fp_config_(device_.handle().getInfo<CL_DEVICE_SINGLE_FP_CONFIG>()),
      warp_tiles_(std::move(warp_tiles)) {
  decline_unless(device_.handle().getInfo<CL_DEVICE_MAX_WORK_GROUP_SIZE>() >= gpu::GROUP_THREADS,
                 "the kernels need work-groups of ", gpu::GROUP_THREADS);
}

gpu::Target OpenClBackend::get_target() const {
  return {.units = device_.properties().units,
          .local_bytes = device_.properties().local_bytes,
          .tensor_cores = !warp_tiles_.empty(),
          .flushes_subnormals = (fp_config_ & CL_FP_DENORM) == 0,
          // A CPU has few threads to hide latency with, and its caches and prefetchers do that.
          .load_cycles = device_.properties().is_gpu ? gpu::Target{}.load_cycles : 0};
}

std::string OpenClBackend::get_library() const {
  return device_.handle().getInfo<CL_DEVICE_VERSION>();
}

void OpenClBackend::load(size_t kernel) {
  if (kernels_[kernel].get() != nullptr) return;
  const auto [source, type, first_option, second_option] = gpu::all_kernels[kernel];
  const int element_bytes = type == gpu::F32 ? 4 : type == gpu::BYTE ? 1 : 2;
  const bool divides_exactly = (fp_config_ & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
  const std::string options =
      concat("-cl-std=CL1.2 -w -DTYPE=", type, " -DELEMENT_BYTES=", element_bytes,
             " -DFIRST_OPTION=", first_option, " -DSECOND_OPTION=", second_option,
             " -DON_GPU=", device_.properties().is_gpu,
             divides_exactly ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
  const std::string text =
      concat(texts::prelude, source == Source::conv_tensor_core ? warp_tiles_ : "",
             source_texts.at(std::to_underlying(source)), texts::entry);
  cl_int status = CL_SUCCESS;
  kernels_[kernel] = cl::Kernel(device_.build(text, options), "entry", &status);
  check_opencl(status, "clCreateKernel");
}

void OpenClBackend::launch(const gpu::Launch& launch) {
  cl::Kernel& kernel = kernels_[launch.kernel];
  cl_uint index = 0;
  const auto set_next_argument = [&](const void* value, size_t bytes) {
    check_opencl(kernel.setArg(index++, bytes, value), "clSetKernelArg");
  };
  set_next_argument(launch.arguments.data(), launch.arguments.size());
  set_next_argument(&launch.origin, sizeof(launch.origin));
  const auto& [source, weights, table, filters, target] = launch.operands;
  for (const device::Address buffer : {source, weights, table, filters, target}) {
    set_next_argument(&buffer, sizeof(buffer));
  }
  const size_t threads = gpu::GROUP_THREADS;
  check_opencl(
      device_.queue().enqueueNDRangeKernel(kernel, cl::NullRange, launch.groups * threads, threads),
      "clEnqueueNDRangeKernel");
}

}  // namespace kernelgold::opencl
