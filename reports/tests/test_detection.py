"""Unit tests of the detector, on matrices of log times."""

import numpy as np
import pytest
from kernelgold_reports.detection.causes import GlobalShift
from kernelgold_reports.detection.timing import Timings, find_timing_changes


def make_noise(series_count=24, run_count=60, sigma=0.008, seed=0):
    return np.random.default_rng(seed).normal(0, sigma, (series_count, run_count))


def detect_changes(values, calibration_shift=0.0, families=()):
    values = values.astype(np.float32)
    calibration = make_noise(3, values.shape[1], seed=9) + calibration_shift
    restarts = np.zeros(values.shape, bool)
    timings = Timings(values, np.zeros_like(values), restarts, calibration, list(families))
    return find_timing_changes(timings, np.log(1.02), len(values)).changes


def summarize_changes(changes, ignored_kind=None):
    return [(c.row, c.first_after, kind) for c, kind in changes if kind != ignored_kind]


def find_confirmed_changes(values):
    return [change for change, _ in detect_changes(values) if not change.is_provisional]


@pytest.mark.parametrize("run_count", [1, 2, 3, 4, 5, 6, 8, 12, 30])
def test_heavy_tailed_series_give_no_false_positives(run_count):
    rng = np.random.default_rng(run_count)
    values = rng.standard_t(4, (3000, run_count)) * 10 ** rng.uniform(-2.5, -1.3, (3000, 1))
    # A third of the series are bimodal, with 10% of their runs in the second mode.
    values[::3] += (rng.random((1000, run_count)) < 0.1) * rng.uniform(-0.5, 0.5, (1000, 1))
    assert not [change for change in find_confirmed_changes(values) if change.is_increase]


def test_autocorrelated_noise_gives_no_false_positives():
    values = make_noise(1000, sigma=0.02)
    for run in range(1, values.shape[1]):
        values[:, run] += 0.4 * values[:, run - 1]
    assert not find_confirmed_changes(values)


@pytest.mark.parametrize("run", [0, 1, 30, 58])
def test_single_spike_is_not_a_change(run):
    values = make_noise()
    values[3, run] += 1
    values[4, run] -= 1
    assert not detect_changes(values)


@pytest.mark.parametrize(
    "steps",
    [{20: 0.05}, {20: 1, 40: 0.05}, {20: 0.1, 23: 0.1}, {20: 0.2, 24: -0.2}, {20: -0.3, 30: 0.06}],
)
def test_step_does_not_mask_the_next_step(steps):
    values = make_noise()
    for run, log_ratio in steps.items():
        values[5, run:] += log_ratio
    changes = detect_changes(values)
    assert [change.first_after for change, _ in changes] == list(steps)
    log_ratios = [change.log_ratio for change, _ in changes]
    assert log_ratios == pytest.approx(list(steps.values()), abs=0.015)


def test_drift_is_one_change():
    values = make_noise(run_count=100)
    values[2] += np.interp(np.arange(100), [30, 90], [0, 0.12])
    ((change, kind),) = detect_changes(values)
    assert (change.row, kind, change.is_drift) == (2, "regression", True)
    assert change.earliest <= 31 <= change.latest
    assert change.log_ratio == pytest.approx(0.12, abs=0.015)


def test_common_drift_is_not_subtracted():
    drift = np.interp(np.arange(100), [30, 99], [0, 0.15])
    changes = detect_changes(make_noise(run_count=100) + drift)
    assert {change.row for change, kind in changes if kind == "regression"} == set(range(24))


def test_common_step_is_aligned_on_one_run():
    values = np.random.default_rng(0).standard_t(3, (2000, 30)) * 0.02
    values[:, 20:] += 0.1
    assert {change.first_after for change in find_confirmed_changes(values)} == {20}


def test_step_two_runs_before_a_large_cluster_joins_it():
    values = make_noise(200, 30)
    values[0, 18:] += 0.3
    values[1:, 20:] += 0.3
    assert [change.first_after for change in find_confirmed_changes(values)] == [20] * 200


def test_step_in_skipped_runs_is_reported_at_the_next_measurement():
    values = make_noise()
    values[7, 30:] += 0.1
    values[:12, 28:33] = np.nan
    ((change, _),) = detect_changes(values)
    assert (change.last_before, change.earliest, change.first_after) == (27, 28, 33)


@pytest.mark.parametrize("has_calibration", [True, False])
def test_step_is_found_inside_a_transient(has_calibration):
    values, is_transient = make_noise(), (np.arange(60) >= 20) & (np.arange(60) < 32)
    values += np.linspace(-0.1, 0.5, 24)[:, None] * is_transient
    values[9, 26:] += 0.08
    changes = detect_changes(values, 0.2 * is_transient if has_calibration else np.nan)
    transient_kind = "machine" if has_calibration else "whole_run"
    assert summarize_changes(changes, transient_kind) == [(9, 26, "regression")]


def test_outlying_series_in_a_machine_change_is_a_regression():
    values, is_after = make_noise(), np.arange(60) >= 30
    values += 0.1 * is_after
    values[4, 30:] += 0.5
    changes = detect_changes(values, 0.1 * is_after)
    assert summarize_changes(changes, "machine") == [(4, 30, "regression")]


def test_calibration_shift_alone_does_not_mask_a_regression():
    values, is_after = make_noise(), np.arange(60) >= 30
    values[4, 30:] += 0.1
    assert summarize_changes(detect_changes(values, 0.3 * is_after)) == [(4, 30, "regression")]


def test_variation_explained_by_calibration_is_not_a_regression():
    clock = 0.03 * np.sin(np.arange(60) / 3)
    values = make_noise() + clock * np.linspace(0.5, 1.5, 24)[:, None]
    values[6, 33:] += 0.05
    changes = detect_changes(values, np.outer([1, 0, 0], clock))
    assert summarize_changes(changes, "machine") == [(6, 33, "regression")]


def test_variation_explained_by_calibration_is_subtracted():
    clock = 0.04 * (np.arange(60) // 5 % 2)
    values = make_noise() + clock * np.linspace(0.5, 1.5, 24)[:, None]
    values[20, 33:] += 0.05
    changes = detect_changes(values, np.outer([1, 0, 0], clock))
    assert summarize_changes(changes) == [(20, 33, "regression")]


def test_core_to_core_shift_is_a_machine_change():
    is_after = np.arange(60) >= 40
    values = make_noise() + np.linspace(0, 0.3, 24)[:, None] * is_after
    changes = detect_changes(values, np.outer([0, 0.6, 0], is_after))
    assert {kind for _, kind in changes} == {"machine"}


def test_two_steps_are_not_a_drift_if_one_is_shared():
    values = make_noise(run_count=40, sigma=0.015)
    values[:, 23:] += 0.1
    values[0, 10:] += 0.06
    assert [c.first_after for c, _ in detect_changes(values) if c.row == 0] == [10, 23]


def test_shared_step_is_not_absorbed_into_a_drift():
    values = make_noise(seed=1)
    values[:, 40:] += 0.03
    values[0] += np.interp(np.arange(60), [10, 58], [0, 0.12])
    assert (0, 40, False) in [(c.row, c.first_after, c.is_drift) for c, _ in detect_changes(values)]


def test_family_median_detects_a_step_in_one_run():
    values = make_noise(2000, 30) + (np.random.default_rng(1).random((2000, 30)) < 0.03) * 0.4
    values[:40, -1] += 0.2
    assert not detect_changes(values)
    changes = detect_changes(values, families=np.arange(2000).reshape(-1, 40))
    assert {change.row for change, _ in changes if change.is_provisional} == set(range(40))


@pytest.mark.parametrize(("machine_effect", "kind"), [(0, "machine"), (0.07, "regression")])
def test_calibration_shift_is_not_counted_twice(machine_effect, kind):
    is_after = np.arange(10) >= 5
    values, sigma = make_noise(run_count=10) + 0.12 * is_after, np.full(24, 0.008)
    effects = np.tile(machine_effect * is_after, (24, 1))
    calibration, runs = np.outer([0.07, 0, 0], is_after), np.arange(10)
    shift = GlobalShift.measure_between(values, sigma, calibration, effects, runs[:5], runs[5:])
    assert shift.classify_change(0.12) == kind


def test_common_steps_do_not_mask_a_single_step():
    values = make_noise(run_count=30, sigma=0.01)
    for run in (6, 18, 24):
        values[:, run:] += np.random.default_rng(run).uniform(0.05, 0.3, (24, 1))
    values[3, 12:] += 0.05
    assert (3, 12, "regression") in summarize_changes(detect_changes(values))
