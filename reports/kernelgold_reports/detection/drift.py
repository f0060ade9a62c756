"""Distinguishes a linear drift from the piecewise constant fit that segmentation gives it."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .arrays import Floats, get_dense_median

MIN_RAMP_LENGTH = 6
GRID_SIZE = 16
# A step has two parameters (index and height), and so has a ramp (two ends). On pure noise, two
# parameters gain this much log likelihood with probability 1/150.
PARAMETER_PENALTY = 5.0


class Ramp(NamedTuple):
    start: int  # The first point that differs from the level `before`.
    end: int  # The first point at the level `after`.
    before: float
    after: float


def fit_ramp(scores: Floats, boundaries: list[int]) -> Ramp | None:
    """Returns a ramp between the outer `boundaries` if it fits better than steps at the inner."""
    points = scores[boundaries[0] : boundaries[-1]]
    if len(points) < 2 * MIN_RAMP_LENGTH:
        return None
    lengths = np.diff(boundaries)
    levels = [get_dense_median(scores[start:stop]) for start, stop in pairwise(boundaries)]
    step_fit = np.repeat(levels, lengths)
    residuals = np.clip(points - step_fit, -4, 4)

    # Under a drift, each segment's residuals have the drift's slope. Most steps exit here.
    midpoints = np.repeat(boundaries[:-1] + (lengths - 1) / 2, lengths)
    offsets = np.arange(boundaries[0], boundaries[-1]) - midpoints
    signs = np.sign(offsets) * np.sign(levels[-1] - levels[0])
    if residuals @ signs < np.sqrt(len(points)) * (2 - (len(levels) > 2) * 2):
        return None

    points = step_fit + residuals
    coarse_grid = np.linspace(0, len(points) - 1, GRID_SIZE)
    _, ramp = _search_grid(points, coarse_grid, coarse_grid)
    fine_grid = np.linspace(-1, 1, GRID_SIZE) * len(points) / GRID_SIZE
    cost, ramp = _search_grid(points, ramp.start - 1 + fine_grid, ramp.end + fine_grid)
    step_cost = float(residuals @ residuals) / 2 + PARAMETER_PENALTY * (len(levels) - 2)
    if ramp.end - ramp.start < MIN_RAMP_LENGTH or cost + PARAMETER_PENALTY >= step_cost:
        return None
    return ramp._replace(start=ramp.start + boundaries[0], end=ramp.end + boundaries[0])


def _search_grid(points: Floats, starts: Floats, ends: Floats) -> tuple[float, Ramp]:
    """Returns the least-squares cost and ramp over all pairs of a start and a later end."""
    last = len(points) - 1
    start, end = np.meshgrid(np.unique(starts.round().clip(0, last)), ends.round().clip(0, last))
    start, end = start[end > start], end[end > start]
    basis = ((np.arange(len(points)) - start[:, None]) / (end - start)[:, None]).clip(0, 1)
    means = basis.mean(axis=1)
    centred = points - points.mean()
    projections = basis @ centred
    heights = projections / ((basis**2).sum(axis=1) - len(points) * means**2)
    best = np.argmax(heights * projections)
    before = float(points.mean() - heights[best] * means[best])
    cost = float(centred @ centred - heights[best] * projections[best]) / 2
    return cost, Ramp(int(start[best]) + 1, int(end[best]), before, before + float(heights[best]))
