"""Partitions each series into segments of constant level, at the minimum total cost."""

import numpy as np

from .arrays import Floats, Indices, Mask, count_valid
from .noise import NoiseModel

LEVEL_COUNT = 32
BLOCK_ROWS = 1024  # Keeps a block's working set in the L2 cache.


def segment_series(
    scores: Floats, scales: Floats, penalties: Floats, model: NoiseModel, rows: Indices
) -> Mask:
    """Marks, in `rows`, each column at which a new segment starts.

    The cost is that of each point's residual under `model`, plus `penalties` at each boundary.
    The Viterbi algorithm finds the global optimum, so one step cannot mask another, as it can in
    binary segmentation.
    """
    is_boundary = np.zeros(scores.shape, bool)
    for start in range(0, len(rows), BLOCK_ROWS):
        block = rows[start : start + BLOCK_ROWS]
        is_boundary[block] = _run_viterbi(
            scores[block], scales[block], penalties[block], model, block
        )
    return is_boundary


def _run_viterbi(
    scores: Floats, scales: Floats, penalties: Floats, model: NoiseModel, rows: Indices
) -> Mask:
    series_count, run_count = scores.shape
    all_series = np.arange(series_count)
    levels = np.ascontiguousarray(_select_candidate_levels(scores).T)
    weights = (~np.isnan(scores) / scales).T.astype(np.float32)
    points = np.nan_to_num(scores.T)

    costs = np.zeros(levels.shape, np.float32)  # Of the best path that ends at each level.
    starts = np.zeros(levels.shape, np.int32)  # The first run of that path's last segment.
    back_pointers = np.zeros((run_count, series_count), np.int32)
    for run in range(run_count):
        # The minimum of `costs` is kept at zero, so starting a segment costs only the penalty.
        np.putmask(starts, costs > penalties[:, run], run)
        np.minimum(costs, penalties[:, run], out=costs)
        costs += model.get_cost((levels - points[run]) * weights[run], rows)
        best = costs.argmin(axis=0)
        costs -= costs[best, all_series]
        back_pointers[run] = starts[best, all_series]

    is_boundary = np.zeros(scores.shape, bool)
    columns = back_pointers[-1]
    while columns.any():
        is_boundary[all_series, columns] = True
        columns = np.where(columns > 0, back_pointers[columns - 1, all_series], 0)
    is_boundary[:, 0] = False
    return is_boundary


def _select_candidate_levels(scores: Floats) -> Floats:
    """Samples LEVEL_COUNT values per series, covering its dense regions and outlying clusters."""
    ordered = np.sort(scores, axis=1)
    gaps = np.minimum(np.diff(ordered, axis=1, prepend=ordered[:, :1]), 4)
    cdf = np.cumsum(np.nan_to_num(gaps + 8 / count_valid(scores)[:, None]), axis=1)
    ranks = [row.searchsorted(np.linspace(0, row[-1], LEVEL_COUNT, dtype=row.dtype)) for row in cdf]
    return np.take_along_axis(ordered, np.array(ranks), axis=1)
