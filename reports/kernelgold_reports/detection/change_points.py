"""Finds the runs at which each series changes level, regardless of the cause."""

import math
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np

from . import noise
from .arrays import Floats, Indices, Mask, count_valid, get_dense_median, get_quantile
from .drift import fit_ramp
from .segmentation import segment_series

# Margins and penalties are log likelihood ratios, in nats. Among N series, pure noise exceeds
# log(N) + margin in about one history out of exp(margin).
CONFIRMED_MARGIN = 6.5  # Tuned.
PROVISIONAL_MARGIN = 4.0
# At a run where several series change, one index is tested instead of all of them.
COINCIDENT_MARGIN = 3.0
# At a run where most series change, a change in one more has a high prior probability.
EXPECTED_PENALTY = 2.5
# An index whose cost exceeds the minimum by this much is 20 times less likely.
CONFIDENCE_MARGIN = 3.0
MAX_PROVISIONAL_RUNS = 4
# Some kernels are bimodal across processes; the recorded noise has up to four successive runs in
# the fast mode. A level based on so few initial runs is unreliable, so leaving it costs more.
MAX_OUTLIER_RUNS, EARLY_PENALTY_FACTOR = 4, 1.4


@dataclass(frozen=True)
class Sensitivity:
    min_log_ratio: float  # Smaller changes are not reported.
    noise_floor: float  # The lower bound on each series' sigma.
    baseline_runs: int  # The number of runs that establish a series' first level.
    series_count: int  # The number of series tested, for the multiple comparisons correction.

    def get_threshold(self, margin: float) -> float:
        return math.log(max(self.series_count, 10)) + margin


@dataclass(slots=True)
class ChangePoint:
    """A step or a drift. Its indices are matrix columns, and its levels are logarithms."""

    row: int
    last_before: int
    first_after: int
    end: int  # The first run at the new level; equal to `first_after` for a step.
    earliest: int  # `earliest` and `latest` are the confidence interval of `first_after`.
    latest: int
    before: float
    after: float
    sigma: float
    is_provisional: bool = False
    is_weak: bool = False  # Significant only if other series changed at the same run.

    @property
    def log_ratio(self) -> float:
        return self.after - self.before

    @property
    def is_increase(self) -> bool:
        return self.log_ratio > 0

    @property
    def is_drift(self) -> bool:
        return self.end > self.first_after


def find_change_points(
    values: Floats,
    sigma: Floats,
    sensitivity: Sensitivity,
    noise_scale: Floats | None = None,
    expected: Mask | None = None,
    restarts: Mask | None = None,
) -> list[ChangePoint]:
    """Returns the change points, sorted by row and then by column.

    `noise_scale` multiplies `sigma`, per run or per point. `expected` marks the points at which
    other series indicate a change, and `restarts` those not comparable with earlier points.
    """
    can_change = get_quantile(values, 1) - get_quantile(values, 0) >= sensitivity.min_log_ratio
    rows = np.flatnonzero(can_change & (count_valid(values) > sensitivity.baseline_runs))
    if not len(rows):
        return []
    centres = get_quantile(values, 0.5)
    scores = (values - centres[:, None]) / sigma[:, None]
    scales = noise.estimate_run_scales(values, sigma) * (1 if noise_scale is None else noise_scale)
    scales = np.broadcast_to(scales, values.shape)
    threshold = sensitivity.get_threshold(CONFIRMED_MARGIN)
    restarts = np.zeros(values.shape, bool) if restarts is None else restarts

    # Autocorrelated noise reduces the effective sample size, so penalties grow in proportion.
    known_changes = restarts if expected is None else restarts | expected
    inflation = noise.estimate_variance_inflation(values, known_changes)
    # Isolating a spike takes two penalties. With this cap, one point cannot exceed them; two can.
    model = noise.NoiseModel.fit(scores, scales, max_cost=1.5 * threshold * inflation)
    penalties = np.full(values.shape, threshold * inflation, np.float32)
    is_measured = ~np.isnan(values)
    is_early = np.cumsum(is_measured, axis=1, dtype=np.int32) - is_measured <= MAX_OUTLIER_RUNS
    penalties[is_early] *= EARLY_PENALTY_FACTOR
    if expected is not None:
        penalties[expected] = EXPECTED_PENALTY
    penalties[restarts] = 0
    is_boundary = segment_series(scores, scales, penalties, model, rows)
    # A commit seldom affects only one case. A second pass lowers the penalty at runs where several
    # series changed, which detects the noisier series and aligns all of them on one run.
    counts = (is_boundary & (penalties > EXPECTED_PENALTY)).sum(axis=0)
    if (is_shared := counts >= 3 + len(values) / 1000).any():
        reduced = (COINCIDENT_MARGIN + np.log1p(len(values) - counts[is_shared])) * inflation
        penalties[:, is_shared] = np.minimum(penalties[:, is_shared], reduced)
        is_boundary = segment_series(scores, scales, penalties, model, rows)

    changes = []
    for row in rows.tolist():
        points = np.flatnonzero(is_measured[row])
        for columns in np.split(points, np.searchsorted(points, np.flatnonzero(restarts[row]))):
            if len(columns) > sensitivity.baseline_runs:
                trend = _Trend(
                    row,
                    columns,
                    scores[row, columns],
                    scales[row, columns],
                    _gather_penalties(penalties[row], columns),
                    float(centres[row]),
                    float(sigma[row]),
                    model,
                    sensitivity,
                )
                changes += trend.find_changes(np.flatnonzero(is_boundary[row]))
    return changes


def _gather_penalties(penalties: Floats, columns: Indices) -> Floats:
    """Returns, for each of `columns`, the minimum penalty since the previous one."""
    starts = np.append(columns[0], columns[:-1] + 1)
    return np.minimum.reduceat(penalties[: columns[-1] + 1], starts)


def _compute_entropy(outcomes: Mask) -> float:
    """Returns the negative log likelihood of `outcomes` under the best Bernoulli fit."""
    total, true_count = len(outcomes), int(outcomes.sum())
    return sum(n * math.log(total / n) for n in (true_count, total - true_count) if n)


@dataclass
class _Trend:
    """One series' points between restarts. A bound is the index of a segment's first point."""

    row: int
    columns: Indices
    scores: Floats
    scales: Floats
    penalties: Floats  # Of starting a segment at each point.
    centre: float
    sigma: float
    model: noise.NoiseModel
    sensitivity: Sensitivity

    def find_changes(self, boundary_columns: Indices) -> list[ChangePoint]:
        length, baseline_runs = len(self.scores), self.sensitivity.baseline_runs
        inner = np.searchsorted(self.columns, boundary_columns).tolist()
        bounds = sorted({0, length, *(bound for bound in inner if bound >= baseline_runs)})
        bounds = self._merge_low_outliers(self._merge_minor_steps(self._merge_spikes(bounds)))
        # A change supported only by the last point is provisional, whatever its magnitude.
        tail = bounds.pop(-2) if bounds[-2] == length - 1 else self._find_provisional_tail(bounds)
        if tail:
            bounds[-1] = tail

        changes = self._build_confirmed_changes(bounds)
        if tail:
            step = self._build_step(bounds[-2], tail, length)
            step.is_provisional = True
            # The last points of an ongoing drift always lie beyond its last segment's level.
            last = changes[-1] if changes else None
            is_drifting = last and last.is_drift and last.end >= self.columns[tail - 3]
            if not (is_drifting and abs(step.after - changes[-1].after) < 5 * self.sigma):
                changes.append(step)
        return [each for each in changes if abs(each.log_ratio) >= self.sensitivity.min_log_ratio]

    def _get_level(self, start: int, stop: int) -> float:
        return get_dense_median(self.scores[start:stop])

    def _merge_spikes(self, bounds: list[int]) -> list[int]:
        """Merges each segment that one point supports into the adjacent one of nearest level."""
        index = 1
        while index < len(bounds) - 1:
            before, start, stop = bounds[index - 1 : index + 2]
            points, is_last = self.scores[start:stop], index == len(bounds) - 2
            if len(points) > 2 or (len(points) == 1 and is_last):
                index += 1
                continue
            left, level = self._get_level(before, start), self._get_level(start, stop)
            right = left if is_last else self._get_level(stop, bounds[index + 2])
            # Two points form a segment only if they are closer to each other than to `left`.
            if len(points) == 2 and abs(points[0] - points[1]) < abs(level - left):
                index += 1
            elif is_last:
                del bounds[index]
            elif abs(right - left) < 3 < abs(level - left):
                del bounds[index : index + 2]
            else:
                del bounds[index + (abs(level - right) < abs(level - left))]
        return bounds

    def _merge_minor_steps(self, bounds: list[int]) -> list[int]:
        """Drops a small step close to a large one: its segment cost one penalty instead of two."""
        dropped = set()
        for before, start, stop, after in zip(*(bounds[i:] for i in range(4)), strict=False):
            if stop - start <= MAX_OUTLIER_RUNS:
                level = self._get_level(start, stop)
                (small, bound), (large, _) = sorted(
                    (abs(level - self._get_level(a, b)), bound)
                    for a, b, bound in ((before, start, start), (stop, after, stop))
                )
                if small < min(7, large / 2):
                    dropped.add(bound)
        return [bound for bound in bounds if bound not in dropped]

    def _merge_low_outliers(self, bounds: list[int]) -> list[int]:
        """Drops each short, low, unshared segment after which the previous level returns."""
        dropped = set()
        windows = zip([0, *bounds], bounds, bounds[1:], bounds[2:], strict=False)
        for before, start, stop, after in windows:
            is_shared = min(self.penalties[start or stop], self.penalties[stop]) <= EXPECTED_PENALTY
            if is_shared or stop - start > MAX_OUTLIER_RUNS + (start == 0):
                continue
            low, high = self._get_level(start, stop), self._get_level(stop, after)
            # The first segment has no predecessor, so its maximum estimates the previous level.
            previous = self._get_level(before, start) if start else self.scores[: stop - 1].max()
            if abs(previous - high) < (high - low) / 4:
                dropped |= {start, stop} - {0}
        return [bound for bound in bounds if bound not in dropped]

    def _find_provisional_tail(self, bounds: list[int]) -> int | None:
        """Returns the index from which the last points deviate significantly from their segment."""
        start, stop = bounds[-2:]
        min_length = 2 if start else self.sensitivity.baseline_runs
        first = max(start + min_length, stop - MAX_PROVISIONAL_RUNS)
        if first >= stop:
            return None
        level = self._get_level(start, first)
        previous = self._get_level(bounds[-3], start) if start else level
        if first - start == 2 and np.ptp(self.scores[start:first]) > abs(level - previous):
            return None  # Without the tail, only one point would support the segment.
        residuals = (self.scores[first:] - level) / self.scales[first:]
        residuals = residuals * np.sign(residuals[-1])
        if residuals[-1] < 2:
            return None
        # A point's mean cost under its own level is 1. Clipping to the last residual stops an
        # earlier spike from counting for more than the last point supports.
        gains = self.model.get_cost(residuals.clip(0, residuals[-1]), self.row) - 1
        log_likelihood_ratios = np.cumsum(gains[::-1])[::-1] + 1
        threshold = self.sensitivity.get_threshold(PROVISIONAL_MARGIN)
        thresholds = np.minimum(self.penalties[first:], threshold)
        # Few series have just regressed, so a recovery needs no multiple comparisons correction.
        if abs(self.scores[-1] - previous) < (level - previous) / 3:
            thresholds = np.minimum(thresholds, PROVISIONAL_MARGIN)
        best = int(np.argmax(log_likelihood_ratios - thresholds))
        return first + best if log_likelihood_ratios[best] >= thresholds[best] else None

    def _build_confirmed_changes(self, bounds: list[int]) -> list[ChangePoint]:
        if len(bounds) < 3:
            return []
        levels = [self._get_level(start, stop) for start, stop in pairwise(bounds)]
        changes = []
        for _, steps in groupby(range(1, len(levels)), lambda i: levels[i] > levels[i - 1]):
            changes += self._fit_monotonic(bounds, levels, list(steps))
        return changes

    def _fit_monotonic(
        self, bounds: list[int], levels: list[float], steps: list[int]
    ) -> list[ChangePoint]:
        """Fits one drift to `steps` of equal sign, or else splits at the largest and recurses."""
        if not steps:
            return []
        # A step that other series share is never part of a drift.
        shared = [step for step in steps if self.penalties[bounds[step]] <= EXPECTED_PENALTY]
        if not shared and (ramp := fit_ramp(self.scores, bounds[steps[0] - 1 : steps[-1] + 2])):
            # Noise masks the start of a ramp, so its interval extends back by half its length.
            earliest = max(ramp.start - (ramp.end - ramp.start) // 2, 1)
            indices = (ramp.start - 1, ramp.start, ramp.end, earliest, ramp.end)
            return [self._build_change(indices, ramp.before, ramp.after)]
        largest = max(shared or steps, key=lambda i: abs(levels[i] - levels[i - 1]))
        return [
            *self._fit_monotonic(bounds, levels, [step for step in steps if step < largest]),
            self._build_step(*bounds[largest - 1 : largest + 2]),
            *self._fit_monotonic(bounds, levels, [step for step in steps if step > largest]),
        ]

    def _build_step(self, start: int, bound: int, stop: int) -> ChangePoint:
        before, after = self._get_level(start, bound), self._get_level(bound, stop)
        residuals = (self.scores[start:stop] - [[before], [after]]) / self.scales[start:stop]
        costs_before, costs_after = self.model.get_cost(residuals, self.row)
        # The cost of the step at each index, relative to `bound`. Both ends mean no step.
        costs = np.concatenate(([0], np.cumsum(costs_before - costs_after)))
        costs -= costs[bound - start]
        interval = start + 1 + np.flatnonzero(costs[1:-1] <= CONFIDENCE_MARGIN)
        step = self._build_change((bound - 1, bound, bound, *interval[[0, -1]]), before, after)
        # The interval includes the preceding runs that skipped this series or were excluded.
        step.earliest = int(self.columns[interval[0] - 1]) + 1
        threshold = self.sensitivity.get_threshold(CONFIRMED_MARGIN)
        step.is_weak = bool(max(self.penalties[bound], min(costs[0], costs[-1])) < 0.99 * threshold)
        # A series that was often at the new level before must now be there significantly more.
        is_new_level = (self.scores[start:stop] - (before + after) / 2) * (after - before) > 0
        early, late = is_new_level[: bound - start], is_new_level[bound - start :]
        if early.sum() >= max(2, len(early) / 8):
            gain = _compute_entropy(is_new_level) - _compute_entropy(early) - _compute_entropy(late)
            step.is_weak |= gain < self.sensitivity.get_threshold(PROVISIONAL_MARGIN)
        return step

    def _build_change(self, indices: tuple[int, ...], before: float, after: float) -> ChangePoint:
        last, first, end, earliest, latest = self.columns[list(indices)].tolist()
        before, after = self.centre + before * self.sigma, self.centre + after * self.sigma
        return ChangePoint(self.row, last, first, end, earliest, latest, before, after, self.sigma)
