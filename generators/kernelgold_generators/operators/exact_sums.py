"""Sums of products that are bit-identical for any BLAS, thread count and summation order.

If the operands are b-bit integers times a common power of two, every partial sum is exact in
float64. Any other operand is decomposed into such slices (Ozaki's error-free splitting).
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from ..problem import Array


def get_max_term_bits(term_count: int) -> int:
    """The largest b with b + ceil(log2(term_count + 1)) <= 53. The extra term is a bias."""
    return 53 - term_count.bit_length()


def get_max_operand_bits(term_count: int) -> int:
    return get_max_term_bits(term_count) // 2


def iter_slices(values: Array, bits: int) -> Iterator[Array]:
    """Yields float64 arrays of `bits`-bit integers times a power of two, that sum to `values`."""
    residual = np.nan_to_num(values.astype(np.float64), nan=0, posinf=0, neginf=0)
    while max_magnitude := float(np.abs(residual).max()):
        step = math.ldexp(1, math.frexp(max_magnitude)[1] - bits)
        leading_bits = np.trunc(residual / step) * step
        yield leading_bits
        residual -= leading_bits


def _replace_finite_by_sign(values: Array) -> Array:
    return np.where(np.isfinite(values), np.sign(values), values).astype(np.float64)


def sum_slice_products(
    product: Callable[[Array, Array], Array], lhs: Array, rhs: Array, term_count: int
) -> Array:
    """Evaluates a bilinear `product` as a fixed-order sum of exact products of slices."""
    # The signs of the finite operands suffice to determine which results are infinite or NaN.
    total = product(_replace_finite_by_sign(lhs), _replace_finite_by_sign(rhs))
    total[np.isfinite(total)] = 0
    bits = get_max_operand_bits(term_count)
    rhs_slices = list(iter_slices(rhs, bits))
    for lhs_slice in iter_slices(lhs, bits):
        for rhs_slice in rhs_slices:
            total += product(lhs_slice, rhs_slice)
    return total
