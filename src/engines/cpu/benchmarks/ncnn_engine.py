"""ncnn's f32 convolution as an engine, without overhead: only the layer's `forward` is timed.

The input is already in ncnn's packed layout and the output stays in it. Weights are packed
beforehand, with the shapes known, and all memory comes from pools.
"""

import tempfile
from pathlib import Path

import ncnn
import numpy as np

from kernelgold_engine import Declaration, Engine, Plan, decline_unless


def choose_elempack(channels):
    """Returns the channels per packed element that a network would pass to the layer."""
    flags = Path("/proc/cpuinfo").read_text().split()
    max_elempack = 16 if "avx512f" in flags else 8 if "avx" in flags else 4
    return next(size for size in (16, 8, 4, 1) if size <= max_elempack and channels % size == 0)


def format_network(op):
    """Returns a one-layer network in ncnn's .param format."""
    window = op.window
    parameters = {0: op.y.shape[1], 5: int(op.bias is not None), 6: op.weights.data.size}
    for (height, width), values in {
        (11, 1): window.extents,
        (12, 2): window.dilations,
        (13, 3): window.strides,
        (14, 4): window.pads_begin,
        (16, 15): window.pads_end,
    }.items():
        parameters[height], parameters[width] = values
    kind = "Convolution"
    if op.groups > 1:
        kind, parameters[7] = "ConvolutionDepthWise", op.groups

    def format_shape_hint(tensor):
        _, channels, height, width = tensor.shape
        return f"-23330=4,3,{width},{height},{channels}"

    settings = " ".join(f"{key}={value}" for key, value in parameters.items())
    x_hint, y_hint = format_shape_hint(op.x), format_shape_hint(op.y)
    return f"7767517\n2 2\nInput x 0 1 x {x_hint}\n{kind} y 1 1 x y {y_hint} {settings}\n"


class ConvPlan(Plan):
    def __init__(self, op, threads):
        self.pools = ncnn.UnlockedPoolAllocator(), ncnn.PoolAllocator()
        self.net = ncnn.Net()
        self.option = self.net.opt
        self.option.num_threads = threads
        self.option.blob_allocator, self.option.workspace_allocator = self.pools
        for name in ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_storage"):
            setattr(self.option, f"use_{name}", False)
        with tempfile.NamedTemporaryFile() as model:
            model.write(bytes(4))  # The tag for f32 weights.
            for constant in filter(None, (op.weights, op.bias)):
                model.write(constant.data.tobytes())
            model.flush()
            failed = self.net.load_param_mem(format_network(op)) or self.net.load_model(model.name)
        decline_unless(not failed, "ncnn could not load the layer")
        self.layer = self.net.layers()[1]
        if op.window.extents == (3, 3) and op.window.strides == (1, 1):
            self.declaration = Declaration("Winograd", "winograd", tile=(1, 6, 6))

    def bind(self, buffers):
        super().bind(buffers)
        elempack = choose_elempack(buffers.x.shape[1])
        images = [np.array(image, order="C") for image in buffers.x]
        self.blob_pairs = [
            (ncnn.convert_packing(ncnn.Mat(image).clone(), elempack), ncnn.Mat())
            for image in images
        ]

    def run(self):
        for source, result in self.blob_pairs:
            # Keyword arguments select the overload, because a Mat also converts to a list.
            self.layer.forward(bottom_blob=source, top_blob=result, opt=self.option)

    def fetch(self):
        for output, (_, result) in zip(self.buffers.y, self.blob_pairs, strict=True):
            unpacked = ncnn.convert_packing(result, 1)
            output[...] = unpacked.numpy()

    def __del__(self):
        # Every Mat must be returned to its pool before the pools are destroyed.
        self.blob_pairs = []
        self.net.clear()


class Ncnn(Engine):
    name = "ncnn"
    library = f"ncnn {ncnn.__version__}"

    def conv(self, op):
        decline_unless(op.x.dtype == "f32" and op.window.rank == 2, "only 2-D f32")
        decline_unless(op.activation is None, "no activation")
        return ConvPlan(op, self.options.threads)
