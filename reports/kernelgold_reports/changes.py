"""Finds all changes in time and accuracy in one machine's timeline."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

import numpy as np

from .detection import noise
from .detection.arrays import Floats, Indices, Mask, count_valid, get_dense_median
from .detection.causes import Kind, classify_code_change
from .detection.change_points import ChangePoint, Sensitivity, find_change_points
from .detection.timing import Timings, find_timing_changes
from .formatting import format_ratio
from .history.runs import Run
from .history.timeline import Series, Timeline

Metric = Literal["time", "accuracy"]

DEFAULT_THRESHOLD_PERCENT = 2.0
# For each score: the minimum ratio to report, and the floor below which scores count as equal.
# Correct direct kernels differ by up to 1.5 times in the root mean square (0.10 to 0.15) and 2.6
# times in the maximum (0.8 to 2.1), which depends on a single element. The first score that changed
# decides. `compare` has the same rule, in harness/results/comparison.cpp.
ACCURACY_SCORES = {"error_rms": (1.5, 0.01), "error_max": (2.6, 0.1)}
# Scores are deterministic unless an engine's summation order varies.
ACCURACY_NOISE_FLOOR = 0.02
ACCURACY_BASELINE_RUNS = 2


@dataclass(slots=True, eq=False)
class Change:
    timeline: Timeline
    point: ChangePoint
    measurement: str
    kind: Kind
    reverted_at: int | None = None  # The column at which it was reverted or the series restarted.
    accepted_reason: str = ""
    is_in_scope: bool = False  # The reported run measured the series, and its branch caused it.

    @property
    def series(self) -> Series:
        return self.timeline.series[self.point.row]

    @property
    def metric(self) -> Metric:
        return "time" if self.measurement == "time_ns" else "accuracy"

    @property
    def run(self) -> Run:
        return self.timeline.runs[self.point.first_after]

    @property
    def previous_run(self) -> Run:
        return self.timeline.runs[self.point.last_before]

    @property
    def end_run(self) -> Run:
        return self.timeline.runs[self.point.end]

    @property
    def ratio(self) -> float:
        return math.exp(self.point.log_ratio)

    @property
    def ratio_text(self) -> str:
        return format_ratio(self.ratio, self.metric)

    @property
    def is_regression(self) -> bool:
        return self.point.is_increase and self.kind != "machine"


def find_changes(timeline: Timeline, threshold_percent: float) -> tuple[list[Change], set[int]]:
    """Returns the changes, sorted by series, metric and run, and the columns of disturbed runs."""
    min_log_ratio = math.log1p(threshold_percent / 100)
    changes, disturbed_columns = _find_time_changes(timeline, min_log_ratio)
    changes += _find_accuracy_changes(timeline)
    changes.sort(key=lambda c: (c.point.row, c.metric, c.point.first_after))
    code_changes = [change for change in changes if change.kind != "machine"]
    for _, group in groupby(code_changes, lambda c: (c.point.row, c.metric)):
        _mark_reverted(list(group), min_log_ratio)
    _propagate_reverts([change for change in code_changes if change.metric == "time"])
    return changes, disturbed_columns


def _find_time_changes(timeline: Timeline, min_log_ratio: float) -> tuple[list[Change], set[int]]:
    values = timeline.values
    times = noise.clamp_times(np.log(values["time_ns"]), np.log(values["low_ns"]))
    # Times are not comparable across a change in the case's operation or byte count.
    restarts = timeline.find_trait_changes("operations", "bytes")
    # A 95% confidence interval spans about four standard errors.
    errors = np.log(values["high_ns"] / values["low_ns"]) / 4

    groups: dict[tuple[int, str], list[int]] = defaultdict(list)
    timed_rows = np.flatnonzero(count_valid(times)).tolist()
    for row in timed_rows:
        groups[timeline.series[row].key.threads, timeline.series[row].clock].append(row)
    changes, disturbed_columns = [], set()
    for (threads, clock), rows in groups.items():
        calibration = np.log([run.get_calibration(threads) for run in timeline.runs]).T
        if clock == "device":  # Calibration runs on the host, so it does not apply to a device.
            calibration[:] = np.nan
        families = _group_families(timeline, rows)
        timings = Timings(times[rows], errors[rows], restarts[rows], calibration, families)
        result = find_timing_changes(timings, min_log_ratio, len(timed_rows))
        disturbed_columns.update(result.disturbed_columns)
        for point, kind in result.changes:
            point.row = rows[point.row]
            changes.append(Change(timeline, point, "time_ns", kind, _find_restart(restarts, point)))
    return changes, disturbed_columns


def _group_families(timeline: Timeline, rows: list[int]) -> list[Indices]:
    """Returns nested groups of series that probably share code, as indices into `rows`."""
    families: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for index, row in enumerate(rows):
        key, op = timeline.series[row].key, timeline.series[row].op
        algorithm = timeline.traits[timeline.trait_indices[row].max()].algorithm
        # A Google Benchmark name starts with the function, before any template and arguments.
        function = "" if op else re.split("[/<]", key.case)[0]
        path = (key.engine or function, op, algorithm, key.layout, key.dtype)
        for length in range(1, len(path) + 1):
            families[path[:length]].append(index)
    return [np.array(members) for members in dict.fromkeys(map(tuple, families.values()))]


def _find_accuracy_changes(timeline: Timeline) -> Iterator[Change]:
    restarts = timeline.find_trait_changes("golden")
    for row, column in timeline.score_unit_changes.items():
        restarts[row, column] = True
    is_reported = np.zeros(restarts.shape, bool)
    for measurement, (min_ratio, floor) in ACCURACY_SCORES.items():
        scores: Floats = np.log(np.maximum(timeline.values[measurement], floor))
        scores[timeline.status != 0] = np.nan  # Only results that pass are part of the trend.
        sensitivity = Sensitivity(
            math.log(min_ratio), ACCURACY_NOISE_FLOOR, ACCURACY_BASELINE_RUNS, len(scores)
        )
        sigma = noise.estimate_sigmas(scores, ACCURACY_NOISE_FLOOR)
        for point in find_change_points(scores, sigma, sensitivity, restarts=restarts):
            # A change that affects both scores is reported once.
            interval = is_reported[point.row, point.earliest : point.latest + 1]
            if not interval.any():
                interval[:] = True
                kind = classify_code_change(point.log_ratio)
                yield Change(timeline, point, measurement, kind, _find_restart(restarts, point))


def _find_restart(restarts: Mask, point: ChangePoint) -> int | None:
    later = restarts[point.row, point.first_after :]
    return point.first_after + int(later.argmax()) if later.any() else None


def _mark_reverted(changes: list[Change], min_log_ratio: float) -> None:
    """Marks those of one series' sorted `changes` that later ones cancel by at least 75%."""
    for index, change in enumerate(changes):
        residual = log_ratio = change.point.log_ratio
        for later in changes[index + 1 :]:
            residual += later.point.log_ratio
            if residual * math.copysign(1, log_ratio) < max(min_log_ratio / 2, abs(log_ratio) / 4):
                change.reverted_at = later.point.first_after
                # A whole-run change that only restores the earlier level is not a regression.
                if later.kind == change.kind == "whole_run" and residual < min_log_ratio:
                    later.reverted_at = later.point.first_after
                break


def _propagate_reverts(changes: list[Change]) -> None:
    """When most changes at a run are reverted, reverts the rest unless they are still significant.

    Otherwise a noisy series, whose recovery takes more runs to detect, would fail the fix's commit.
    """
    groups: dict[tuple[int, bool], list[Change]] = defaultdict(list)
    for change in changes:
        groups[change.point.first_after, change.point.is_increase].append(change)
    for group in groups.values():
        columns = sorted(change.reverted_at for change in group if change.reverted_at)
        if len(columns) <= len(group) / 2:
            continue
        column = columns[len(group) // 2]
        for change in (change for change in group if not change.reverted_at):
            point, times = (
                change.point,
                change.timeline.values["time_ns"][change.point.row, column:],
            )
            if len(log_times := np.log(times[~np.isnan(times)])):
                sign = math.copysign(1, point.log_ratio)
                limit = max(abs(point.log_ratio) / 2, 4 * point.sigma / math.sqrt(len(log_times)))
                if (get_dense_median(log_times) - point.before) * sign < limit:
                    change.reverted_at = column
