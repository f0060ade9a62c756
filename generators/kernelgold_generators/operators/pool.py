"""Pooling. Its windows are separable, so the reference reduces one axis at a time."""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from .. import keys
from ..errors import check_rule
from ..keys import Key, Settings, make_enum_parser
from ..problem import FLOAT_DTYPES, Array, Arrays, Problem, Tensor
from ..rng import Rng
from . import pool_factors, windows
from .definition import OperatorDef, make_data_tensor
from .exact_sums import get_max_term_bits
from .factors import Classes
from .pool_factors import KINDS, ROUNDINGS
from .windows import Axis

KEYS = {
    "kind": Key(make_enum_parser(KINDS), "{}", attribute=True, required=True),
    "window": Key(keys.parse_integers, "w{}", per_axis=True, attribute=True),
    "global": Key(keys.parse_flag, "global", default=0, attribute=True),
    "adaptive": Key(keys.parse_integers, "to{}", per_axis=True, attribute=True),
    **windows.KEYS,
    "count_padding": Key(keys.parse_flag, "counted", default=0, attribute=True),
    "rounding": Key(make_enum_parser(ROUNDINGS), "{}", default="floor", attribute=True),
    "requantize": Key(keys.parse_flag, "requantized", default=0),
}

SLIDING_WINDOW_KEYS = ("strides", "dilations", "pads_begin", "pads_end", "auto_pad", "rounding")
# 2 MB of float64: amortizes NumPy's call overhead, and fits the cache. It sets the order of the
# inexact sums of a longer window, and thereby their hashes.
BLOCK_ELEMENTS = 1 << 18


class Pool(OperatorDef):
    name = "pool"
    suite_keys = KEYS
    factor_model = pool_factors.MODEL
    sampling_weight = 3

    def infer_outputs(self, problem: Problem, settings: Settings) -> tuple[Tensor, ...]:
        x, attributes = problem.inputs[0], problem.attributes
        windows.validate_common_rules(problem)
        check_rule(x.dtype != "s32", "s32 cannot be pooled")
        axes = _resolve_axes(problem)
        if attributes["kind"] == "max" or "count_padding" not in attributes:
            check_rule(not any(map(_has_empty_window, axes)), "a window holds no input")
        shape = (*x.shape[:2], *(axis.output_size for axis in axes))
        return (make_data_tensor("y", x.dtype, shape),)

    def compute_outputs(self, problem: Problem, data: Arrays, grid_bits: int | None) -> list[Array]:
        x, kind, axes = problem.inputs[0], problem.attributes["kind"], _resolve_axes(problem)
        is_squared = self.squares_inputs(problem)
        max_bits = get_max_term_bits(self.count_terms(problem)) // (2 if is_squared else 1)
        has_exact_sums = grid_bits is not None and grid_bits <= max_bits
        reduction = MAX_REDUCTION if kind == "max" else _Reduction(np.add, 0, has_exact_sums)

        def load_input(stored: Array) -> Array:
            values = stored.astype(np.float64)
            if x.zero_point:
                values -= x.zero_point
            return np.square(values, out=values) if is_squared else values

        planes = data[0].reshape(-1, *x.shape[2:])
        result = np.empty((len(planes), *(axis.output_size for axis in axes)))
        block_size = max(BLOCK_ELEMENTS // max(planes.size // result.size, 1), 1)
        for plane_range, *block in windows.iter_blocks(result.shape, block_size):
            ranges = list(map(_get_input_range, axes, block))
            values = planes[plane_range, *ranges]
            for index, axis in enumerate(axes):
                values, offset = values.swapaxes(1, index + 1), ranges[index].start
                load: Callable[..., Array] = np.asarray if index else load_input
                values = reduction.reduce_axis(values, axis, block[index], offset, load)
                values = values.swapaxes(1, index + 1)
            if kind in ("average", "rms"):
                divisors = map(functools.partial(_compute_divisors, problem), axes, block)
                values /= functools.reduce(np.multiply.outer, divisors)
            target = result[plane_range, *block]
            np.multiply(np.sqrt(values) if is_squared else values, x.scale, out=target)
        return [result.reshape(problem.outputs[0].shape)]

    def draw_settings(self, rng: Rng, dtype: str) -> Settings:
        form = rng.draw_choice("global", "adaptive", *["window"] * 5)
        if form == "window":
            extents, settings = windows.draw_geometry(rng)
            settings["count_padding"] = rng.draw_bool(2)
            if rng.draw_bool(3):
                settings["rounding"] = rng.draw_choice("ceil", "ceil", "ceil_caffe", "ceil_keep")
        else:
            extents = windows.draw_extents(rng, rng.draw_choice(1, 2, 2, 3))
            bins = [rng.draw_extent(extent + 2) for extent in extents]
            settings = {form: bins if form == "adaptive" else True}
        settings |= windows.draw_activation_and_precision(rng, dtype)
        return settings | {
            "shape": [rng.draw_choice(1, 1, 2, 3), rng.draw_extent(5, 70), *extents],
            "kind": rng.draw_choice("max", "max", "average", "average", "l2", "rms"),
            "requantize": dtype not in FLOAT_DTYPES and rng.draw_bool(2),
        }

    def classify_problem(self, problem: Problem, settings: Settings, fill: str | None) -> Classes:
        return pool_factors.classify_problem(problem, settings, fill, _resolve_axes(problem))

    def draw_settings_in_classes(self, classes: Classes, rng: Rng) -> Settings:
        return pool_factors.draw_settings(classes, rng)

    def iter_simplifications(self, settings: Settings) -> Iterator[Settings]:
        return windows.iter_simplifications(settings, KEYS)

    def count_terms(self, problem: Problem) -> int:
        return math.prod(axis.kernel_size for axis in _resolve_axes(problem))

    def is_exact_output(self, problem: Problem, output: Tensor) -> bool:
        return problem.attributes["kind"] == "max" and output.dtype in FLOAT_DTYPES

    def has_dyadic_results(self, problem: Problem) -> bool:
        if problem.attributes["kind"] != "average":
            return bool(problem.attributes["kind"] == "max")
        axes = _resolve_axes(problem)
        divisors = (_compute_divisors(problem, axis, slice(0, axis.output_size)) for axis in axes)
        return not any(np.any(counts & (counts - 1)) for counts in divisors)

    def preserves_range(self, problem: Problem) -> bool:
        return bool(problem.attributes["kind"] != "l2")

    def squares_inputs(self, problem: Problem) -> bool:
        return problem.attributes["kind"] in ("l2", "rms")


class AdaptiveAxis(Axis):
    def get_input_indices(self, position: int) -> range:
        stop = -(-(position + 1) * self.input_size // self.output_size)
        return range(position * self.input_size // self.output_size, stop)


def _resolve_axes(problem: Problem) -> list[Axis]:
    attributes, sizes = problem.attributes, problem.inputs[0].shape[2:]
    forms = [form for form in ("window", "global", "adaptive") if form in attributes]
    check_rule(len(forms) == 1, "it needs exactly one of window, global and adaptive")
    if "window" in attributes:
        return windows.resolve_axes(problem, windows.get_per_axis(problem, "window", 1))
    for name in SLIDING_WINDOW_KEYS:
        check_rule(name not in attributes, f"{forms[0]} pooling takes no {name}")
    return [
        AdaptiveAxis(size, min(-(-size // bins) + (size % bins != 0), size), output_size=bins)
        for size, bins in zip(sizes, windows.get_per_axis(problem, "adaptive", 1), strict=True)
    ]


def _has_empty_window(axis: Axis) -> bool:
    if not (axis.get_input_indices(0) and axis.get_input_indices(axis.output_size - 1)):
        return True
    # An interior window is empty only if the dilation steps over the entire input. Tap offsets are
    # periodic, and at most input_size of them hit the input, so input_size + 1 windows suffice.
    positions = range(min(axis.output_size, axis.input_size + 1))
    return axis.dilation > axis.input_size and not all(map(axis.get_input_indices, positions))


def _compute_divisors(problem: Problem, axis: Axis, positions: slice) -> Array:
    index: Array = np.arange(positions.start, positions.stop)
    size = axis.input_size
    if isinstance(axis, AdaptiveAxis):
        stops = -(-(index + 1) * size // axis.output_size)
        return np.asarray(stops - index * size // axis.output_size)
    counts_padding = "count_padding" in problem.attributes
    low, high = (-axis.pad_begin, size + axis.pad_end) if counts_padding else (0, size)
    starts = index * axis.stride - axis.pad_begin
    first_tap = np.maximum(-((starts - low) // axis.dilation), 0)
    stop_tap = np.minimum(-((starts - high) // axis.dilation), axis.kernel_size)
    return np.asarray(stop_tap - first_tap).clip(1)  # A window entirely in the overhang sums to 0.


def _get_input_range(axis: Axis, positions: slice) -> slice:
    """Returns an input range that contains the windows of the output `positions`."""
    first, last = positions.start, positions.stop - 1
    if isinstance(axis, AdaptiveAxis):
        return slice(axis.get_input_indices(first).start, axis.get_input_indices(last).stop)
    return slice(max(axis.get_start(first), 0), max(axis.get_stop(last), 0))


@dataclass(frozen=True)
class _Reduction:
    ufunc: np.ufunc
    identity: float
    is_order_independent: bool

    def reduce_axis(
        self, source: Array, axis: Axis, positions: slice, offset: int, load: Callable[..., Array]
    ) -> Array:
        """Reduces axis 1 of `source`, whose first element has the input index `offset`."""
        count = positions.stop - positions.start
        shape = (len(source), count, *source.shape[2:])
        result = np.full_like(source, self.identity, np.float64, shape=shape)
        if axis.kernel_size <= count and not isinstance(axis, AdaptiveAxis):
            for tap in range(axis.kernel_size):
                start = axis.get_start(positions.start) + tap * axis.dilation - offset
                skipped = max(-(start // axis.stride), 0)
                elements = source[:, start + skipped * axis.stride :: axis.stride]
                length = max(min(elements.shape[1], count - skipped), 0)
                target = result[:, skipped : skipped + length]
                self.ufunc(target, load(elements[:, :length]), out=target)
            return result
        step = max(BLOCK_ELEMENTS * count // max(result.size, 1), 1)
        for index in range(count):
            window, target = axis.get_input_indices(positions.start + index), result[:, index]
            for chunk in (window[first : first + step] for first in range(0, len(window), step)):
                values = load(source[:, chunk[0] - offset : chunk[-1] - offset + 1 : chunk.step])
                if self.is_order_independent:
                    self.ufunc(target, self.ufunc.reduce(values, 1), out=target)
                else:  # NumPy specifies the order of `accumulate`, but not that of `reduce`.
                    self.ufunc(target, self.ufunc.accumulate(values, 1)[:, -1], out=target)
        return result


MAX_REDUCTION = _Reduction(np.maximum, -np.inf, True)
