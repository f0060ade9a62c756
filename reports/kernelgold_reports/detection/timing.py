"""Detects and classifies timing changes in series that share a machine and a calibration."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np

from . import noise
from .arrays import Floats, Indices, Mask, count_valid, get_median, get_quantile
from .calibration import estimate_machine_effects
from .causes import GlobalShift, Kind
from .change_points import ChangePoint, Sensitivity, find_change_points
from .families import MIN_FAMILY_SIZE, decompose_common_mode, find_family_changes
from .machine_states import Epoch, estimate_transient_offsets, find_epochs, get_baseline_columns

NOISE_FLOOR = 0.005
# On 6,000 series of the recorded noise, 2 gave 3 to 12 confirmed false positives, and 3 gave none.
BASELINE_RUNS = 3
# A transient's offset is estimated from a few runs, and its error adds to the noise of its points.
TRANSIENT_NOISE_SCALE = 1.5
# The measured difference between the two estimates of an offset, with no commit between them.
OFFSET_ERROR = 0.035
WINDOW_RUNS = 8
MIN_ALIGNMENT_RATIO = 15
# A machine that alternates between states for a year would produce a million redundant entries.
MAX_TRANSIENT_CHANGES = 50_000

FamilySteps = dict[tuple[int, int], list[ChangePoint]]  # By a member's row and the step's column.


@dataclass
class Timings:
    values: Floats  # Log times.
    standard_errors: Floats  # Of each value, from the samples within its run.
    restarts: Mask  # The values that are not comparable with earlier ones.
    calibration: Floats
    families: list[Indices]  # The rows of series that share code.


@dataclass
class TimingChanges:
    changes: list[tuple[ChangePoint, Kind]]
    disturbed_columns: list[int]  # Isolated runs and short transients in another machine state.


def find_timing_changes(timings: Timings, min_log_ratio: float, series_count: int) -> TimingChanges:
    """`min_log_ratio` and `series_count` are as in `Sensitivity`."""
    calibration = timings.calibration
    sensitivity = Sensitivity(min_log_ratio, NOISE_FLOOR, BASELINE_RUNS, series_count)
    epochs = find_epochs(timings.values, calibration, timings.standard_errors)
    baseline = get_baseline_columns(epochs)
    effects = estimate_machine_effects(timings.values, calibration, [e.columns for e in epochs])
    values = timings.values - effects
    median_errors = np.nan_to_num(get_quantile(timings.standard_errors, 0.5))
    raw_sigma = noise.estimate_sigmas(values[:, baseline], NOISE_FLOOR, median_errors)
    offsets = estimate_transient_offsets(values, raw_sigma, epochs)
    corrected, noise_scale = _subtract_transients(values, epochs, offsets)
    common_noise, common_changes = decompose_common_mode(corrected, noise_scale, sensitivity)
    corrected -= common_noise

    # Any series may change where the machine's state changes permanently or the median steps.
    is_global = np.zeros(values.shape[1], bool)
    successive = pairwise(epoch for epoch in epochs if not epoch.is_transient)
    is_global[[new.columns[0] for old, new in successive if old.state != new.state]] = True
    is_global[[change.first_after for change in common_changes if not change.is_drift]] = True
    families = [rows for rows in timings.families if MIN_FAMILY_SIZE <= len(rows) < len(values)]
    family_changes = [(np.arange(len(values)), change) for change in common_changes]
    for change in find_family_changes(corrected, families, noise_scale, sensitivity):
        family_changes.append((families[change.row], change))
    family_steps: FamilySteps = defaultdict(list)
    expected = np.tile(is_global, (len(values), 1))
    for rows, change in family_changes:
        if not change.is_drift:
            expected[rows, change.first_after] = True
            for row in rows.tolist():
                family_steps[row, change.first_after].append(change)

    sigma = noise.estimate_sigmas(corrected, NOISE_FLOOR, median_errors)
    # A point whose standard error is far above its series' median gets proportionally less weight.
    error_ratios = timings.standard_errors / (2 * np.maximum(sigma, median_errors))[:, None]
    scales = noise_scale * np.fmax(error_ratios, 1)
    changes = find_change_points(corrected, sigma, sensitivity, scales, expected, timings.restarts)
    changes = [change for change in changes if not _is_offset_error(change, epochs, offsets)]

    @cache
    def measure_shift(last_before: int, end: int) -> GlobalShift:
        """Compares nearby runs, within one epoch if one contains both columns."""
        enclosing = (
            e.columns for e in epochs if e.columns[0] <= last_before < end <= e.columns[-1]
        )
        runs = next(enclosing, baseline)
        segment_ids = np.cumsum(is_global)[runs]
        before, after = np.flatnonzero(runs <= last_before), np.flatnonzero(runs >= end)
        before = runs[before[segment_ids[before] == segment_ids[before[-1:]]][-WINDOW_RUNS:]]
        after = runs[after[segment_ids[after] == segment_ids[after[:1]]][:WINDOW_RUNS]]
        return GlobalShift.measure_between(values, raw_sigma, calibration, effects, before, after)

    classified = [
        (change, measure_shift(change.last_before, change.end).classify_change(change.log_ratio))
        for change in _align_steps(list(_filter_weak_changes(changes, family_steps)))
    ]
    classified += _list_transitions(values, raw_sigma, calibration, epochs, offsets, min_log_ratio)
    is_reliable = (count_valid(corrected, 0) > 0) & (noise_scale == 1)
    is_disturbed = (count_valid(values, 0) > 0) & ~is_reliable
    return TimingChanges(classified, np.flatnonzero(is_disturbed).tolist())


def _subtract_transients(
    values: Floats, epochs: list[Epoch], offsets: dict[int, Floats]
) -> tuple[Floats, Floats]:
    """Returns `values` minus `offsets`, and the factor by which that increases each run's noise."""
    corrected = np.full_like(values, np.nan)
    noise_scale = np.ones(values.shape[1], np.float32)
    for index, epoch in enumerate(epochs):
        columns = epoch.columns
        if not epoch.is_transient:
            corrected[:, columns] = values[:, columns]
        elif len(columns) > 2:  # Estimating an offset from two runs leaves no degree of freedom.
            corrected[:, columns] = values[:, columns] - offsets[index][:, None]
            noise_scale[columns] = TRANSIENT_NOISE_SCALE if len(columns) < WINDOW_RUNS else 1
    return corrected, noise_scale


def _is_offset_error(change: ChangePoint, epochs: list[Epoch], offsets: dict[int, Floats]) -> bool:
    """Whether `change` is at the boundary of a transient and within the error of its offset."""
    min_error = max(OFFSET_ERROR, 3 * change.sigma)
    return any(
        change.earliest - 1 <= boundary <= change.latest + 1
        and abs(change.log_ratio) < min_error + min(OFFSET_ERROR, abs(offset[change.row]) / 4)
        for index, offset in offsets.items()
        if len(columns := epochs[index].columns) > 2 and not change.is_drift
        for boundary in (columns[0], columns[-1] + 1)
    )


def _filter_weak_changes(changes: list[ChangePoint], steps: FamilySteps) -> Iterator[ChangePoint]:
    """Keeps a weak change only if it matches its family's step or two strong changes."""
    strong: dict[tuple[int, bool], list[ChangePoint]] = defaultdict(list)
    for change in sorted(changes, key=lambda change: abs(change.log_ratio)):
        if not change.is_weak:
            strong[change.first_after, change.is_increase].append(change)
    for change in changes:
        if change.is_weak:
            candidates = strong[change.first_after, change.is_increase][1:2]
            candidates += steps.get((change.row, change.first_after), [])
            if not (matches := [c for c in candidates if change.log_ratio / c.log_ratio > 0.5]):
                continue
            change.is_provisional |= all(match.is_provisional for match in matches)
        yield change


def _align_steps(changes: list[ChangePoint]) -> list[ChangePoint]:
    """Reassigns steps to a cluster within two runs that is MIN_ALIGNMENT_RATIO times larger."""
    clusters: dict[tuple[int, bool], dict[int, ChangePoint]] = defaultdict(dict)
    for change in changes:
        if not change.is_drift:
            clusters[change.first_after, change.is_increase][change.row] = change
    for (run, is_increase), cluster in clusters.items():
        target = max(
            (clusters.get((run + lag, is_increase), {}) for lag in (-2, -1, 1, 2)), key=len
        )
        if len(target) < MIN_ALIGNMENT_RATIO * len(cluster):
            continue
        median = sorted(target.values(), key=lambda change: change.log_ratio)[len(target) // 2]
        for change in cluster.values():
            if change.row not in target and 0.5 < change.log_ratio / median.log_ratio < 2:
                change.last_before, change.earliest = median.last_before, median.earliest
                change.first_after = change.end = change.latest = median.first_after
    return changes


def _list_transitions(
    values: Floats,
    sigma: Floats,
    calibration: Floats,
    epochs: list[Epoch],
    offsets: dict[int, Floats],
    min_log_ratio: float,
) -> list[tuple[ChangePoint, Kind]]:
    """Returns the steps at both ends of each transient, which `_subtract_transients` removed."""
    changes: list[tuple[ChangePoint, Kind]] = []
    for new, old in pairwise(reversed(range(len(epochs)))):
        if old not in offsets and new not in offsets:
            continue
        before, after = epochs[old].columns[-WINDOW_RUNS:], epochs[new].columns[:WINDOW_RUNS]
        # The states differ, so the calibration shifted or, if there is none, most series did.
        kind: Kind = "whole_run" if np.isnan(calibration[0, after]).all() else "machine"
        shifts = np.asarray(offsets.get(new, 0) - offsets.get(old, 0))
        levels = get_median(values[:, before])
        is_significant = (abs(shifts) >= np.maximum(3 * sigma, min_log_ratio)) & ~np.isnan(levels)
        first = int(after[0])
        columns = (int(before[-1]), first, first, first, first)
        for row in np.flatnonzero(is_significant).tolist():
            level = float(levels[row])
            step = ChangePoint(row, *columns, level, level + float(shifts[row]), float(sigma[row]))
            step.is_provisional = first == int(epochs[-1].columns[-1])
            changes.append((step, kind))
        if len(changes) > MAX_TRANSIENT_CHANGES and old not in offsets:
            break
    return changes
