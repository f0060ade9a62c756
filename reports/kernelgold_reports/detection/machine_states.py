"""Clusters runs by machine state, and estimates the effect of transient states on each series."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from . import noise
from .arrays import Floats, Indices, count_valid, diff_medians, get_median, get_quantile
from .calibration import get_state_thresholds

# Without calibration, a series counts as fully shifted at 4 sigmas of at least 0.75%, and a run is
# in a new state when half of the series have shifted. Pure noise gives a fraction of about 0.2.
SERIES_SIGMAS, SERIES_NOISE_FLOOR, SHIFTED_FRACTION = 4, 0.0075, 0.5
MIN_SAMPLED_SERIES, MAX_SAMPLED_SERIES = 5, 400
MAX_RECENT_STATES, MAX_RECENT_RUNS = 8, 5
# After more runs than this, a return to the previous state is a separate change.
MAX_TRANSIENT_RUNS = 30
# Runs that spanned a state transition had intervals three to four times the median width.
TRANSITION_SPREAD = 2.5


@dataclass
class Epoch:
    """Successive runs with the machine in one state."""

    columns: Indices
    state: int
    is_transient: bool = False  # The machine later returned to the previous state.


def find_epochs(values: Floats, calibration: Floats, standard_errors: Floats) -> list[Epoch]:
    """Isolated runs and runs that span a transition are in no epoch, except for the last run."""
    columns = np.flatnonzero(count_valid(values, 0))
    states = np.array(_assign_states(values[:, columns], calibration[:, columns]))

    differs = np.concatenate(([True], states[1:] != states[:-1], [True]))
    is_isolated = differs[:-1] & differs[1:] & (states != np.bincount(states).argmax())
    # A transition in the middle of a run increases the spread between its processes.
    spread = get_median(standard_errors[:, columns], axis=0)
    transitions = np.concatenate(([False], differs[1:-1], [False]))
    is_wide = spread > TRANSITION_SPREAD * get_median(spread)
    is_excluded = is_isolated | ((transitions[:-1] | transitions[1:]) & is_wide)
    included = np.flatnonzero(np.append(~is_excluded[:-1], True))

    groups = groupby(included, states.__getitem__)
    epochs = [Epoch(columns[list(indices)], int(state)) for state, indices in groups]
    for index, baseline in enumerate(epochs):
        run_count = 0
        for later in range(index + 1, len(epochs)):
            if baseline.is_transient or run_count > MAX_TRANSIENT_RUNS:
                break
            if epochs[later].state == baseline.state:
                for epoch in epochs[index + 1 : later]:
                    epoch.is_transient = True
                break
            run_count += len(epochs[later].columns)
    return epochs


def _assign_states(values: Floats, calibration: Floats) -> list[int]:
    """Clusters by `calibration` if most runs have it, and otherwise by a sample of `values`."""
    if count_valid(calibration[0]) > calibration.shape[1] / 2:
        thresholds = get_state_thresholds(calibration)
        return _cluster_runs(calibration, lambda shifts: np.fmax.reduce(abs(shifts) / thresholds))
    sample = values[:: 1 + len(values) // MAX_SAMPLED_SERIES]
    thresholds = SERIES_SIGMAS * noise.estimate_sigmas(sample, SERIES_NOISE_FLOOR)

    def get_distance(shifts: Floats) -> float:
        ratios = np.minimum(abs(shifts) / thresholds, 1)[~np.isnan(shifts)]
        return float(ratios.mean()) / SHIFTED_FRACTION if len(ratios) >= MIN_SAMPLED_SERIES else 0

    return _cluster_runs(sample, get_distance)


def _cluster_runs(features: Floats, get_distance: Callable[[Floats], float]) -> list[int]:
    """Assigns each run to the most recent state within a distance of 1, or to a new state."""
    runs_by_state: dict[int, list[int]] = {}  # The current state is last.
    states: list[int] = []
    for run in range(features.shape[1]):
        state = run
        for candidate, runs in reversed(list(runs_by_state.items())[-MAX_RECENT_STATES:]):
            shifts = features[:, run] - get_median(features[:, runs[-MAX_RECENT_RUNS:]])
            # A NaN distance means that there is no data, and keeps the current state.
            if not get_distance(shifts) > 1:
                state = candidate
                break
        runs_by_state[state] = [*runs_by_state.pop(state, []), run]
        states.append(state)
    return states


def get_baseline_columns(epochs: list[Epoch]) -> Indices:
    return np.concatenate([epoch.columns for epoch in epochs if not epoch.is_transient])


def estimate_transient_offsets(
    values: Floats, sigma: Floats, epochs: list[Epoch]
) -> dict[int, Floats]:
    """Returns each series' offset during each transient epoch, keyed by the index in `epochs`.

    A state affects each kernel differently (on one EPYC, from 40% faster to 10% slower), so there
    is no common factor. Each offset is measured twice: at the epoch's start and at its end.
    """
    baseline = get_baseline_columns(epochs)
    estimates = {}
    for index, epoch in enumerate(epochs):
        if epoch.is_transient:
            split = np.searchsorted(baseline, epoch.columns[0])
            window = 3 if len(epoch.columns) < 15 else 5
            at_start = diff_medians(values, baseline[:split][-5:], epoch.columns[:window])
            at_end = diff_medians(values, baseline[split:][:5], epoch.columns[-window:])
            estimates[index] = np.stack([at_start, at_end])
    offsets = {}
    for index, (at_start, at_end) in estimates.items():
        # If the two differ, one includes a real step. Select the one closer to the state's median.
        same_state = [estimates[i] for i in estimates if epochs[i].state == epochs[index].state]
        median = get_median(np.vstack([*same_state, np.zeros_like(sigma)]), axis=0)
        use_start = abs(at_start - median) < abs(at_end - median)
        if abs(get_median(at_start - at_end)) > 3 * get_median(sigma):
            # A step in all series is at the same end for all. The least sensitive show which end.
            use_start[:] = get_quantile(abs(at_start), 0.2) < get_quantile(abs(at_end), 0.2)
        selected = np.where(use_start, at_start, at_end)
        is_consistent = abs(at_start - at_end) < 3 * sigma
        offsets[index] = np.where(is_consistent, (at_start + at_end) / 2, selected)
    return offsets
