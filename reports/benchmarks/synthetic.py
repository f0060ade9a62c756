"""Generates realistic synthetic results files for the report benchmarks."""

import hashlib
from datetime import UTC, datetime, timedelta

import numpy as np

ENGINES = {"cpu": 1.0, "onednn": 1.2, "opencl": 4.0}
LAYOUTS = ("nchw", "nhwc")
OPERATORS = ("conv", "conv", "max_pool", "average_pool", "split")
TYPES = ("f32", "f32", "f16", "i8")
CALIBRATION_NS = 20_000


class SyntheticProject:
    """Series with constant mean times. Modify `times` or `errors` to simulate a commit."""

    def __init__(self, series_count, seed=0):
        self.rng = np.random.default_rng(seed)
        self.cases = np.arange(series_count) // (len(ENGINES) * len(LAYOUTS))
        self.operations = (10 ** self.rng.uniform(4, 9, series_count)).round()[self.cases]
        engine_factors = np.resize(np.repeat(list(ENGINES.values()), len(LAYOUTS)), series_count)
        self.times = (
            (2000 + self.operations / 150) * engine_factors * self.rng.uniform(1, 2, series_count)
        )
        self.errors = self.rng.uniform(0.1, 0.15, series_count)
        self.noise = 10 ** self.rng.uniform(-2.4, -1.5, series_count)

    def make_results(self, run, load=1.0):
        """Multiplies the calibration by `load`, and each series by a random power of `load`."""
        row_count = len(self.times)
        times = self.times * np.exp(self.noise * self.rng.standard_t(5, row_count))
        times *= load ** self.rng.uniform(0.5, 2, row_count)
        probe = {"threads": 2, "multiply_add_gflops": 205.0, "copy_gbps": 36.0}
        context = {
            "time": (datetime(2026, 1, 1, 2, tzinfo=UTC) + timedelta(run)).isoformat(),
            "commit": hashlib.sha1(str(run).encode()).hexdigest(),
            "branch": "main",
            "machine": {"name": "builder"},
            "probes": [probe | {"gauge_ns": CALIBRATION_NS * load * self.rng.normal(1, 0.01)}],
        }
        entries = [self._make_entry(row, time) for row, time in enumerate(times.round(1).tolist())]
        return {"format": 1, "context": context, "results": entries}

    def _make_entry(self, row, time):
        case = int(self.cases[row])
        op, dtype = OPERATORS[case % len(OPERATORS)], TYPES[case % len(TYPES)]
        engine, layout = list(ENGINES)[row // 2 % len(ENGINES)], LAYOUTS[row % 2]
        name, suite = f"{op}-{dtype}-{case}", f"{op}-shapes"
        operations, width = float(self.operations[row]), float(self.noise[row])
        return {
            "suite": suite,
            "case": name,
            "op": op,
            "dtype": dtype,
            "layout": layout,
            "threads": 2,
            "engine": engine,
            "variant": "",
            "status": "pass",
            "golden": hashlib.md5(name.encode()).hexdigest(),
            "count": 1 + case % 3,
            "operations": operations,
            "bytes": round(20 * operations**0.65),
            "plan": {"algorithm": "direct", "class": "direct", "workspace_bytes": 0},
            "accuracy": {
                "rms": float(self.errors[row]),
                "max": float(self.errors[row] * 9),
                "rms_limit": 1,
                "max_limit": 8,
            },
            "time_ns": time,
            "timing": {
                "low_ns": time * (1 - width),
                "high_ns": time * (1 + width),
                "samples_ns": [time * (1 + width * step / 2) for step in range(-2, 3)],
                "prepare_ns": time * 3,
                "first_run_ns": time * 2,
            },
            "reproduce": f"kernelgold bench {suite} --filter {name} --engine {engine} "
            f"--layout {layout}",
        }
