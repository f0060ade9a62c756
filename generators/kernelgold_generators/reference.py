"""The exact reference: evaluates an operator, applies the activation and converts for storage."""

import math

import numpy as np

from .operators import OPERATORS
from .problem import INT8_DTYPES, INTEGER_RANGES, Array, Arrays, Problem, to_numpy_dtype


def get_activation_range(problem: Problem) -> tuple[float, float]:
    default_low = 0.0 if problem.attributes.get("activation") == "relu" else -math.inf
    low, high = problem.attributes.get("clamp", (default_low, math.inf))
    return low, high


def compute_real_outputs(problem: Problem, inputs: Arrays, grid_bits: int | None) -> list[Array]:
    """Returns the dequantized outputs before the activation."""
    with np.errstate(invalid="ignore"):  # inf - inf is expected to produce NaN.
        return OPERATORS[problem.op].compute_outputs(problem, inputs, grid_bits)


def finalize_outputs(problem: Problem, outputs: list[Array], on_grid: bool) -> list[Array]:
    """Converts real outputs, in place, to the expected outputs of a golden."""
    operator = OPERATORS[problem.op]
    if operator.copies_bits:
        return outputs
    expected = []
    for tensor, values in zip(problem.outputs, outputs, strict=True):
        if "activation" in problem.attributes:
            np.clip(values, *get_activation_range(problem), out=values)
        if tensor.dtype in INT8_DTYPES:
            values /= tensor.scale
            values += tensor.zero_point
            np.clip(values, *INTEGER_RANGES[tensor.dtype], out=values)
        elif not on_grid:
            # The sign of a computed zero or NaN depends on the method, and would change the hash.
            values += 0.0
            values[np.isnan(values)] = np.nan
        is_exact = operator.is_exact_output(problem, tensor)
        expected.append(values.astype(to_numpy_dtype(tensor.dtype)) if is_exact else values)
    return expected


def compute_expected_outputs(problem: Problem, inputs: Arrays) -> list[Array]:
    """Returns the expected outputs of a valid problem for arbitrary inputs."""
    return finalize_outputs(problem, compute_real_outputs(problem, inputs, None), False)
