// The shared GPU kernels on any OpenCL 1.2 device.
#include "engines/opencl/opencl_backend.hpp"
#include "gpu/kernel_engine.hpp"

KERNELGOLD_ENGINE("opencl", kernelgold::gpu::BackendEngine<kernelgold::opencl::OpenClBackend>)
