"""Fills: the input distributions of a case. Each exposes its own class of fault (docs/suites.md).

To add one, write a function from a `FillContext` to the tensor's values, and list it in FILLS.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from .operators import OPERATORS
from .operators.exact_sums import get_max_operand_bits
from .problem import (
    DTYPES,
    FLOAT_DTYPES,
    INT8_DTYPES,
    INTEGER_RANGES,
    MIN_NORMALS,
    SIGNIFICAND_BITS,
    Array,
    Problem,
    Tensor,
    to_numpy_dtype,
)
from .rng import Rng

FULL_F32_BITS = SIGNIFICAND_BITS["f32"]
LEGACY_F32_BITS = 20  # The data of a lock entry that has no `bits` field.
# A random word, less the sign. Every f32 of magnitude 2^-8 or more is on this grid.
FULL_F32_GRID_BITS = 31
F16_GRID_BITS = 14  # A finer grid has subnormal values.


def select_grid_bits(dtype: str, term_count: int, f32_bits: int) -> int:
    """Returns b such that random operands in [-1, 1] are multiples of 2^-b."""
    if dtype == "f32" and f32_bits == FULL_F32_BITS:
        return FULL_F32_GRID_BITS
    bits = F16_GRID_BITS if dtype == "f16" else LEGACY_F32_BITS
    return min(bits, get_max_operand_bits(term_count))


@dataclass(frozen=True)
class FillContext:
    problem: Problem
    tensor: Tensor  # The input to fill.
    term_count: int  # The reduction length of an output element.
    grid_bits: int
    rng: Rng

    @property
    def is_weights(self) -> bool:
        return self.tensor is OPERATORS[self.problem.op].get_weights(self.problem)

    def draw_uniform(self, low: float, high: float) -> Array:
        """Reals in [low, high) on the exact grid. high - low must be a power of two."""
        step = 2.0**-self.grid_bits * 2.0 ** math.ceil(math.log2(max(-low, high)))
        shift = 32 - round(math.log2((high - low) / step))
        offset = np.uint32(round(low / step) % 2**32)
        max_value = np.nextafter(np.float32(high), np.float32(low))

        def scale_words(words: Array) -> Array:
            # Rounding to f32 keeps a value on the grid, but may round it up to `high`.
            values: Array = ((words >> shift) + offset).view(np.int32).astype(np.float32)
            values *= np.float32(step)
            return np.minimum(values, max_value, out=values)

        dtype = to_numpy_dtype(self.tensor.dtype)
        return self.rng.draw_array(self.tensor.shape, dtype, scale_words)

    def draw_integers(self, low: int, high: int, dtype: str | None = None) -> Array:
        numpy_dtype = to_numpy_dtype(dtype or self.tensor.dtype)
        return self.rng.draw_integers(self.tensor.shape, low, high, numpy_dtype)

    def add_zero_point(self, offsets: Array) -> Array:
        """Converts small integers to the tensor's dtype, relative to its zero point if any."""
        tensor = self.tensor
        if tensor.dtype in INT8_DTYPES:
            zero_points = tensor.broadcast_per_channel(tensor.zero_points, 0).astype(np.int16)
            offsets = np.clip(offsets + zero_points, *INTEGER_RANGES[tensor.dtype])
        return offsets.astype(to_numpy_dtype(tensor.dtype))


def _fill_bits(context: FillContext) -> Array:
    dtype = to_numpy_dtype(context.tensor.dtype)
    words = context.rng.draw_array(context.tensor.shape, f"u{dtype.itemsize}", np.asarray)
    return words.view(dtype)


def _fill_signed(context: FillContext) -> Array:
    """A bias has the magnitude of one product, because a larger one would hide lost precision."""
    if context.tensor.dtype in FLOAT_DTYPES:
        return context.draw_uniform(-1, 1)
    if context.tensor.dtype == "s32":
        return context.draw_integers(-(2**14), 2**14)
    return _fill_bits(context)


def _fill_positive(context: FillContext) -> Array:
    dtype, zero_points = context.tensor.dtype, context.tensor.zero_points
    if dtype in FLOAT_DTYPES:
        return context.draw_uniform(0, 1)
    if dtype == "s32":
        return context.draw_integers(0, 2**14)
    return context.draw_integers(max(zero_points, default=0), INTEGER_RANGES[dtype][1])


def _fill_negative(context: FillContext) -> Array:
    tensor = context.tensor
    if tensor.constant:
        return _fill_positive(context)
    if tensor.dtype in FLOAT_DTYPES:
        return context.draw_uniform(-1, 0)
    low = INTEGER_RANGES[tensor.dtype][0]
    return context.draw_integers(low, max(tensor.zero_point - 1, low))


def _fill_narrow(context: FillContext) -> Array:
    return context.draw_uniform(0.6875, 0.6875 + 2**-6)


def _fill_large(context: FillContext) -> Array:
    return context.draw_uniform(2**14, 2**15)  # The sum of any four overflows f16.


def _fill_sparse(context: FillContext) -> Array:
    tensor, term_count = context.tensor, context.term_count
    if _is_unweighted_reduction(context.problem):
        # So few ones that each changes the result by more than one bf16 ULP.
        values = context.rng.draw_mask(tensor.shape, min(16 / term_count, 0.5)).view(np.int8)
        values.reshape(*tensor.shape[:2], -1)[..., [0, -1]] = 1
    elif context.is_weights:
        # Any partial sum, with both end taps and the bias, is an integer that is exact in f16 (or
        # in a bf16 output). Taps are assigned round-robin, so the filters together cover them all.
        max_nonzeros = 2 ** min(SIGNIFICAND_BITS.get(tensor.dtype, 11), 11) - 3
        period = -(-term_count // max_nonzeros)
        taps, filters = np.arange(term_count), np.arange(tensor.shape[0])[:, None]
        is_nonzero = (taps + filters) % period == 0
        is_nonzero[:, [0, -1]] = True
        values = (context.draw_integers(0, 1, "s8") * 2 - 1) * is_nonzero.reshape(tensor.shape)
    else:
        values = context.draw_integers(-1, 1, "s8")
    return context.add_zero_point(values)


def _fill_scaled(
    data_scales: dict[str, float], weight_scales: dict[str, float], context: FillContext
) -> Array:
    values, dtype = _fill_signed(context), context.tensor.dtype
    scale = weight_scales.get(dtype, 1) if context.tensor.constant else 1
    scale *= 1 if context.is_weights else data_scales[dtype]
    return (values.astype(np.float64) * scale).astype(values.dtype)


def _fill_special(special_values: list[float], context: FillContext) -> Array:
    """Signed data in which about one window in four contains one of `special_values`."""
    values = _fill_signed(context)
    if not context.tensor.constant:
        # The last image of a batch stays finite, to expose a value that leaks between images.
        elements = values[: max(len(values) - 1, 1)].reshape(-1)
        is_special = context.rng.draw_mask(elements.shape, 0.3 / max(context.term_count, 1))
        is_special[context.rng.draw_integer(0, elements.size - 1)] = True
        elements[is_special] = np.resize(special_values, np.count_nonzero(is_special))
    return values


def _view_as_planes(values: Array) -> Array:
    return values.reshape(values.shape[0] * values.shape[1], -1)


def _fill_nan_walk(context: FillContext) -> Array:
    values = _fill_signed(context)
    planes = _view_as_planes(values)
    index = np.arange(len(planes))
    planes[index, index % planes.shape[1]] = np.nan
    return values


def _fill_planes(special_value: float, context: FillContext) -> Array:
    values = _fill_special([special_value], context)
    _view_as_planes(values)[::3] = special_value  # Three is coprime to every vector width.
    return values


def _fill_extreme(context: FillContext) -> Array:
    tensor = context.tensor
    if tensor.dtype == "s32":
        return _fill_signed(context)
    low, high = map(to_numpy_dtype(tensor.dtype).type, INTEGER_RANGES[tensor.dtype])
    is_high = context.rng.draw_mask(tensor.shape, 15 / 16)
    # Every second filter, or plane of the last image, is mostly `low` instead.
    inverted = is_high[1::2] if tensor.constant else is_high[-1, 1::2]
    np.logical_not(inverted, out=inverted)
    values: Array = np.where(is_high, high, low)
    return values


def _fill_ties(context: FillContext) -> Array:
    limit = 3 if context.term_count < 256 else 1
    limit = 40 if _is_unweighted_reduction(context.problem) else limit
    return context.add_zero_point(context.draw_integers(-limit, limit, "s8"))


def _select_same_sign_bound(problem: Problem) -> str:
    # When the accumulator's ULP approaches the size of a term, rounding errors become biased.
    significand = SIGNIFICAND_BITS["f16" if problem.attributes.get("precision") == "f16" else "f32"]
    is_long = OPERATORS[problem.op].count_terms(problem) > 2 ** (significand - 4)
    return "worst_case" if is_long else "statistical"


def _select_sparse_bound(problem: Problem) -> str:
    is_float = all(tensor.dtype in FLOAT_DTYPES for tensor in problem.outputs)
    return "exact" if is_float and not _is_unweighted_reduction(problem) else "statistical"


def _select_ties_bound(problem: Problem) -> str:
    operator = OPERATORS[problem.op]
    scales = (scale for tensor in problem.tensors for scale in tensor.scales)
    is_exact = (
        all(math.frexp(scale)[0] == 0.5 for scale in scales)
        and operator.has_dyadic_results(problem)
        and operator.count_terms(problem) * 2**8 < 2**24
    )
    return "exact" if is_exact else "statistical"


def _is_reduction(problem: Problem) -> bool:
    return not OPERATORS[problem.op].copies_bits


def _is_unweighted_reduction(problem: Problem) -> bool:
    return _is_reduction(problem) and OPERATORS[problem.op].get_weights(problem) is None


def _accepts_subnormals(problem: Problem) -> bool:
    return not OPERATORS[problem.op].squares_inputs(problem)


def _has_f32_range(problem: Problem) -> bool:
    return _is_reduction(problem) and problem.attributes.get("precision") != "f16"


def _accepts_overflow(problem: Problem) -> bool:
    """With a bias, a sum that is rounded first could overflow although the result does not."""
    has_only_weights = sum(tensor.constant for tensor in problem.inputs) == 1
    return has_only_weights and _has_f32_range(problem)


def _accepts_large_values(problem: Problem) -> bool:
    """Only partial sums may overflow f16: not the outputs, and not a permitted f16 accumulator."""
    return OPERATORS[problem.op].preserves_range(problem) and _has_f32_range(problem)


@dataclass(frozen=True)
class Fill:
    draw: Callable[[FillContext], Array]
    dtypes: tuple[str, ...] = FLOAT_DTYPES
    select_bound: Callable[[Problem], str] = lambda problem: "statistical"
    supports: Callable[[Problem], bool] = _is_reduction
    on_grid: bool = True  # Each tensor is finite and on one grid of `select_grid_bits` bits.
    scalable: bool = True  # The inputs may be scaled by a power of two to fit a clamp's range.

    def applies_to(self, problem: Problem) -> bool:
        return problem.inputs[0].dtype in self.dtypes and self.supports(problem)


_make_plane_fill = partial(Fill, supports=_is_unweighted_reduction, on_grid=False)
_make_scaled_fill = partial(Fill, supports=_has_f32_range, on_grid=False, scalable=False)
TINY_SCALES = {"f32": 2.0**-30, "bf16": 2.0**-30}
HUGE_SCALES = {"f32": 2.0**30, "bf16": 2.0**30, "f16": 2.0**9}
REAL_DTYPES = FLOAT_DTYPES + INT8_DTYPES
FILLS = {
    "bits": Fill(_fill_bits, DTYPES, supports=lambda problem: not _is_reduction(problem)),
    "signed": Fill(_fill_signed, DTYPES, supports=lambda problem: True),
    "positive": Fill(_fill_positive, REAL_DTYPES, _select_same_sign_bound),
    "negative": Fill(_fill_negative, REAL_DTYPES, _select_same_sign_bound),
    "narrow": Fill(_fill_narrow, select_bound=lambda problem: "worst_case"),
    "large": Fill(
        _fill_large, FLOAT_DTYPES, _select_same_sign_bound, _accepts_large_values, scalable=False
    ),
    "sparse": Fill(_fill_sparse, REAL_DTYPES, _select_sparse_bound, scalable=False),
    "subnormal": _make_scaled_fill(
        partial(_fill_scaled, MIN_NORMALS, {}), supports=_accepts_subnormals
    ),
    "tiny": _make_scaled_fill(partial(_fill_scaled, TINY_SCALES | {"f16": 2**-9}, {})),
    "huge": _make_scaled_fill(partial(_fill_scaled, HUGE_SCALES, TINY_SCALES)),
    "overflow": _make_scaled_fill(
        partial(_fill_scaled, {"f16": 2**15}, {}), ("f16",), supports=_accepts_overflow
    ),
    "nan": Fill(partial(_fill_special, [np.nan]), on_grid=False),
    "minus_nan": Fill(partial(_fill_special, [np.copysign(np.nan, -1)]), on_grid=False),
    "infinity": Fill(partial(_fill_special, [np.inf, -np.inf]), on_grid=False),
    "nan_walk": _make_plane_fill(_fill_nan_walk),
    "nan_planes": _make_plane_fill(partial(_fill_planes, np.nan)),
    "minus_infinity": _make_plane_fill(partial(_fill_planes, -np.inf)),
    "extreme": Fill(_fill_extreme, INT8_DTYPES),
    "ties": Fill(_fill_ties, INT8_DTYPES, _select_ties_bound, scalable=False),
}


def list_applicable_fills(problem: Problem) -> list[str]:
    return [name for name, fill in FILLS.items() if fill.applies_to(problem)]
