"""Scores the change detector on recorded timing noise.

    python reports/benchmarks/detection.py NOISE.csv [--blocks 2 3] [--draws 6] [--seed 0]

The CSV has a column `block`, one column per series, and one row per run of unchanged code. For each
block and draw, steps of 3, 5, 5, 5, 10 and 20% are injected into six series, at random runs between
25% and 85% of the block. A step is found if a regression is reported within two runs of it. Any
other regression, provisional or not, is a false positive.
"""

import argparse
import math
from collections import Counter
from pathlib import Path

import numpy as np
from kernelgold_reports.changes import DEFAULT_THRESHOLD_PERCENT
from kernelgold_reports.detection.timing import Timings, find_timing_changes

STEPS_PERCENT = (3, 5, 5, 5, 10, 20)
BOOTSTRAP_SERIES, BOOTSTRAP_RUN_COUNTS = 6000, (4, 5, 6, 8, 12, 20, 40, 60)


def detect_changes(values, calibration=np.nan):
    min_log_ratio = math.log1p(DEFAULT_THRESHOLD_PERCENT / 100)
    calibration = np.full((3, values.shape[1]), calibration)
    timings = Timings(values, np.zeros_like(values), np.zeros(values.shape, bool), calibration, [])
    return find_timing_changes(timings, min_log_ratio, len(values)).changes


def score_steps(values, rng):
    series_count, run_count = values.shape
    rows = rng.choice(series_count, len(STEPS_PERCENT), replace=False)
    columns = rng.integers(run_count // 4, run_count * 85 // 100 + 1, len(rows))
    injected = values.copy()
    for row, column, percent in zip(rows, columns, STEPS_PERCENT, strict=True):
        injected[row, column:] += math.log1p(percent / 100)
    expected = dict(zip(rows, columns, strict=True))
    stats = Counter(steps=len(rows))
    whole_run_columns = set()
    for change, kind in detect_changes(injected):
        if kind == "whole_run" and change.is_increase:
            whole_run_columns.add(change.first_after)
        elif kind == "regression":
            if abs(change.first_after - expected.get(change.row, math.inf)) <= 2:
                stats.update(found=1, exact=int(change.first_after == expected.pop(change.row)))
            else:
                stats.update(false=1)
    stats.update(whole_runs=len(whole_run_columns))
    return stats


def score_prefixes(values):
    """Runs the detector after each run of the unchanged recording, as a nightly job would."""
    stats = Counter()
    for run_count in range(2, values.shape[1] + 1):
        changes = detect_changes(values[:, :run_count])
        states = {change.is_provisional for change, kind in changes if kind == "regression"}
        stats.update(reports=1, provisional=int(True in states), confirmed=int(False in states))
    return stats


def score_bootstrap(values, rng):
    """Resamples each series' points, with replacement, into histories of a default run's size."""
    stats = Counter()
    for run_count in BOOTSTRAP_RUN_COUNTS:
        rows = np.arange(BOOTSTRAP_SERIES)[:, None] % len(values)
        sample = values[rows, rng.integers(0, values.shape[1], (BOOTSTRAP_SERIES, run_count))]
        changes = detect_changes(sample, calibration=0.0)
        is_false = any(kind == "regression" and not c.is_provisional for c, kind in changes)
        stats.update(bootstraps=1, bootstrap_false=int(is_false))
    return stats


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("recording", type=Path)
    parser.add_argument("--blocks", type=int, nargs="+", help="default: all")
    parser.add_argument("--draws", type=int, default=6)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    table = np.genfromtxt(arguments.recording, delimiter=",", names=True)
    names = [name for name in table.dtype.names if name != "block"]
    rng = np.random.default_rng(arguments.seed)
    stats = Counter()
    for block in arguments.blocks or np.unique(table["block"]):
        rows = table[table["block"] == block]
        values = np.log([rows[name] for name in names]).astype(np.float32)
        stats += score_prefixes(values)
        for _ in range(arguments.draws):
            stats += score_steps(values, rng)
        stats += score_bootstrap(values, np.random.default_rng(arguments.seed))
    missed = stats["steps"] - stats["found"]
    print(
        f"{stats['steps']} steps: {stats['found']} found ({stats['exact']} at the exact run), "
        f"{missed} missed, {stats['false']} false: {missed + stats['false']} errors\n"
        f"{stats['whole_runs']} slowdowns reported as whole_run\n"
        f"{stats['reports']} reports on unchanged code: {stats['confirmed']} show a confirmed "
        f"regression, {stats['provisional']} a provisional one\n"
        f"{stats['bootstraps']} histories of {BOOTSTRAP_SERIES} unchanged series: "
        f"{stats['bootstrap_false']} show a confirmed regression"
    )


if __name__ == "__main__":
    main()
