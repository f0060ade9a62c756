"""Builds the contents of a golden from a case: its inputs and its expected outputs."""

import functools
import json
import math
from dataclasses import dataclass, field, replace

import numpy as np
import xxhash

from . import quantization, reference
from .case import Case
from .errors import InputError
from .fills import FILLS, FillContext, select_grid_bits
from .operators import OPERATORS
from .problem import (
    FLOAT_DTYPES,
    INT8_DTYPES,
    INTEGER_RANGES,
    MIN_NORMALS,
    SIGNIFICAND_BITS,
    Array,
    Problem,
    Tensor,
)
from .provided_tensors import read_provided_tensors, verify_published_output
from .rng import Rng

# ReLU zeroes a one-element output with probability 1/2, so all attempts fail in 1 of 2^24 cases.
MAX_ATTEMPTS = 24
CHUNK_ELEMENTS = 1 << 16


@dataclass(frozen=True)
class Golden:
    problem: Problem
    bound: str | None = None
    violated_rule: str | None = None
    inputs: list[Array] = field(default_factory=list)
    expected: list[Array] = field(default_factory=list)

    @property
    def description(self) -> str:
        """The golden file's `case` attribute."""
        fields = {"invalid": self.violated_rule} if self.violated_rule else {"bound": self.bound}
        return json.dumps({"problem": self.problem.to_json()} | fields)

    @functools.cached_property
    def hash(self) -> str:
        digest = xxhash.xxh3_128(self.description.encode())
        for values in self.inputs + self.expected:
            digest.update(values.reshape(-1).view(np.uint8).data)
        return digest.hexdigest()


def _count_nontrivial(problem: Problem, tensor: Tensor, expected: Array) -> int:
    """Counts the elements that a kernel can pass neither by writing zero nor by saturating."""
    if OPERATORS[problem.op].copies_bits or tensor.dtype == "s32":
        return int(np.count_nonzero(expected.view(f"u{expected.itemsize}")))
    low, high = reference.get_activation_range(problem)
    values = expected.astype(np.float64, copy=False)
    if tensor.dtype in FLOAT_DTYPES:
        min_subnormal = MIN_NORMALS[tensor.dtype] * 2.0 ** (1 - SIGNIFICAND_BITS[tensor.dtype])
        is_trivial = np.abs(values) <= 2 * min_subnormal
        if "activation" in problem.attributes:
            low, high = np.array([low, high]).astype(expected.dtype).astype(np.float64)
            is_trivial |= (values == low) | (values == high)
    else:
        # Verification allows half a quantization step, plus one step for fixed-point arithmetic.
        is_trivial = np.abs(values) <= 1.5
        for real_value in (low, 0, high):
            is_trivial |= values == real_value / tensor.scale + tensor.zero_point
        # Without requantization, the dtype's minimum and maximum do not indicate saturation.
        x = problem.inputs[0]
        if (x.scales, x.zero_points) != (tensor.scales, tensor.zero_points):
            is_trivial |= np.isin(values, INTEGER_RANGES[tensor.dtype])
    return values.size - int(np.count_nonzero(is_trivial))


def _has_nontrivial_outputs(golden: Golden, min_fraction: float) -> bool:
    total = sum(values.size for values in golden.expected)
    remaining = max(math.ceil(total * min_fraction), 1)
    for tensor, values in zip(golden.problem.outputs, golden.expected, strict=True):
        flat = values.reshape(-1)
        for start in range(0, flat.size, CHUNK_ELEMENTS):
            chunk = flat[start : start + CHUNK_ELEMENTS]
            remaining -= _count_nontrivial(golden.problem, tensor, chunk)
            if remaining <= 0:
                return True
    return total == 0


def _select_clamp_gain(problem: Problem, outputs: list[Array]) -> float:
    """Returns the power of two nearest 1 that best leaves 30% unclamped and clamps 10% per end."""
    low, high = reference.get_activation_range(problem)
    sample = np.concatenate([y.reshape(-1)[:: y.size // 4096 | 1] for y in outputs])

    def score_exponent(exponent: int) -> tuple[float, int]:
        scaled = sample * 2.0**exponent
        unclamped = np.count_nonzero((low < scaled) & (scaled < high)) / sample.size
        # Both limits should clamp some outputs, or a kernel that applies only ReLU would pass.
        clamped = (np.count_nonzero(mask) / sample.size for mask in (scaled < low, scaled > high))
        return 4 * min(unclamped, 0.3) + sum(min(end, 0.1) for end in clamped), -abs(exponent)

    return 2.0 ** max(range(-12, 7), key=score_exponent)


def _apply_gain(problem: Problem, inputs: list[Array], gain: float) -> tuple[Problem, list[Array]]:
    """Scales all inputs except the weights, and therefore every real output, by `gain`."""
    x, weights = problem.inputs[0], OPERATORS[problem.op].get_weights(problem)
    if x.dtype in INT8_DTYPES:
        return problem.replace_tensor(replace(x, scales=(x.scale * gain,))), inputs
    return problem, [
        values if tensor is weights else (values * np.float32(gain) + 0).astype(values.dtype)
        for tensor, values in zip(problem.inputs, inputs, strict=True)
    ]


def _draw_golden(case: Case, provided: dict[str, Array], rng: Rng) -> Golden:
    problem, settings, operator, fill = case.problem, case.settings, case.operator, FILLS[case.fill]
    term_count, is_random = operator.count_terms(problem), not case.has_provided_inputs
    selects_scales = is_random and not operator.copies_bits and settings["dtype"] in INT8_DTYPES
    if selects_scales:
        tensors = [quantization.select_for_input(x, settings, rng) for x in problem.inputs]
        problem = replace(problem, inputs=tuple(tensors))
    grid_bits = select_grid_bits(settings["dtype"], term_count, case.f32_bits)
    inputs = [
        provided[tensor.name]
        if tensor.name in provided
        else fill.draw(FillContext(problem, tensor, term_count, grid_bits, rng))
        for tensor in problem.inputs
    ]
    operand_bits = grid_bits if is_random and fill.on_grid else None
    outputs = reference.compute_real_outputs(problem, inputs, operand_bits)
    needs_gain = is_random and fill.scalable and "clamp" in settings and "x.scales" not in settings
    if needs_gain and (gain := _select_clamp_gain(problem, outputs)) != 1:
        problem, inputs = _apply_gain(problem, inputs, gain)
        outputs.clear()  # Frees the first result before the second is allocated.
        outputs = reference.compute_real_outputs(problem, inputs, operand_bits)
    if selects_scales:
        pairs = zip(problem.outputs, outputs, strict=True)
        tensors = [quantization.select_for_output(problem, y, real, settings) for y, real in pairs]
        problem = replace(problem, outputs=tuple(tensors))
    bound = settings.get("bound", fill.select_bound(problem) if is_random else "worst_case")
    if all(operator.is_exact_output(problem, y) for y in problem.outputs):
        bound = "exact"
    expected = reference.finalize_outputs(problem, outputs, on_grid=operand_bits is not None)
    return Golden(problem, bound, None, inputs, expected)


def make_golden(case: Case) -> Golden:
    if case.violated_rule:
        return Golden(case.problem, violated_rule=case.violated_rule)
    provided, is_random = read_provided_tensors(case), not case.has_provided_inputs
    # With random inputs, the activation must leave at least 1 output in 16 unclamped.
    min_fraction = 1 / 16 if is_random and "activation" in case.problem.attributes else 0
    # A large output is trivial because of the settings, not the seed, so a retry would not help.
    is_small = sum(tensor.size for tensor in case.problem.outputs) < CHUNK_ELEMENTS
    for attempt in range(MAX_ATTEMPTS if is_small and is_random else 1):
        golden = _draw_golden(case, provided, Rng(f"{case.data_key}{attempt}"))
        for tensor, expected in zip(golden.problem.outputs, golden.expected, strict=True):
            if tensor.name in provided:
                verify_published_output(case, tensor, provided[tensor.name], expected)
        if _has_nontrivial_outputs(golden, min_fraction):
            return golden
    raise InputError(
        "the expected outputs are (nearly) all zero or saturated, so a kernel that computes "
        "nothing would pass; change 'fill', 'activation' or the scales"
    )
