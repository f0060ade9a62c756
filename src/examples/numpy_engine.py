"""A minimal engine: kernelgold check --engine numpy_engine.py"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import kernelgold_engine as kg


def extract_windows(x: kg.Array, window: kg.Window, padding: float) -> kg.Array:
    """Returns a view whose axes are the batch, the channels, the output positions and the taps."""
    ends = np.add(window.pads_end, np.maximum(window.overhang, 0))
    pads = [(0, 0), (0, 0), *zip(window.pads_begin, ends, strict=True)]
    padded = np.pad(x.astype(np.float32, copy=False), pads, constant_values=padding)
    spans = (np.array(window.extents) - 1) * window.dilations + 1
    all_windows = sliding_window_view(padded, spans, tuple(range(2, x.ndim)))
    steps = window.strides + window.dilations
    return all_windows[..., *(slice(None, None, step) for step in steps)]


class NumPy(kg.Engine):
    name = "numpy"
    library = f"NumPy {np.__version__}"

    def split(self, op: kg.Split) -> kg.Function:
        split_indices = np.cumsum(op.sizes[:-1], dtype=int)

        def run_kernel(x: kg.Array, *outputs: kg.Array) -> None:
            targets = outputs[0] if op.stacked else outputs
            for target, part in zip(targets, np.split(x, split_indices, op.axis), strict=True):
                np.copyto(target, part)

        return kg.Function(run_kernel)

    def pool(self, op: kg.Pool) -> kg.Function:
        kg.decline_unless(op.x.is_float and op.kind == "max", "only float max pooling")
        kg.decline_unless(not op.window.adaptive, "no irregular bins")

        def run_kernel(x: kg.Array, y: kg.Array) -> None:
            maxima = extract_windows(x, op.window, -np.inf).max(tuple(range(-op.window.rank, 0)))
            y[...] = maxima.clip(*op.activation) if op.activation else maxima

        return kg.Function(run_kernel)

    def conv(self, op: kg.Conv) -> kg.Function:
        kg.decline_unless(op.x.is_float, "only floats")
        filters = op.weights.data.astype(np.float32).reshape(op.groups, -1, count_terms(op))
        bias = op.bias.data.astype(np.float32).reshape(op.groups, -1, 1) if op.bias else 0
        positions = range(2, 2 + op.window.rank)

        def run_kernel(x: kg.Array, y: kg.Array) -> None:
            windows = extract_windows(x, op.window, 0)
            columns = np.moveaxis(windows, positions, range(-len(positions), 0))
            sums = filters @ columns.reshape(len(x), op.groups, count_terms(op), -1) + bias
            y[...] = (sums.clip(*op.activation) if op.activation else sums).reshape(y.shape)

        return kg.Function(run_kernel, kg.Declaration(algorithm="im2col"))


def count_terms(op: kg.Conv) -> int:
    return int(np.prod(op.weights.shape[1:]))
