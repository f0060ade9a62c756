"""Compares the cpu engine with oneDNN and ncnn, as ratios within one run of `kernelgold bench`.

    .venv/bin/uv pip install --python .venv/bin/python --group bench
    .venv/bin/python src/engines/cpu/benchmarks/peers.py [--golden DIR] [PART...]

The harness verifies every engine's outputs and interleaves their samples. Each part writes its
results.json under --out.
"""

import argparse
import json
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

BENCHMARK_DIRECTORY = Path(__file__).parent
KERNELGOLD = Path(sys.executable).with_name("kernelgold")
LAYOUTS = ("nhwc", "nchw")


class BenchRun:
    """Runs `bench` once. `cases` maps each case and layout to the result of each engine."""

    def __init__(self, options, name, selection, engines="cpu,onednn"):
        output_directory = options.out / name
        golden = ["--golden", options.golden] if options.golden else []
        timing = ["--threads", options.threads, "--budget", options.budget]
        for command in (
            ["generate", selection[0]],
            ["bench", *selection, "--engine", engines, *timing, "--out", output_directory],
        ):
            subprocess.run([KERNELGOLD, *command, *golden], stdout=subprocess.DEVNULL, check=True)
        document = json.loads((output_directory / "results.json").read_text())
        self.copy_gbps = document["context"]["probes"][0]["copy_gbps"]
        self.cases = defaultdict(dict)
        for entry in document["results"]:
            if "time_ns" in entry:
                self.cases[entry["case"], entry["layout"]][entry["engine"]] = entry

    def select_cases(self, **required_fields):
        for (case, _), engines in self.cases.items():
            if "cpu" in engines and required_fields.items() <= engines["cpu"].items():
                yield case, engines

    def compute_speedups(self, peers=("onednn",), **required_fields):
        """Returns the speedup over the fastest of `peers`, for the cases that any of them ran."""
        return {
            case: min(times) / engines["cpu"]["time_ns"]
            for case, engines in self.select_cases(**required_fields)
            if (times := [engines[peer]["time_ns"] for peer in peers if peer in engines])
        }


def print_ratios(label, ratios):
    if not ratios:
        print(f"{label:42} no peer ran these cases")
        return
    worst = min(ratios, key=ratios.get)
    mean = statistics.geometric_mean(ratios.values())
    print(f"{label:42} {len(ratios):3} cases, {mean:5.2f}x, min {ratios[worst]:.2f}x: {worst}")


def bench_large_conv(options):
    engines = f"cpu,onednn,{BENCHMARK_DIRECTORY / 'ncnn_engine.py'}"
    run = BenchRun(options, "large-nhwc", ["arm-large-conv", "--layout", "nhwc"], engines)
    print_ratios(
        "arm-large-conv nhwc, over the faster peer", run.compute_speedups(("onednn", "ncnn"))
    )
    print_ratios("arm-large-conv nhwc, over oneDNN", run.compute_speedups())
    print_ratios("arm-large-conv nhwc, over ncnn", run.compute_speedups(("ncnn",)))
    run = BenchRun(options, "large-nchw", ["arm-large-conv", "--layout", "nchw"])
    print_ratios("arm-large-conv nchw, over oneDNN", run.compute_speedups())


def print_speedups_by_layout(run, label, **required_fields):
    for layout in LAYOUTS:
        print_ratios(
            f"{label} {layout}, over oneDNN", run.compute_speedups(layout=layout, **required_fields)
        )


def bench_models(options):
    run = BenchRun(options, "models", ["models"])
    for op in ("conv", "pool", "split"):
        print_speedups_by_layout(run, f"models {op}", op=op)


def bench_held_out(options):
    print_speedups_by_layout(
        BenchRun(options, "held-out", [BENCHMARK_DIRECTORY / "held-out.toml"]), "held-out conv"
    )


def bench_types(options):
    run = BenchRun(options, "types", [BENCHMARK_DIRECTORY / "types.toml", "--layout", "nhwc"])
    for dtype in ("f16", "bf16", "u8", "s8"):
        print_ratios(f"{dtype} conv nhwc, over oneDNN", run.compute_speedups(dtype=dtype))


def bench_pool(options):
    run = BenchRun(options, "pool", ["arm-pool"])
    print_speedups_by_layout(run, "arm-pool")
    # oneDNN has only reference kernels for some of the other types.
    print_speedups_by_layout(run, "arm-pool f32", dtype="f32")


def bench_memory(options):
    run = BenchRun(options, "memory", [BENCHMARK_DIRECTORY / "memory.toml"])
    for op in ("split", "pool"):
        for layout in LAYOUTS:
            bandwidth_ratios = {
                case: engines["cpu"]["timing"]["gbps"] / run.copy_gbps
                for case, engines in run.select_cases(op=op, layout=layout)
            }
            print_ratios(
                f"{op} {layout}, over a copy at {run.copy_gbps:.0f} GB/s", bandwidth_ratios
            )


def main():
    parts = {
        "large": bench_large_conv,
        "models": bench_models,
        "held_out": bench_held_out,
        "types": bench_types,
        "pool": bench_pool,
        "memory": bench_memory,
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(parts)}")
    parser.add_argument("--golden", help="the goldens directory, as for kernelgold")
    parser.add_argument("--out", type=Path, default=Path("kernelgold-out/peers"))
    parser.add_argument("--threads", default="2")
    parser.add_argument("--budget", default="40", help="seconds of sampling for each run")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"unknown PART: {', '.join(sorted(unknown))}")
    for name in options.parts or parts:
        parts[name](options)


if __name__ == "__main__":
    main()
