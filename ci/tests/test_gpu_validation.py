"""What ci/gpu does with jobs that fail or run out of time, and how it reads their results."""

import ast
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from gpu_validation import ROOT, WHEELS
from gpu_validation.jobs import Job, run_jobs
from gpu_validation.schedule import Schedule
from gpu_validation.summary import format_summary, make_speed_rows


def make_shell_job(directory, script, **options):
    return Job(
        directory.name, directory, ["sh", "-c", script], {"DIRECTORY": str(directory)}, **options
    )


def make_result(engine, case, time_ns, variant="", **fields):
    problem = {
        "suite": "bandwidth",
        "op": "pool",
        "dtype": "f32",
        "layout": "nchw",
        "bytes": 1000,
        "case": case,
    }
    return {**problem, "engine": engine, "variant": variant, "time_ns": time_ns, **fields}


def test_a_job_passes_or_fails_by_its_exit_status(tmp_path):
    jobs = [
        make_shell_job(tmp_path / "good", "true"),
        make_shell_job(tmp_path / "bad", "echo its last line; exit 2", required=False),
        Job("absent", tmp_path / "absent", [str(tmp_path / "no-such-program")]),
    ]
    run_jobs(jobs, os.environ, time.monotonic() + 60)
    assert [job.is_acceptable() for job in jobs] == [True, False, False]
    assert "- bad: its last line" in format_summary(jobs, "cuda")


@pytest.mark.parametrize(("status", "outcome"), [("pass", "timed out"), ("fail", "failed")])
def test_a_job_that_times_out_keeps_its_results(tmp_path, monkeypatch, status, outcome):
    partial = json.dumps({"results": [make_result("cuda", "a", 1, status=status, message="wrong")]})
    (tmp_path / "partial").write_text(partial)
    script = f"trap 'cp {tmp_path}/partial $DIRECTORY/results.json; exit' TERM"
    script += "; touch $DIRECTORY/ready; while :; do sleep 0.1; done"
    jobs = [
        make_shell_job(tmp_path / "needed", script),
        make_shell_job(tmp_path / "extra", script, required=False),
    ]

    # The deadline passes once both jobs have installed their handler, however long that takes.
    def read_clock():
        return 2 if all((job.directory / "ready").exists() for job in jobs) else 0

    clock = SimpleNamespace(monotonic=read_clock, sleep=time.sleep)
    monkeypatch.setattr("gpu_validation.jobs.time", clock)
    monkeypatch.setattr("gpu_validation.jobs.GRACE_SECONDS", 600)
    run_jobs(jobs, os.environ, 1)
    assert [(job.outcome, len(job.read_results())) for job in jobs] == [(outcome, 1)] * 2
    assert [job.is_acceptable() for job in jobs] == [False, status == "pass"]


def test_a_job_with_no_time_left_is_no_pass(tmp_path):
    job = make_shell_job(tmp_path / "late", "true")
    run_jobs([job], os.environ, time.monotonic() - 1)
    assert (job.outcome, job.is_acceptable()) == ("not started", False)


def test_speeds_are_geometric_means_over_what_both_sides_timed():
    results = [
        *(
            make_result("cuda", case, time_ns)
            for case, time_ns in [("a", 10), ("b", 40), ("c", 20)]
        ),
        *(make_result("cudnn", case, time_ns) for case, time_ns in [("a", 20), ("b", 320)]),
        make_result("cuda", "copy", 10, variant="copy"),
    ]
    assert make_speed_rows(results, "cuda") == [
        ["bandwidth", "pool f32 nchw", "50.0 GB/s", "0.50, min 0.25 (3)", "4.00, min 2.00 (2)"]
    ]


def test_only_the_checks_share_the_device():
    schedule = Schedule(Path("kernelgold"), Path("scratch"), ["cuda", "cudnn"])
    timed = [
        each.jobs for each in schedule.rounds if any("bench" in job.command for job in each.jobs)
    ]
    assert {len(jobs) for jobs in timed} == {1}
    assert all("cuda,cudnn" in " ".join(jobs[0].command) for jobs in timed)
    assert sum(job.command[0] == "compute-sanitizer" for job in schedule.jobs) == 4


@pytest.mark.parametrize("contents", [None, b"not an archive"])
def test_a_bad_bundle_is_named(tmp_path, contents):
    bundle = tmp_path / "bundle.tar.xz"
    if contents:
        bundle.write_bytes(contents)
    ran = subprocess.run([ROOT / "ci/gpu", bundle], capture_output=True, text=True, cwd=tmp_path)
    assert ran.returncode == 2
    assert ran.stderr.startswith(f"ci/gpu: {bundle}: ")


def test_the_bundle_carries_all_that_generating_imports():
    files = (ROOT / "generators/kernelgold_generators").rglob("*.py")
    trees = [ast.parse(file.read_text()) for file in files if "importers" not in file.parts]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    names = [node.names[0].name for node in nodes if isinstance(node, ast.Import)]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    assert {name.split(".")[0] for name in names} - sys.stdlib_module_names == set(WHEELS)
