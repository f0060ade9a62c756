"""False alarms and power of `kernelgold compare`, on kernels slowed by a known amount.

    .venv/bin/python harness/benchmarks/comparisons.py [--compare-py PATH] [SCENARIO...]

It needs `ci/setup all`. PATH is Google Benchmark's compare.py (Debian: libbenchmark-tools), which
is then measured in place of kernelgold, with one process per engine. It needs SciPy.
"""

import argparse
import contextlib
import json
import multiprocessing
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BUILD = Path(__file__).parents[2] / "build/release/harness/benchmarks"
KERNELGOLD = Path(sys.executable).with_name("kernelgold")
SUITE = Path(__file__).with_name("mixed.toml")
PLUGIN = BUILD / "slowed.so"
# The percentage by which the new side is slowed, and the number of comparisons.
SCENARIOS = {"identical": (0, 60), "loaded": (0, 30), "slower-5": (5, 10), "slower-20": (20, 10)}


def generate_load_bursts():
    source = bytes(8 << 20)
    while True:
        time.sleep(random.uniform(0.02, 0.5))
        end = time.monotonic() + random.uniform(0.02, 0.5)
        while time.monotonic() < end:
            bytearray(source)


@contextlib.contextmanager
def add_background_load():
    process = multiprocessing.Process(target=generate_load_bursts, daemon=True)
    process.start()
    yield
    process.kill()


def run_kernelgold(percent, directory):
    """For each case: whether it is slower, and whether its interval contains the true ratio."""
    sides = ["--base", f"{PLUGIN}:0", "--new", f"{PLUGIN}:{percent}"]
    directories = ["--golden", directory, "--out", directory]
    command = [KERNELGOLD, "compare", SUITE, "--layout", "nhwc", *sides, *directories]
    if subprocess.run(command, stdout=subprocess.DEVNULL).returncode > 1:
        sys.exit("the comparison failed")
    return [
        (case["verdict"] == "slower", case["low"] <= 1 + percent / 100 <= case["high"])
        for case in json.loads((directory / "compare.json").read_text())["results"]
    ]


def run_compare_py(percent, directory, script):
    """A case counts as slower where compare.py colours it so: over 5%, and p below 0.05."""
    files = [directory / name for name in ("base.json", "new.json", "difference.json")]
    for file, slowed in zip(files, (0, percent), strict=False):
        options = ["--benchmark_repetitions=10", "--benchmark_min_time=0.002"]
        command = [BUILD / "plain_loop", *options, f"--benchmark_out={file}"]
        subprocess.run(
            [*command, PLUGIN, str(slowed), SUITE, directory], capture_output=True, check=True
        )
    command = [sys.executable, script, "--dump_to_json", files[2], "benchmarks", *files[:2]]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    rows = {row["name"]: row for row in json.loads(files[2].read_text())}
    return [
        (
            row["utest"]["time_pvalue"] < 0.05
            and rows[f"{name}_median"]["measurements"][0]["time"] > 0.05,
            None,
        )
        for name, row in rows.items()
        if row["utest"] and row["run_type"] == "iteration"
    ]


def print_summary(scenario, runs, seconds):
    slower, covered = zip(*(case for run in runs for case in run), strict=True)
    alarms = sum(any(is_slower for is_slower, _ in run) for run in runs)
    print(
        f"{scenario}: {alarms} of {len(runs)} comparisons and {sum(slower)} of {len(slower)} cases"
        f" slower; median {statistics.median(seconds):.1f} s, longest {max(seconds):.1f} s"
        + ("" if None in covered else f"; intervals cover {statistics.mean(covered):.1%}"),
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scenarios", nargs="*", default=list(SCENARIOS), help=", ".join(SCENARIOS))
    parser.add_argument("--comparisons", type=int, help="in place of each scenario's own number")
    parser.add_argument("--compare-py", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        subprocess.run([KERNELGOLD, "generate", SUITE, "--golden", directory], check=True)
        for scenario in options.scenarios:
            percent, count = SCENARIOS[scenario]
            runs, seconds = [], []
            with add_background_load() if scenario == "loaded" else contextlib.nullcontext():
                for _ in range(options.comparisons or count):
                    start = time.perf_counter()
                    runs.append(
                        run_compare_py(percent, directory, options.compare_py)
                        if options.compare_py
                        else run_kernelgold(percent, directory)
                    )
                    seconds.append(time.perf_counter() - start)
            print_summary(scenario, runs, seconds)


if __name__ == "__main__":
    main()
