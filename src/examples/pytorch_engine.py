"""PyTorch's eager operators: --engine pytorch_engine.py, or pytorch_engine.py:cuda on a GPU.

The cuda variant has not been run on a GPU.
"""

import warnings
from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np
import torch
from torch.nn import functional

import kernelgold_engine as kg

Kernel = Callable[[torch.Tensor], torch.Tensor | Sequence[torch.Tensor]]

warnings.filterwarnings("ignore", "The given NumPy array is not writable")


def view_as_tensor(array: kg.Array) -> torch.Tensor:
    """Shares the memory and strides of `array`, so channels last is `torch.channels_last`."""
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view(np.uint16)).view(torch.bfloat16)
    return torch.from_numpy(array)


@cache
def get_cache_flush_buffer(device: torch.device) -> torch.Tensor:
    size = 2 * torch.cuda.get_device_properties(device).L2_cache_size
    return torch.empty(size, dtype=torch.uint8, device=device)


class HostPlan(kg.Plan):
    """PyTorch allocates its results, so they are copied out after the timing."""

    def __init__(self, kernel: Kernel, declaration: kg.Declaration, device: torch.device) -> None:
        self.kernel, self.declaration, self.device = kernel, declaration, device

    def bind(self, buffers: kg.Buffers) -> None:
        self.x = view_as_tensor(buffers.x).to(self.device)
        self.outputs = [view_as_tensor(output) for output in buffers.outputs]

    def run(self) -> None:
        self.result = self.kernel(self.x)

    def fetch(self) -> None:
        results = [self.result] if isinstance(self.result, torch.Tensor) else self.result
        for output, result in zip(self.outputs, results, strict=True):
            if result.shape != output.shape:
                raise ValueError(f"result shape is {result.shape}, expected {output.shape}")
            output.copy_(result)


class CudaPlan(HostPlan):
    def sync(self) -> None:
        torch.cuda.synchronize()

    def timed_run(self, cold: bool) -> float:
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        if cold:
            get_cache_flush_buffer(self.device).zero_()
        # Occupy the device for a millisecond, so that the kernel is queued before the start event.
        torch.cuda._sleep(2_000_000)
        start.record()
        self.run()
        end.record()
        end.synchronize()
        return start.elapsed_time(end) / 1000


def add_activation(kernel: Kernel, activation: kg.Activation | None) -> Kernel:
    if not activation:
        return kernel
    if activation.is_relu:
        return lambda x: kernel(x).relu_()
    return lambda x: kernel(x).clamp_(*activation)


def make_pool_kernel(op: kg.Pool) -> Kernel:
    window = op.window

    def get_function(name: str) -> Callable[..., torch.Tensor]:
        return getattr(functional, f"{name}_pool{window.rank}d")

    kg.decline_unless(op.kind != "rms", "no root mean square")
    if "window" not in op.attributes and op.kind != "l2":
        name = "adaptive_max" if op.kind == "max" else "adaptive_avg"
        return partial(get_function(name), output_size=op.y.shape[2:])
    kg.decline_unless(not window.adaptive, "no adaptive l2 pooling")

    pads = window.pads_begin
    kg.decline_unless(pads == window.pads_end, "no uneven padding in pooling")
    kg.decline_unless(np.all(2 * np.array(pads) <= window.extents), "padding over half the window")
    last_starts = (np.array(op.y.shape[2:]) - 1) * window.strides - pads
    kg.decline_unless(np.all(last_starts < op.x.shape[2:]), "a window starts beyond the input")
    arguments = {
        "kernel_size": window.extents,
        "stride": window.strides,
        "ceil_mode": op.attributes.get("rounding", "floor") != "floor"
        and "auto_pad" not in op.attributes,
    }
    if op.kind == "max":
        return partial(get_function("max"), padding=pads, dilation=window.dilations, **arguments)
    kg.decline_unless(max(window.dilations) == 1, "dilation only in max pooling")
    if window.rank == 3:
        kg.decline_unless(op.x.dtype == "f32", "avg_pool3d has no 16-bit types on the CPU")
        fits = np.all(np.array(op.x.shape[2:]) >= window.extents)
        kg.decline_unless(fits, "avg_pool3d needs an input as large as its window")
    if op.kind == "average":
        return partial(
            get_function("avg"), padding=pads, count_include_pad=op.count_padding, **arguments
        )
    kg.decline_unless(not any(pads), "no padding in l2 pooling")
    if window.rank == 1:
        arguments["kernel_size"] = window.extents[0]
    return partial(get_function("lp"), norm_type=2, **arguments)


class PyTorch(kg.Engine):
    name = "pytorch"
    library = f"PyTorch {torch.__version__}"

    def __init__(self, options: kg.Options) -> None:
        super().__init__(options)
        torch.set_num_threads(options.threads)
        torch.set_grad_enabled(False)
        self.variants = ["cuda"] if torch.cuda.is_available() else []
        self.offloads = options.variant == "cuda"
        self.torch_device = torch.device("cpu")
        if self.offloads:
            kg.decline_unless(self.variants, "PyTorch finds no CUDA device")
            self.torch_device = torch.device("cuda", options.device)
            torch.cuda.set_device(self.torch_device)
            self.device = torch.cuda.get_device_name()
            torch.backends.cudnn.conv.fp32_precision = "ieee"  # Its default is TF32.

    def make_plan(self, kernel: Kernel, **declaration_fields: object) -> kg.Plan:
        plan_type = CudaPlan if self.offloads else HostPlan
        return plan_type(kernel, kg.Declaration(**declaration_fields), self.torch_device)

    def split(self, op: kg.Split) -> kg.Plan:
        if op.stacked:
            return self.make_plan(lambda x: torch.stack(x.split(op.sizes, op.axis)))
        return self.make_plan(lambda x: torch.split_with_sizes_copy(x, op.sizes, op.axis))

    def pool(self, op: kg.Pool) -> kg.Plan:
        kg.decline_unless(op.x.is_float, "only floats")
        return self.make_plan(add_activation(make_pool_kernel(op), op.activation))

    def conv(self, op: kg.Conv) -> kg.Plan:
        kg.decline_unless(op.x.is_float, "only floats")
        window = op.window
        weights = view_as_tensor(op.weights.data).to(self.torch_device)
        if op.x.channels_last:
            weights = weights.movedim(1, -1).contiguous().movedim(-1, 1)
        convolve = partial(
            getattr(functional, f"conv{window.rank}d"),
            weight=weights,
            bias=view_as_tensor(op.bias.data).to(self.torch_device) if op.bias else None,
            stride=window.strides,
            dilation=window.dilations,
            groups=op.groups,
        )
        # Asymmetric padding is a separate operation, as it is for PyTorch's padding="same".
        pads = np.column_stack([window.pads_begin, window.pads_end])[::-1].ravel().tolist()
        kernel = (
            partial(convolve, padding=window.pads_begin)
            if window.pads_begin == window.pads_end
            else lambda x: convolve(functional.pad(x, pads))
        )
        # PyTorch does not report which cuDNN algorithm it chose, so declare the least accurate.
        on_gpu = {"algorithm_class": "fft", "rounds_before_bias": True, "nondeterministic": True}
        on_cpu = {"flushes_subnormals": op.x.dtype == "bf16"}  # As x86's bf16 instructions do.
        return self.make_plan(
            add_activation(kernel, op.activation), **on_gpu if self.offloads else on_cpu
        )
