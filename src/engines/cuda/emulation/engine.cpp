#include "engines/cuda/emulation/emulated_backend.hpp"
#include "gpu/kernel_engine.hpp"

KERNELGOLD_ENGINE("cuda_emulated",
                  kernelgold::gpu::BackendEngine<kernelgold::cuda::emulation::EmulatedBackend>)
