"""Detects changes in the median of a family: series that share code, such as one engine's.

The median has much less variance than any member, so one run reveals a change that each member
would need about seven runs to confirm.
"""

from dataclasses import replace

import numpy as np

from . import noise
from .arrays import Floats, Indices, count_valid, get_dense_median, get_median
from .change_points import ChangePoint, Sensitivity, find_change_points

# In a smaller family, a single member has too much influence on the median.
MIN_FAMILY_SIZE = 8
# The median's remaining noise is the machine's. It is autocorrelated, and can stay at a few sigmas
# for a week.
MIN_SIGMAS = 4


def fit_median_trend(values: Floats) -> Floats:
    """Uses median polish, because series start and end at different levels of the trend."""
    trend: Floats = np.zeros(values.shape[1], np.float32)
    for _ in range(2):
        trend = get_median(values - get_median(values - trend)[:, None], axis=0)
    return np.where(count_valid(values, 0) >= MIN_FAMILY_SIZE, trend, np.nan)


def find_family_changes(
    values: Floats, families: list[Indices], noise_scale: Floats, sensitivity: Sensitivity
) -> list[ChangePoint]:
    """The `row` of each result is an index into `families`."""
    trends = [fit_median_trend(values[rows]) for rows in families]
    return _find_changes(np.stack(trends), noise_scale, sensitivity) if trends else []


def _find_changes(
    trends: Floats, noise_scale: Floats, sensitivity: Sensitivity
) -> list[ChangePoint]:
    sigma = noise.estimate_sigmas(trends, sensitivity.noise_floor)
    sensitivity = replace(sensitivity, series_count=len(trends))
    changes = find_change_points(trends, sigma, sensitivity, noise_scale)
    return [change for change in changes if abs(change.log_ratio) >= MIN_SIGMAS * change.sigma]


def decompose_common_mode(
    values: Floats, noise_scale: Floats, sensitivity: Sensitivity
) -> tuple[Floats, list[ChangePoint]]:
    """Splits the median trend of all series into per-run noise and change points.

    Only the noise may be subtracted, because a commit can change the level of every series.
    """
    trend = fit_median_trend(values)
    changes = _find_changes(trend[None], noise_scale, sensitivity)

    common_noise = np.zeros_like(trend)
    columns = np.flatnonzero(~np.isnan(trend))
    boundaries = [column for change in changes for column in (change.first_after, change.end)]
    for segment in np.split(columns, np.searchsorted(columns, boundaries))[::2]:  # Odd ones drift.
        if len(segment):
            common_noise[segment] = trend[segment] - get_dense_median(trend[segment])
    return common_noise, changes
