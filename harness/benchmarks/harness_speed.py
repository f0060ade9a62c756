"""The harness's own speed, and how well `bench` agrees with a plain loop.

    .venv/bin/python harness/benchmarks/harness_speed.py [--torch PYTHON] [--golden DIR] [PART...]

It needs `ci/setup all`. PYTHON has PyTorch and h5py, for the script that `check` is compared with.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]
BUILD = ROOT / "build/release"
KERNELGOLD = Path(sys.executable).with_name("kernelgold")


def time_command(*command, **options):
    start = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True, **options)
    return time.perf_counter() - start


def measure_peak_gigabytes(*command):
    """Returns the peak memory of the harness and its workers, with shared pages counted once."""
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            try:
                tasks = Path(f"/proc/{process.pid}/task").glob("*/children")
                process_ids = [process.pid, *" ".join(task.read_text() for task in tasks).split()]
                usage = [Path(f"/proc/{member}/smaps_rollup").read_text() for member in process_ids]
                peak = max(peak, sum(int(text.split("Pss:")[1].split()[0]) for text in usage))
            except (OSError, IndexError):
                continue  # One of them has just ended.
            time.sleep(0.01)
    return peak * 1024 / 1e9


class Benchmark:
    def __init__(self, options, out):
        self.options = options
        self.out = out

    def make_command(self, *arguments):
        return [KERNELGOLD, *arguments, "--golden", self.options.golden, "--out", self.out]

    def read_times(self):
        results = json.loads((self.out / "results.json").read_text())["results"]
        return {(entry["case"], entry["layout"]): entry["time_ns"] for entry in results}

    def measure_large(self):
        selection = ["arm-large-conv", "--engine", "onednn", "--layout", "nhwc"]
        check = self.make_command("check", *selection)
        seconds = statistics.median(time_command(*check) for _ in range(5))
        print(f"check arm-large-conv: {seconds:.2f} s, {measure_peak_gigabytes(*check):.2f} GB")
        if self.options.torch:
            script = [self.options.torch, ROOT / "generators/benchmarks/torch_baseline.py", "check"]
            baseline = min(time_command(*script) for _ in range(2))
            print(f"the PyTorch script: {baseline:.2f} s, which is {baseline / seconds:.1f}x")

    def measure_small(self):
        tier = self.make_command("check", "--engine", "cpu")
        print(f"precommit on cpu: {statistics.median(time_command(*tier) for _ in range(3)):.2f} s")
        one = self.make_command(
            "check", "published-vectors", "--filter", "*-2x3", "--engine", "cpu"
        )
        print(f"one small case: {statistics.median(time_command(*one) for _ in range(21)):.3f} s")
        idle = f"{BUILD}/harness/benchmarks/slowed.so:nothing"
        time_command(
            *self.make_command("bench", "published-vectors", "--engine", idle, "--budget", "1")
        )
        print(f"an empty timed call: {statistics.median(self.read_times().values()):.1f} ns")

    def measure_bench(self):
        seconds = time_command(*self.make_command("bench", "arm-large-conv", "--engine", "onednn"))
        loop = [BUILD / "harness/benchmarks/plain_loop", f"--benchmark_out={self.out}/loop.json"]
        loop += ["--benchmark_min_time=0.02", "--benchmark_repetitions=5"]
        loop += [BUILD / "lib/kernelgold/engines/onednn.so", "", "arm-large-conv"]
        # This oneDNN needs the newer C++ runtime that lies beside it.
        environment = {**os.environ, "LD_LIBRARY_PATH": str(ROOT / ".venv/native/lib")}
        time_command(*loop, self.options.golden, env=environment, stderr=subprocess.DEVNULL)
        times = self.read_times()
        ratios = [
            times[row["run_name"].removesuffix("/real_time"), "nhwc"] / row["real_time"]
            for row in json.loads((self.out / "loop.json").read_text())["benchmarks"]
            if row.get("aggregate_name") == "median"
        ]
        print(
            f"bench arm-large-conv: {seconds:.1f} s; {statistics.geometric_mean(ratios):.3f} of a"
            f" plain loop's times (from {min(ratios):.2f} to {max(ratios):.2f})"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=["large", "small", "bench"])
    parser.add_argument("--torch")
    parser.add_argument("--golden", default=".kernelgold/golden")
    options = parser.parse_args()
    for selection in ([], ["arm-large-conv"]):
        time_command(KERNELGOLD, "generate", *selection, "--golden", options.golden)
    with tempfile.TemporaryDirectory() as out:
        for part in options.parts:
            getattr(Benchmark(options, Path(out)), f"measure_{part}")()


if __name__ == "__main__":
    main()
