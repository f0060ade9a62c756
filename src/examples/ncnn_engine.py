"""ncnn on the CPU in f32, with one network per problem: --engine ncnn_engine.py

The variant `winograd` allows Winograd's algorithm, as ncnn does by default.
"""

import math
from functools import partial

import ncnn
import numpy as np

import kernelgold_engine as kg

# Layer parameter IDs, from ncnn's docs/developer-guide/operators.md. Each tuple has the IDs for the
# width, the height and the depth.
Parameters = dict[int, object]
CONV_KEYS = {
    "extents": (1, 11, 21),
    "dilations": (2, 12, 22),
    "strides": (3, 13, 23),
    "pads_begin": (4, 14, 24),
    "pads_end": (15, 16, 17),
}
POOL_KEYS = {
    "extents": (1, 11, 21),
    "strides": (2, 12, 22),
    "pads_begin": (3, 13, 23),
    "pads_end": (14, 15, 16),
}
ADAPTIVE_KEYS = (8, 18, 28)
ARRAY_KEY = -23300  # An array parameter's key is ARRAY_KEY minus its ID.
RANK_SUFFIXES = {1: "1D", 2: "", 3: "3D"}


def get_window_parameters(window: kg.Window, keys: dict[str, tuple[int, ...]]) -> Parameters:
    return {
        key: value
        for field, numbers in keys.items()
        for key, value in zip(numbers, reversed(getattr(window, field)), strict=False)
    }


def format_layer(kind: str, source: str, results: list[str], parameters: Parameters) -> str:
    settings = [f"{key}={value}" for key, value in parameters.items()]
    return " ".join([kind, results[0], "1", str(len(results)), source, *results, *settings])


def format_activated_layers(
    kind: str, parameters: Parameters, activation: kg.Activation | None
) -> list[str]:
    if not activation:
        return [format_layer(kind, "x", ["y"], parameters)]
    max_float = float(np.finfo(np.float32).max)
    limits = {
        key: f"{np.clip(limit, -max_float, max_float):.9e}" for key, limit in enumerate(activation)
    }
    activation_layer = (
        ("ReLU", "sum", ["y"], {}) if activation.is_relu else ("Clip", "sum", ["y"], limits)
    )
    return [format_layer(kind, "x", ["sum"], parameters), format_layer(*activation_layer)]


def has_clip(op: kg.Pool | kg.Conv) -> bool:
    """Whether `op` needs a Clip layer, which replaces NaN with one of its bounds."""
    return bool(op.activation and not op.activation.is_relu)


class NetworkPlan(kg.Plan):
    """ncnn pads each channel and has no batch, so `bind` repacks the images and `run` loops."""

    def __init__(self, net: ncnn.Net, results: list[str], declaration: kg.Declaration) -> None:
        self.net, self.results, self.declaration = net, results, declaration

    def bind(self, buffers: kg.Buffers) -> None:
        self.outputs = buffers.outputs
        self.images = [ncnn.Mat(image).clone() for image in np.array(buffers.x, order="C")]

    def run(self) -> None:
        self.extracted = []
        for image in self.images:
            with self.net.create_extractor() as extractor:
                extractor.input("x", image)
                self.extracted.append([extractor.extract(name) for name in self.results])

    def fetch(self) -> None:
        for index, results in enumerate(self.extracted):
            for output, (status, result) in zip(self.outputs, results, strict=True):
                if status != 0:
                    raise RuntimeError(f"extract returned {status}")
                values = result.numpy()
                if values.squeeze().shape != output[index].squeeze().shape:
                    raise ValueError(f"result shape is {values.shape}, expected {output.shape[1:]}")
                output[index] = values.reshape(output.shape[1:])


class Ncnn(kg.Engine):
    name = "ncnn"
    library = f"ncnn {ncnn.__version__}"
    variants = ("winograd",)

    def make_plan(
        self,
        x: kg.Tensor,
        layers: list[str],
        results: tuple[str, ...] = ("y",),
        weights: bytes = b"",
        **declaration_fields: object,
    ) -> NetworkPlan:
        kg.decline_unless(x.dtype == "f32", "only f32")
        kg.decline_unless(not x.channels_last, "only channels first")
        net = ncnn.Net()
        options = net.opt
        options.num_threads = self.options.threads
        options.use_winograd_convolution = self.options.variant == "winograd"
        options.use_fp16_packed = options.use_fp16_storage = options.use_fp16_arithmetic = False
        options.use_bf16_storage = False
        blobs = len(layers) + len(results)
        text = "\n".join(["7767517", f"{len(layers) + 1} {blobs}", "Input x 0 1 x", *layers])
        if net.load_param_mem(text) != 0 or net.load_model_mem(weights):
            raise RuntimeError(f"ncnn could not load this network:\n{text}")
        plan = NetworkPlan(
            net, list(results), kg.Declaration(flushes_subnormals=True, **declaration_fields)
        )
        plan.weights = weights  # ncnn keeps a pointer into this buffer.
        return plan

    def split(self, op: kg.Split) -> kg.Plan:
        kg.decline_unless(not op.stacked and op.axis > 0, "no stacked or batch-axis split")
        kg.decline_unless(len(op.x.shape) <= 5, "no more than four axes besides the batch")
        kg.decline_unless(all(op.sizes) and math.prod(op.x.shape), "no empty tensor")
        names = [output.name for output in op.outputs]
        sizes = ",".join(map(str, (len(op.sizes), *op.sizes)))
        slices = format_layer("Slice", "x", names, {ARRAY_KEY: sizes, 1: op.axis - 1})
        return self.make_plan(op.x, [slices], tuple(names))

    def pool(self, op: kg.Pool) -> kg.Plan:
        window = op.window
        kg.decline_unless(op.kind in ("max", "average"), "only max and average pooling")
        kg.decline_unless(max(window.dilations) == 1, "no dilation in pooling")
        parameters: Parameters = {0: int(op.kind == "average")}
        if op.attributes.get("global"):
            parameters[4] = 1
        elif "adaptive" in op.attributes:
            parameters |= {7: 1} | dict(zip(ADAPTIVE_KEYS, op.y.shape[:1:-1], strict=False))
        else:
            # ncnn's "full" padding keeps every last window, and its divisor counts the overhang.
            counts_padding = op.count_padding and op.kind == "average"
            kg.decline_unless(
                not (window.ceil_mode and counts_padding), "counted padding in a ceil mode"
            )
            unused_inputs = np.negative(window.overhang)
            drops_window = np.any(
                unused_inputs > 0 if window.ceil_mode else unused_inputs >= window.strides
            )
            kg.decline_unless(not drops_window, "a ceil mode that drops a window")
            parameters |= get_window_parameters(window, POOL_KEYS)
            parameters |= {5: int(not window.ceil_mode), 6: int(counts_padding)}
        kind = "Pooling" + RANK_SUFFIXES[window.rank]
        layers = format_activated_layers(kind, parameters, op.activation)
        return self.make_plan(op.x, layers, drops_nan=op.kind == "max" or has_clip(op))

    def conv(self, op: kg.Conv) -> kg.Plan:
        window, weights = op.window, op.weights.data
        parameters = get_window_parameters(window, CONV_KEYS)
        parameters |= {0: len(weights), 5: int(bool(op.bias)), 6: weights.size, 7: op.groups}
        kind = "ConvolutionDepthWise" if op.groups > 1 else "Convolution"
        layers = format_activated_layers(
            kind + RANK_SUFFIXES[window.rank], parameters, op.activation
        )
        # A tag of four zero bytes marks the weights as f32. The bias has no tag.
        data = bytes(4) + weights.tobytes() + (op.bias.data.tobytes() if op.bias else b"")
        make_plan = partial(self.make_plan, op.x, layers, weights=data, drops_nan=has_clip(op))
        if not self.options.variant:
            return make_plan()
        is_dense = window.strides == window.dilations == (1, 1)
        kg.decline_unless(is_dense and window.extents == (3, 3), "only 3x3, stride 1, dilation 1")
        return make_plan(algorithm_class="winograd", tile=(1, 6, 6))
