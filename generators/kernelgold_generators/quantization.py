"""Selects the scales and zero points that a suite entry leaves unspecified."""

from dataclasses import replace

import numpy as np

from .keys import Settings
from .operators import OPERATORS
from .problem import INT8_DTYPES, INTEGER_RANGES, Array, Problem, Tensor
from .rng import Rng

QUANTIZATION_KEYS = ("per_channel", "requantize")  # Valid only with an 8-bit dtype.


def _get_midpoint(tensor: Tensor) -> int:
    return INTEGER_RANGES[tensor.dtype][0] + 128


def _set_unspecified(tensor: Tensor, scales: list[float], zero_points: list[int]) -> Tensor:
    tensor = replace(tensor, scales=tensor.scales or tuple(scales))
    return replace(tensor, zero_points=tensor.zero_points or tuple(zero_points))


def select_for_input(tensor: Tensor, settings: Settings, rng: Rng) -> Tensor:
    """Dequantized values get a magnitude of up to about 1, as in the floating-point fills."""
    if tensor.dtype not in INT8_DTYPES:
        return tensor
    shape = (tensor.shape[0] if tensor.constant and "per_channel" in settings else 1,)
    if settings.get("fill") == "ties":
        scales = np.ldexp(1.0, -rng.draw_integers(shape, 1, 2))
    else:
        scales = rng.draw_integers(shape, 2**23, 2**24 - 1) * 2.0**-31
    # Never 0 or 128, which hide an ignored zero point. Most libraries require 0 for s8 weights.
    offsets = rng.draw_integers(shape, 1, 24) * (rng.draw_integers(shape, 0, 1) * 2 - 1)
    is_symmetric = tensor.constant and tensor.dtype == "s8"
    zero_points = [0] if is_symmetric else (_get_midpoint(tensor) + offsets).tolist()
    return _set_unspecified(tensor, scales.tolist(), zero_points)


def select_for_output(problem: Problem, y: Tensor, real: Array, settings: Settings) -> Tensor:
    """Fits y to `real`, its values before the activation, so saturation cannot mask a lost ReLU."""
    if y.dtype not in INT8_DTYPES:
        return y
    x, operator = problem.inputs[0], OPERATORS[problem.op]
    if operator.preserves_range(problem) and "requantize" not in settings:
        scale, zero_point = x.scale, x.zero_point
    elif settings.get("fill") == "ties":
        # Every odd sum of the filters with the smallest scale is then a rounding tie.
        weights = operator.get_weights(problem)
        scale = 2 * x.scale * (min(weights.scales) if weights else 1)
        zero_point = _get_midpoint(y) + 3
    else:
        low, high = min(float(real.min()), 0), max(float(real.max()), 0)
        min_stored, max_stored = INTEGER_RANGES[y.dtype]
        # Only a large output with both signs has enough values to let its extremes saturate.
        step_count = 280 if real.size >= 64 and min(-low, high) > (high - low) / 4 else 220
        scale = y.scale if y.scales else (high - low) / step_count or 1.0
        zero_point = round(_get_midpoint(y) - (low + high) / 2 / scale)
        zero_point = min(max(zero_point, min_stored), max_stored)
        if y.zero_points:
            above, below = max_stored - y.zero_point, y.zero_point - min_stored
            scale = max(high / above if above else 0, -low / below if below else 0) * 1.1 or 1.0
    return _set_unspecified(y, [] if y.scales else [float(np.float32(scale))], [zero_point])
