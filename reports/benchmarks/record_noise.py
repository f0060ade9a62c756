"""Records the timing noise of unchanged code, for detection.py.

    python reports/benchmarks/record_noise.py NOISE.csv GOLDEN_DIR [--build build/release]

Each invocation appends one block: 60 new processes, each with the median of five timings of 24
kernels. Run it on an idle machine, after `kernelgold generate harness/benchmarks/mixed.toml`.
"""

import argparse
import csv
import json
import subprocess
from pathlib import Path

from injected_regressions import SUITE

PROCESS_COUNT = 60


def measure_medians(build, golden):
    command = [build / "harness/benchmarks/plain_loop", "--benchmark_format=json"]
    command += ["--benchmark_min_time=0.001", "--benchmark_repetitions=5"]
    command += [build / "lib/kernelgold/engines/cpu.so", "", SUITE, golden]
    rows = json.loads(subprocess.check_output(command))["benchmarks"]
    return {
        row["run_name"]: round(row["real_time"])
        for row in rows
        if row.get("aggregate_name") == "median"
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("recording", type=Path)
    parser.add_argument("golden", type=Path)
    parser.add_argument("--build", type=Path, default=Path("build/release"))
    arguments = parser.parse_args()
    runs = [measure_medians(arguments.build, arguments.golden) for _ in range(PROCESS_COUNT)]
    with arguments.recording.open("a+", newline="") as file:
        file.seek(0)
        block = len(file.readlines()) // PROCESS_COUNT
        writer = csv.DictWriter(file, ["block", *runs[0]])
        if block == 0:
            writer.writeheader()
        writer.writerows({"block": block} | run for run in runs)


if __name__ == "__main__":
    main()
