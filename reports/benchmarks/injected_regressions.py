"""Injects regressions into a measured history of the `slowed` plugin, and prints the findings.

    python reports/benchmarks/injected_regressions.py DIR [--build build/release] [--max-runs N]

Run it on an idle machine. Each run takes about two seconds. Runs already in DIR are not repeated,
so the history can be collected over several invocations. One history is a single sample, so its
slowdowns are then divided out and injected again at random runs.
"""

import argparse
import contextlib
import io
import json
import os
import statistics
import subprocess
import sys
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from kernelgold_reports.__main__ import main as run_cli
from kernelgold_reports.changes import DEFAULT_THRESHOLD_PERCENT, find_changes
from kernelgold_reports.history.database import open_transaction
from kernelgold_reports.history.runs import load_runs
from kernelgold_reports.history.timeline import load_timeline

SUITE = Path(__file__).resolve().parents[2] / "harness/benchmarks/mixed.toml"
RUNS = range(1, 41)
LOADED_RUNS = (17, 35)
SINGLE_STEP_RUN, GLOBAL_STEP_RUN = 11, 24
TRIAL_COUNT = 100
# The plugin's environment variables, by the first run that sets them.
INJECTIONS = {
    SINGLE_STEP_RUN: {"SLOWED_PERCENT": "5", "SLOWED_ELEMENTS": str(96 * 56 * 56)},  # Depthwise.
    GLOBAL_STEP_RUN: {"SLOWED_ALL": "10"},
    30: {"SLOWED_ERROR": "0.93"},  # Triples the error of the direct convolutions.
}


@contextlib.contextmanager
def apply_cpu_load(process_count):
    command = [sys.executable, "-c", "while True: pass"]
    processes = [subprocess.Popen(command) for _ in range(process_count)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def measure_run(run, directory, build):
    variables = {
        k: v for start, each in INJECTIONS.items() if run >= start for k, v in each.items()
    }
    common = [SUITE, "--golden", directory / "golden"]
    options = ["--engine", build / "harness/benchmarks/slowed.so", "--layout", "nhwc"]
    options += ["--budget", "1.5", "--out", directory / f"run-{run}"]
    environment = os.environ | variables | {"KERNELGOLD_PYTHON": sys.executable}

    def run_kernelgold(*arguments):
        command = [build / "bin/kernelgold", *arguments]
        subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)

    if not (directory / "golden").exists():
        run_kernelgold("generate", *common)
    with apply_cpu_load(os.cpu_count() if run in LOADED_RUNS else 0):
        run_kernelgold("bench", *common, *options)


def replay_runs(directory):
    """Records the runs one at a time, and prints the findings whenever they change."""
    history = directory / "history.sqlite"
    history.unlink(missing_ok=True)
    previous = {}
    for run in RUNS:
        options = [str(directory / f"run-{run}/results.json"), "--commit", f"run-{run}"]
        with contextlib.redirect_stdout(io.StringIO()):
            run_cli(["record", "--history", str(history), "--branch", "main", *options])
            run_cli(["report", "--history", str(history), "--out", str(directory / "report")])
        ratios = defaultdict(list)
        for change in json.loads((directory / "report/changes.json").read_text()):
            state = "provisional" if change["provisional"] else "confirmed"
            key = (change["commit"], change["metric"], change["kind"], state)
            ratios[key].append(change["ratio"])
        if ratios.keys() != previous.keys() or run == RUNS[-1]:
            print(f"after run {run}:")
            for key, each in ratios.items():
                print("   ", *key, f"{len(each)} series, ratio {statistics.median(each):.3f}")
        previous = ratios


def build_slowdowns(shape, row, single_run, global_run):
    factors = np.ones(shape, np.float32)
    factors[row, single_run - 1 :] *= 1.05
    factors[:, global_run - 1 :] *= 1.1
    return factors


def score_random_injections(directory):
    with open_transaction(directory / "history.sqlite", write=False) as database:
        timeline = load_timeline(database, load_runs(database))
    shape = timeline.status.shape
    (depthwise_row,) = (row for row, each in enumerate(timeline.series) if "x96x" in each.key.case)
    original = build_slowdowns(shape, depthwise_row, SINGLE_STEP_RUN, GLOBAL_STEP_RUN)
    rng, stats = np.random.default_rng(0), Counter()
    for _ in range(TRIAL_COUNT):
        row = rng.integers(shape[0])
        single_run, global_run = rng.choice(range(8, 33), 2)
        while abs(single_run - global_run) < 5:
            global_run = rng.integers(8, 33)
        factors = build_slowdowns(shape, row, single_run, global_run) / original
        times = {name: timeline.values[name] * factors for name in ("time_ns", "low_ns", "high_ns")}
        modified = replace(timeline, values=timeline.values | times)
        found = [
            (change.point.row, change.point.first_after + 1)
            for change in find_changes(modified, DEFAULT_THRESHOLD_PERCENT)[0]
            if change.is_regression and change.metric == "time" and not change.point.is_provisional
        ]
        single = [
            run for found_row, run in found if found_row == row and abs(run - single_run) <= 2
        ]
        shared = [run for _, run in found if abs(run - global_run) <= 2]
        stats.update(single=int(bool(single)), single_exact=int(single_run in single))
        stats.update(all=int(len(shared) > 12), all_exact=int(shared.count(global_run) > 12))
        stats.update(false=int(len(found) > len(single) + len(shared)))
    print(
        f"of {TRIAL_COUNT} random injections, found within two runs (at the exact run):\n"
        f"    5% of one case {stats['single']} ({stats['single_exact']}), "
        f"10% of all {stats['all']} ({stats['all_exact']}), anything else {stats['false']}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path)
    parser.add_argument("--build", type=Path, default=Path("build/release"))
    parser.add_argument("--max-runs", type=int, default=len(RUNS), help="per invocation")
    arguments = parser.parse_args()
    directory = arguments.directory
    missing_runs = [run for run in RUNS if not (directory / f"run-{run}/results.json").exists()]
    for run in missing_runs[: arguments.max_runs]:
        measure_run(run, directory, arguments.build)
    if len(missing_runs) <= arguments.max_runs:
        replay_runs(directory)
        score_random_injections(directory)


if __name__ == "__main__":
    main()
