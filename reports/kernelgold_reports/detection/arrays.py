"""Order statistics that ignore NaN, without the overhead and the warnings of `np.nanquantile`."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]


def get_quantile(values: Floats, fraction: float, axis: int = -1) -> Floats:
    """Returns the element at or just below the quantile, or NaN where `axis` has no values."""
    if values.shape[axis] == 0:
        return np.full(values.sum(axis).shape, np.nan, values.dtype)
    last_index = np.maximum(count_valid(values, axis) - 1, 0)
    ranks = np.expand_dims((last_index * fraction).astype(np.intp), axis)
    return np.take_along_axis(np.sort(values, axis), ranks, axis).squeeze(axis)


def get_median(values: Floats, axis: int = -1) -> Floats:
    return (get_quantile(values, 0.5, axis) - get_quantile(-values, 0.5, axis)) / 2


def get_dense_median(values: Floats) -> float:
    """Returns the median of a short vector without NaN, ten times faster than `np.median`."""
    ordered = np.sort(values)
    return float(ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2


def count_valid(values: Floats, axis: int = -1) -> Indices:
    counts: Indices = np.count_nonzero(~np.isnan(values), axis)
    return counts


def compact_rows(values: Floats) -> Floats:
    """Moves NaN to the end of each row, so that adjacent elements are successive measurements."""
    return np.take_along_axis(values, np.argsort(np.isnan(values), axis=1, kind="stable"), axis=1)


def diff_medians(values: Floats, before: Indices, after: Indices) -> Floats:
    """Returns each row's median over the columns `after`, minus its median over `before`."""
    return get_median(values[:, after]) - get_median(values[:, before])
