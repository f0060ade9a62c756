"""Convolution. The reference is a blocked im2col followed by a float64 matrix product."""

import functools
import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.lib.stride_tricks import as_strided

from .. import keys
from ..errors import InputError, check_rule
from ..keys import Key, Settings
from ..problem import FLOAT_DTYPES, INT8_DTYPES, INTEGER_RANGES, Array, Arrays, Problem, Tensor
from ..rng import Rng
from ..shrink_values import list_smaller_values, replace_entry
from . import conv_factors, windows
from .definition import OperatorDef, make_data_tensor
from .exact_sums import get_max_term_bits, iter_slices, sum_slice_products
from .factors import Classes
from .windows import Axis

KEYS = {
    "filters": Key(keys.parse_integer, "k{}", required=True),
    "window": Key(keys.parse_integers, "w{}", per_axis=True, required=True),
    "groups": Key(keys.parse_integer, "g{}", default=1, attribute=True),
    **windows.KEYS,
    "bias": Key(keys.parse_flag, "nobias", default=1),
    "per_channel": Key(keys.parse_flag, "per_channel", default=0),
}

BLOCK_ELEMENTS = 1 << 18  # The size of an im2col block: 2 MB.
MIN_BLOCK_POSITIONS = 512  # Amortizes the BLAS's packing of the weights, repeated per block.
MAX_BLOCK_ELEMENTS = 1 << 23  # Overrides MIN_BLOCK_POSITIONS for very long reductions.
MIN_SLICE_BITS = 7  # With narrower slices of the weights, slicing x too needs fewer products.
MAX_RECEPTIVE_FIELD = 2**33  # The reference materializes a dilated window, including its padding.


class Conv(OperatorDef):
    name = "conv"
    suite_keys = KEYS
    factor_model = conv_factors.MODEL
    sampling_weight = 4

    def describe_inputs(self, settings: Settings) -> tuple[Tensor, ...]:
        (x,) = super().describe_inputs(settings)
        channels = x.shape[1] if len(x.shape) > 1 else 1
        filters, per_group = settings["filters"], channels // max(settings.get("groups", 1), 1)
        shape = keys.parse_shape((filters, max(per_group, 1), *settings["window"]))
        is_quantized = x.dtype in INT8_DTYPES
        weights = Tensor("weights", "s8" if is_quantized else x.dtype, shape, constant=True)
        bias = Tensor("bias", "s32" if is_quantized else x.dtype, (filters,), constant=True)
        return (x, weights, bias) if settings.get("bias", 1) else (x, weights)

    def infer_outputs(self, problem: Problem, settings: Settings) -> tuple[Tensor, ...]:
        x, weights, *bias = problem.inputs
        windows.validate_common_rules(problem)
        has_equal_ranks = len(weights.shape) == len(x.shape)
        check_rule(has_equal_ranks, "the window needs one extent per spatial axis")
        channels, filters, groups = x.shape[1], weights.shape[0], settings.get("groups", 1)
        check_rule(
            groups >= 1 and channels % groups == 0 and filters % groups == 0,
            f"{groups} groups do not divide {channels} channels and {filters} filters",
        )
        per_group = channels // groups
        check_rule(weights.shape[1] == per_group, f"a filter needs {per_group} channels")
        for tensor in bias:
            check_rule(tensor.shape == (filters,), "the bias needs one value a filter")
        axes = windows.resolve_axes(problem, weights.shape[2:])
        span = channels * math.prod(axis.effective_kernel_size for axis in axes)
        if span > MAX_RECEPTIVE_FIELD:
            raise InputError(f"the dilated window spans {span:,} elements; the limit is 2^33")
        shape = (x.shape[0], filters, *(axis.output_size for axis in axes))
        return (make_data_tensor("y", _infer_output_dtype(problem, settings), shape),)

    def compute_outputs(self, problem: Problem, data: Arrays, grid_bits: int | None) -> list[Array]:
        x, weights = problem.inputs[:2]
        filters = data[1].astype(np.float64)
        if weights.zero_points:
            filters -= weights.broadcast_per_channel(weights.zero_points, 0)
        correlate = functools.partial(_compute_correlation, problem)
        term_count = self.count_terms(problem)
        # The width of weights whose products with all of x's bits have exact sums.
        slice_bits = get_max_term_bits(term_count) - grid_bits if grid_bits else 0
        if x.dtype in INT8_DTYPES or (grid_bits and slice_bits >= grid_bits):
            y = correlate(data[0], filters)
        elif slice_bits >= MIN_SLICE_BITS and filters.any():
            y = correlate(data[0], *iter_slices(filters, slice_bits))
        else:
            y = sum_slice_products(correlate, data[0], filters, term_count)
        per_filter = (-1, *[1] * (y.ndim - 2))
        # Adding +0 also normalizes a sum of -0, whose sign depends on the method.
        y += data[2].astype(np.float64).reshape(per_filter) + 0.0 if len(data) > 2 else 0.0
        if x.dtype in INT8_DTYPES:
            if y.min() < INTEGER_RANGES["s32"][0] or y.max() > INTEGER_RANGES["s32"][1]:
                raise InputError(f"accumulator range [{y.min():.0f}, {y.max():.0f}] overflows s32")
            if problem.outputs[0].dtype != "s32":
                y *= x.scale * weights.broadcast_per_channel(weights.scales, 1).reshape(per_filter)
        return [y]

    def draw_settings(self, rng: Rng, dtype: str) -> Settings:
        extents, settings = windows.draw_geometry(rng)
        groups, channels, filters = rng.draw_choice(
            *[(1, rng.draw_extent(5, 70), rng.draw_extent(5, 70))] * 3,
            (rng.draw_integer(2, 5), rng.draw_extent(18), rng.draw_extent(18)),
            (rng.draw_extent(70), 1, rng.draw_choice(1, 1, 1, 2, 3)),
        )
        settings |= windows.draw_activation_and_precision(rng, dtype) | {
            "shape": [rng.draw_choice(1, 1, 2, 3), groups * channels, *extents],
            "filters": groups * filters,
            "groups": groups,
            "bias": not rng.draw_bool(3),
        }
        if dtype in INT8_DTYPES:
            settings["per_channel"] = rng.draw_bool(2)
            if rng.draw_bool(3):
                settings["weights.dtype"] = "u8"
            elif rng.draw_bool(6):
                settings["weights.zero_points"] = rng.draw_integer(-20, 20)
            if rng.draw_bool(3):
                settings["y.dtype"] = rng.draw_choice("s32", "s32", "u8" if dtype == "s8" else "s8")
            if rng.draw_bool(8):
                settings["x.zero_points"] = 0
        return settings

    def classify_problem(self, problem: Problem, settings: Settings, fill: str | None) -> Classes:
        return conv_factors.classify_problem(problem, settings, fill)

    def draw_settings_in_classes(self, classes: Classes, rng: Rng) -> Settings:
        return conv_factors.draw_settings(classes, rng)

    def iter_simplifications(self, settings: Settings) -> Iterator[Settings]:
        shape, groups = settings["shape"], settings.get("groups", 1)
        channels, filters = shape[1] // groups, settings["filters"] // groups
        for count in list_smaller_values(groups):
            new_shape = replace_entry(shape, 1, count * channels)
            yield {"groups": count, "shape": new_shape, "filters": count * filters}
        for count in list_smaller_values(channels):
            yield {"shape": replace_entry(shape, 1, groups * count)}
        for count in list_smaller_values(filters):
            yield {"filters": groups * count}
        yield from windows.iter_simplifications(settings, KEYS)

    def count_terms(self, problem: Problem) -> int:
        return math.prod(self.get_weights(problem).shape[1:])

    def get_weights(self, problem: Problem) -> Tensor:
        return problem.inputs[1]

    def is_exact_output(self, problem: Problem, output: Tensor) -> bool:
        return output.dtype == "s32"

    def infer_settings(self, tensors: dict[str, Tensor]) -> Settings:
        if "weights" not in tensors or len(tensors["weights"].shape) < 3:
            raise InputError("conv needs weights of shape [filters, channels per group, *window]")
        filters, _, *window = tensors["weights"].shape
        settings: Settings = {"filters": filters, "window": window, "bias": "bias" in tensors}
        if tensors["x"].dtype in INT8_DTYPES:
            for name in tensors.keys() & {"weights", "y"}:
                settings[f"{name}.dtype"] = tensors[name].dtype
        return super().infer_settings(tensors) | settings


def _infer_output_dtype(problem: Problem, settings: Settings) -> str:
    x, weights, *bias = problem.inputs
    check_rule(x.dtype != "s32", "x cannot be s32")
    is_float = x.dtype in FLOAT_DTYPES
    allowed = (x.dtype,) if is_float else INT8_DTYPES
    check_rule(weights.dtype in allowed, f"{x.dtype} input cannot have {weights.dtype} weights")
    for tensor in bias:
        expected = x.dtype if is_float else "s32"
        check_rule(tensor.dtype == expected, f"the bias must be {expected}, not {tensor.dtype}")
    declared: str = settings.get("y.dtype", x.dtype)
    dtype = x.dtype if is_float or declared in FLOAT_DTYPES else declared
    check_rule(dtype != "s32" or "activation" not in problem.attributes, "s32 takes no activation")
    return dtype


def _pad_block(images: Array, axes: list[Axis], block: Sequence[slice], zero_point: int) -> Array:
    """Returns the zero-padded input region that the outputs in `block` read, minus `zero_point`."""
    extents, sources, targets = [], [slice(None)] * 2, [slice(None)] * 2
    for axis, positions in zip(axes, block, strict=True):
        start, stop = axis.get_start(positions.start), axis.get_stop(positions.stop - 1)
        source_start = max(start, 0)
        source_stop = max(min(stop, axis.input_size), source_start)
        extents.append(stop - start)
        sources.append(slice(source_start, source_stop))
        targets.append(slice(source_start - start, source_stop - start))
    padded = np.zeros((*images.shape[:2], *extents))
    padded[*targets] = images[*sources]
    if zero_point:
        padded[*targets] -= zero_point
    return padded


def _compute_correlation(problem: Problem, x: Array, weights: Array, *low_slices: Array) -> Array:
    """Adds the correlations with `weights` and each of `low_slices`, in that order."""
    axes = windows.resolve_axes(problem, weights.shape[2:])
    groups, y = problem.attributes.get("groups", 1), np.empty(problem.outputs[0].shape)
    matrices = weights.reshape(groups, len(weights) // groups, -1)
    per_position = x.shape[1] * math.prod(max(axis.kernel_size, axis.stride) for axis in axes)
    position_count = max(BLOCK_ELEMENTS // per_position, MIN_BLOCK_POSITIONS)
    position_count = min(position_count, max(MAX_BLOCK_ELEMENTS // per_position, 1))
    for batch, *block in windows.iter_blocks((len(x), *y.shape[2:]), position_count):
        padded = _pad_block(x[batch], axes, block, problem.inputs[0].zero_point)
        target = y[batch, :, *block]
        byte_strides = list(zip(axes, padded.strides[2:], strict=True))
        unfolded = as_strided(
            padded,
            (*padded.shape[:2], *weights.shape[2:], *target.shape[2:]),
            (
                *padded.strides[:2],
                *(axis.dilation * byte_stride for axis, byte_stride in byte_strides),
                *(axis.stride * byte_stride for axis, byte_stride in byte_strides),
            ),
        )
        columns = unfolded.reshape(len(padded), groups, matrices.shape[2], -1)
        # A block is contiguous within each channel, so this reshape is a view.
        sums = target.reshape(len(padded), *matrices.shape[:2], -1)
        np.matmul(matrices, columns, out=sums)
        for low_slice in low_slices:
            sums += low_slice.reshape(matrices.shape) @ columns
    return y
