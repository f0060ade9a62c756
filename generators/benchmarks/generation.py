"""Times `generate`, with a fresh process per measurement.

python generation.py large [--torch PYTHON]   arm-large-conv, compared with torch_baseline.py
python generation.py scaling                  the precommit tier, at 1x and 10x its case count
python generation.py tables                   `import` of 1, 100 and 1,000 rows
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from kernelgold_generators.suite import read_suite
from kernelgold_generators.suite_writer import format_suite_entry

TORCH_BASELINE = Path(__file__).with_name("torch_baseline.py")
BUNDLED = Path(__file__).parents[2] / "golden"
PROGRAM = [sys.executable, "-m", "kernelgold_generators"]


def measure_command(command):
    """Returns the wall time in seconds and the peak RSS in megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def make_generate_command(suite, scratch):
    request = {"golden": str(scratch / "out"), "mode": "write", "suites": [{"file": str(suite)}]}
    path = scratch / f"{suite.stem}.json"
    path.write_text(json.dumps(request))
    return [*PROGRAM, "generate", path]


def run_interleaved(sequences, scratch, rounds):
    """Each sequence maps titles to commands. Its first command starts with no goldens."""
    samples = {}
    for _ in range(rounds):
        for sequence in sequences:
            shutil.rmtree(scratch / "out", ignore_errors=True)
            for title, command in sequence.items():
                samples.setdefault(title, []).append(measure_command(command))
    for title, pairs in samples.items():
        seconds, megabytes = zip(*pairs, strict=True)
        times = f"{statistics.median(seconds):6.2f} s ({min(seconds):.2f} to {max(seconds):.2f})"
        print(f"{title:28}{times}{max(megabytes):7.0f} MB")


def iter_large_jobs(scratch, options):
    command = make_generate_command(BUNDLED / "arm-large-conv.toml", scratch)
    yield {"arm-large-conv": command, "  up to date": command}
    if options.torch:
        yield {"PyTorch script": [options.torch, TORCH_BASELINE, "generate", scratch / "out"]}


def iter_scaling_jobs(scratch, options):
    cases = [
        case
        for path in BUNDLED.glob("*.toml")
        for case in read_suite(path).cases
        if case.settings.get("tier") in (None, "smoke") and case.tensor_file is None
    ]
    suites = {"the largest case alone": ([max(cases, key=lambda case: case.cost)], 1)}
    suites |= {f"{len(cases) * copies} cases": (cases, copies) for copies in (1, 10)}
    for index, (title, (selected, copies)) in enumerate(suites.items()):
        path = scratch / f"suite{index}.toml"
        with path.open("w") as file:
            for copy in range(copies):
                for number, case in enumerate(selected):
                    overrides = {"name": f"{number}-{copy}", "seed": copy}
                    file.write(format_suite_entry(case.settings | overrides))
        command = make_generate_command(path, scratch)
        yield {title: command, f"  {len(selected) * copies} up to date": command}


def iter_table_jobs(scratch, options):
    for row_count in (1, 100, 1000):
        path = scratch / f"rows{row_count}.csv"
        layers = (f"layer{row},{16 + row % 49},14,14,32,3\n" for row in range(row_count))
        path.write_text("name,c,h,w,k,kernel\n" + "".join(layers))
        directories = ["--golden", scratch / "out", "--bundled", BUNDLED]
        yield {f"{row_count} rows": [*PROGRAM, "import", path, *directories]}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    benchmarks = {"large": iter_large_jobs, "scaling": iter_scaling_jobs, "tables": iter_table_jobs}
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("--torch", help="a Python interpreter with torch and h5py")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        benchmark = benchmarks[options.benchmark]
        run_interleaved(list(benchmark(Path(directory), options)), Path(directory), options.rounds)


if __name__ == "__main__":
    main()
