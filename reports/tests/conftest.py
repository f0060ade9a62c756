"""A synthetic project, whose runs the tests record and report on through the command line."""

import json
import math
import random
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from kernelgold_reports.__main__ import main


class Project:
    """Modify `times` or `errors` between runs to simulate a commit."""

    def __init__(self, directory, case_count=12):
        self.directory = directory
        self.history = directory / "history.sqlite"
        self.out = directory / "report"
        self.rng = random.Random(1)
        self.times = {f"case{index:02}": 1000.0 * (index + 1) for index in range(case_count)}
        self.errors = dict.fromkeys(self.times, 0.12)
        self.run_count = 0

    def make_results(self, load=1, probes=True, **context):
        """Returns the next run. `load` scales the calibration, and each case by a power of it."""
        self.run_count += 1
        calibration = 5000 * load * self.rng.gauss(1, 0.005)
        probe = {"threads": 2, "gauge_ns": calibration, "multiply_add_gflops": 200, "copy_gbps": 30}
        entries = []
        for index, (case, baseline) in enumerate(self.times.items()):
            time = baseline * math.exp(self.rng.gauss(0, 0.007)) * load ** (0.7 + index % 3 / 2)
            entries.append(
                {"suite": "suite", "case": case, "op": "conv", "dtype": "f32", "layout": "nchw"}
                | {"threads": 2, "engine": "cpu", "status": "pass", "golden": "g1"}
                | {"operations": 1e5, "bytes": 1e4, "reproduce": f"kernelgold run --filter {case}"}
                | {"accuracy": {"rms": self.errors[case], "max": 8 * self.errors[case]}}
                | {"time_ns": time, "timing": {"low_ns": time * 0.99, "high_ns": time * 1.01}}
            )
        default_context = {
            "time": (datetime(2026, 1, 1, tzinfo=UTC) + timedelta(self.run_count)).isoformat(),
            "commit": f"c{self.run_count}",
            "branch": "main",
            "machine": {"name": "box"},
            "probes": [probe] if probes else [],
        }
        return {"format": 1, "context": default_context | context, "results": entries}

    def write_file(self, document, name="results.json"):
        (self.directory / name).write_text(json.dumps(document))
        return self.directory / name

    def run_command(self, name, *arguments):
        return main([name, "--history", str(self.history), *map(str, arguments)])

    def record_results(self, document, *arguments):
        assert self.run_command("record", self.write_file(document), *arguments) == 0

    def record_runs(self, count, **options):
        files = [self.write_file(self.make_results(**options), f"{i}.json") for i in range(count)]
        assert self.run_command("record", *files) == 0

    def scale_times(self, factor, *cases):
        for case in cases or self.times:
            self.times[case] *= factor

    def run_report(self, *arguments):
        status = self.run_command("report", "--out", self.out, "--gate", *arguments)
        assert status in (0, 1)  # After an error, `out` would still contain the previous report.
        changes = json.loads((self.out / "changes.json").read_text())
        return SimpleNamespace(
            status=status,
            changes=changes,
            kinds={(change["kind"], change["commit"]) for change in changes},
            summary=(self.out / "summary.md").read_text(),
        )

    def export_points(self):
        assert self.run_command("report", "--export", self.directory / "export.json") == 0
        return json.loads((self.directory / "export.json").read_text())["points"]


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GITHUB_ACTIONS", raising=False)
    return Project(tmp_path)


@pytest.fixture(scope="module")
def shared_project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("project"), case_count=60)
