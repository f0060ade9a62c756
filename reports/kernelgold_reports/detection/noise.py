"""Estimates the distribution of a history's points around a constant level."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .arrays import Floats, Indices, Mask, compact_rows, count_valid, get_median, get_quantile

# Quantiles of the absolute difference between two standard normal samples.
DIFFERENCE_P30, DIFFERENCE_P50, DIFFERENCE_P80 = 0.545, 0.954, 1.812
# A sigma from N differences is multiplied by 1 + this / N, since some estimates are too low.
SMALL_SAMPLE_CORRECTION = 2.5
BINS_PER_SIGMA = 8
BIN_COUNT = 512 * BINS_PER_SIGMA
# Gaussian noise exceeds this once in two million points, so larger residuals have another cause.
SPIKE_SIGMAS = 5


def clamp_times(log_times: Floats, log_lows: Floats) -> Floats:
    """Clamps `log_times` to twice their median distance from `log_lows`, their lower bounds.

    Interference only adds time, so when it affects most of a run's processes, the fastest are
    correct. A distance that stays large is caused by the code, and is preserved.
    """
    gaps = log_times - log_lows
    median_gaps = get_median(gaps)[:, None]
    padded = np.pad(np.where(np.isnan(gaps), median_gaps, gaps), ((0, 0), (3, 3)), "reflect")
    rolling_gaps = np.sort(sliding_window_view(padded, 7, 1))[..., 3]
    clamped: Floats = np.fmin(log_times, log_lows + 2 * np.maximum(median_gaps, rolling_gaps))
    return clamped


def estimate_sigmas(values: Floats, floor: float, min_prior: Floats | float = 0) -> Floats:
    """Returns each series' standard deviation from first differences, which are robust to steps.

    A short series can underestimate it, so it is shrunk towards a prior: the 75th percentile of all
    series, or `min_prior` (the standard error within the series' runs) if that is larger.
    """
    differences = np.abs(np.diff(compact_rows(values), axis=1))
    counts = count_valid(differences)
    # The 80th percentile covers both modes of a bimodal series, where the median covers one.
    estimates = np.fmax(
        get_quantile(differences, 0.5) / DIFFERENCE_P50,
        np.where(counts >= 10, 0.8 * get_quantile(differences, 0.8) / DIFFERENCE_P80, 0),
    )
    prior = np.fmax(get_quantile(np.where(counts > 0, estimates, np.nan), 0.75), min_prior)
    # The prior has half of the weight at 4 differences, and under 2% at 30.
    weights = counts**2 / (counts**2 + 16)
    sigmas = np.sqrt(weights * estimates**2 + (1 - weights) * prior**2)
    sigmas *= 1 + SMALL_SAMPLE_CORRECTION / counts.clip(1)
    return np.asarray(np.fmax(sigmas, floor), np.float32)


def estimate_variance_inflation(values: Floats, known_changes: Mask) -> float:
    """Returns the number of runs per independent sample in the median series, from 1 to 4.

    With lag-1 autocorrelation r, lag-4 differences have 1 / (1 - r) times the variance of first
    differences, and a long mean has (1 + r) / (1 - r)² times the variance that those imply.
    Differences across `known_changes` are excluded: in a short history, a few steps would inflate
    the estimate and mask all other changes.
    """
    rows = count_valid(values) >= 12
    if rows.sum() < 8:
        return 1
    points = compact_rows(values[rows])
    segment_ids = np.where(np.isnan(values), np.nan, known_changes.cumsum(1, np.float32))
    segment_ids = compact_rows(segment_ids[rows])

    def compute_spread(lag: int) -> Floats:
        differences = points[:, lag:] - points[:, :-lag]
        differences[segment_ids[:, lag:] != segment_ids[:, :-lag]] = np.nan
        # The common mode may be a commit, and is handled by `decompose_common_mode`.
        return get_median(abs(differences - get_median(differences, axis=0))) + 1e-3

    ratio = float(np.fmax(get_median(compute_spread(4) / compute_spread(1)), 1)) ** 2
    return min(ratio * (2 * ratio - 1), 4)


def estimate_run_scales(values: Floats, sigma: Floats) -> Floats:
    """Returns each run's noise across all series, as a multiple of `sigma` that is at least 1.

    A run is noisy only if it differs from both adjacent runs, since a commit makes it differ from
    one. The 30th percentile ignores a change in up to 70% of the series.
    """
    scales = np.ones(values.shape[1], np.float32)
    columns = np.flatnonzero(count_valid(values, 0))
    if len(columns) > 2:
        differences = np.abs(np.diff(values[:, columns], axis=1)) / sigma[:, None]
        spread = get_quantile(differences, 0.3, axis=0) / DIFFERENCE_P30
        spread = np.where(count_valid(differences, 0) >= 8, spread, 1)
        scales[columns[1:-1]] = np.maximum(np.minimum(spread[:-1], spread[1:]), 1)
        scales[columns[-1]] = scales[columns[-2]]
    return scales


@dataclass(frozen=True)
class NoiseModel:
    """The cost of a residual: the negative log probability that noise is at least as large.

    Timings have heavy tails that fit no standard distribution, so the probability is estimated from
    the history's spikes. The more frequent they are, the more runs a change needs.
    """

    costs: Floats  # By residual bin, pooled over all series.
    spike_costs: Floats  # Per series: the negative log frequency of its spikes.
    spike_scales: Floats  # Per series: the height of its spikes, in sigmas.

    @classmethod
    def fit(cls, scores: Floats, scales: Floats, max_cost: float) -> Self:
        """`scores` are values divided by their sigma. No point costs more than `max_cost`."""
        spikes = _measure_spikes(np.where(scales < 2, scores, np.nan))
        bins = (np.arange(BIN_COUNT) + 0.5) / BINS_PER_SIGMA
        empirical_tail = _estimate_spike_rates(spikes, bins)
        # The lower bound is the tail of Student's t distribution with six degrees of freedom.
        sine = bins / np.sqrt(6 + bins**2)
        student_tail = 1 - sine * (15 - 10 * sine**2 + 3 * sine**4) / 8
        costs = -np.log(np.maximum(np.maximum(empirical_tail, student_tail), np.exp(-max_cost)))

        large_spikes = np.where(spikes > SPIKE_SIGMAS, spikes, np.nan)
        repeats = count_valid(large_spikes) - 1
        periods = count_valid(spikes).clip(1) / repeats.clip(1)
        spike_costs = np.where(repeats > 0, np.log(periods), max_cost)
        spike_scales = np.fmax(get_quantile(large_spikes, 0.9), SPIKE_SIGMAS)
        return cls(*(array.astype(np.float32) for array in (costs, spike_costs, spike_scales)))

    def get_cost(self, residuals: Floats, rows: Indices | int) -> Floats:
        """`residuals` are in sigmas, contain no NaN, and have `rows` as their last axis."""
        bins = np.abs(residuals) * BINS_PER_SIGMA
        spike_cost = self.spike_costs[rows] + self._look_up_cost(bins / self.spike_scales[rows])
        cost: Floats = np.minimum(self._look_up_cost(bins), spike_cost)
        return cost

    def _look_up_cost(self, bins: Floats) -> Floats:
        return self.costs.take(bins.astype(np.int32), mode="clip")


def _measure_spikes(scores: Floats) -> Floats:
    """Returns each interior point's distance from the rolling median, which is zero at a step."""
    padded = np.pad(compact_rows(scores), ((0, 0), (2, 2)), constant_values=np.nan)
    spikes = np.empty_like(scores)
    for start in range(0, len(scores), 512):  # In blocks, since `windows` is five times the size.
        windows = sliding_window_view(padded[start : start + 512], 5, 1).copy()
        # An asymmetric window would classify the first run after a step as a spike.
        windows[np.isnan(windows[..., 0] + windows[..., 4]), ::4] = np.nan
        is_interior = ~np.isnan(windows[..., 1] + windows[..., 3])
        distances = np.abs(windows[..., 2] - get_median(windows))
        spikes[start : start + 512] = np.where(is_interior, distances, np.nan)
    return spikes


def _estimate_spike_rates(spikes: Floats, bins: Floats) -> Floats:
    """Returns, per bin, the probability of a spike at least that large in a spike-prone series."""
    point_counts = count_valid(spikes)
    descending = -np.sort(-spikes, axis=1)
    rows, ranks = np.nonzero(descending > 1)
    bin_indices = np.searchsorted(bins, descending[rows, ranks])

    def count_exceedances(weights: Indices | None) -> Floats:
        histogram = np.bincount(bin_indices, weights, len(bins) + 1)
        return np.cumsum(histogram[::-1], dtype=float)[-2::-1]

    # The largest spike and two pairs are discounted: so few give no reliable frequency.
    spike_counts = (count_exceedances(None) - 1).clip(0)
    pair_counts = (count_exceedances(ranks) - 2).clip(0)
    # Spikes cluster in a few series. Pairs within a series give the rate conditional on a first
    # spike, which is then reduced for the series' runs without one.
    run_count = point_counts.max(initial=1)
    conditional = 2 * pair_counts / (spike_counts * (run_count - 1)).clip(1)
    # An underestimated sigma makes a short series' spikes appear up to twice as large.
    conditional = (conditional / (1 + conditional * run_count))[np.arange(len(bins)) // 2]
    rates: Floats = np.maximum(spike_counts / max(point_counts.sum(), 1), conditional)
    return np.maximum.accumulate(rates[::-1])[::-1]
