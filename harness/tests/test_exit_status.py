"""A run that proves nothing is not green, in its exit status or in any file."""

import json
import os
import shutil
import signal
import subprocess
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import pytest


def count_junit_errors(project):
    return int(
        ElementTree.parse(project.directory / "kernelgold-out/junit.xml").getroot().get("errors")
    )


def start_command(project, *arguments, **options):
    options = {"stderr": subprocess.PIPE, "text": True} | options
    return subprocess.Popen([project.program, *arguments], cwd=project.directory, **options)


def test_each_named_engine_must_verify_a_case(project):
    engines = f"reference,{project.scripted}:decline"
    assert "scripted.so:decline: every" in project(
        "check", "three.toml", "--engine", engines, status=2
    )
    assert count_junit_errors(project) == 1
    project("record", "kernelgold-out/results.json")
    assert "nothing was verified on" in project("report", "--gate", status=1)


def test_a_variant_or_a_shard_may_verify_nothing_but_not_all_shards(project):
    project("check", "--tier", "smoke", "--filter", "split/*", "--engine", "cpu:*")
    engines = f"reference,{project.scripted}:decline"
    for shard in ("1/2", "2/2"):
        project("check", "three.toml", "--engine", engines, "--shard", shard)
    project("record", *project.directory.glob("kernelgold-out/shard-*/results.json"))
    assert "scripted:decline declined every case" in project("report", "--gate", status=1)


def test_rejecting_invalid_problems_counts_only_if_no_other_is_selected(project):
    (project.directory / "empty.py").write_text(
        "import kernelgold_engine as kg\nclass Empty(kg.Engine):\n"
        "    def split(self, op):\n        raise kg.Unsupported('not yet')\n"
    )
    arguments = ["check", "split", "--tier", "smoke", "--engine", "empty.py", "--jobs", "1"]
    project(*arguments, status=2)
    assert "pass" in project.read_statuses().values()
    project(*arguments, "--filter", "*-invalid")


def test_run_rejects_two_engines_of_one_name_before_it_starts(project):
    shutil.copy(project.scripted, project.directory / "copy.so")
    output = project("run", "three.toml", "--engine", f"{project.scripted},copy.so", status=2)
    assert "are both named 'scripted'" in output
    assert not (project.directory / "kernelgold-out").exists()
    project.run_scripted("check", "plain", "--threads", "1,1")
    assert len(project.read_json()["results"]) == 3


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("check", ["results.json", "junit.xml", "junit.xml.4999999.partial"]),
        ("run", ["results.json", "junit.xml", "report/summary.md"]),
        ("compare --base cpu --new cpu", ["compare.json", "compare.md"]),
    ],
)
@pytest.mark.parametrize(
    ("error", "settings"),
    [
        ("no-suite --out out", ""),
        ("--no-option --out=out", ""),
        ("three.toml", "out = 'out'\nno_key = 1"),
    ],
)
def test_an_input_error_leaves_no_earlier_file(project, command, files, error, settings):
    (project.directory / "kernelgold.toml").write_text(settings)
    (project.directory / "out/report").mkdir(parents=True)
    paths = [project.directory / "out" / name for name in files]
    for path in paths:
        path.touch()
    project(*command.split(), "--help", "--out", "out")
    assert all(map(Path.exists, paths))
    project(*command.split(), *error.split(), status=2)
    assert not any(map(Path.exists, paths))


def test_a_later_command_keeps_timed_results_within_a_limit(project):
    archive = project.directory / "kernelgold-out/timed"
    archive.mkdir(parents=True)
    with (archive / "results-1970.json").open("w") as file:
        file.truncate(64 << 20)
    project.run_scripted("bench", "plain", "--filter", "conv", "--budget", "1e-6")
    timed = project.read_json()
    for _ in range(2):
        project.run_scripted("check", "plain")
    (kept,) = archive.iterdir()
    assert json.loads(kept.read_text()) == timed
    assert len(project.read_json()["results"]) == 3


def test_junit_reports_an_interrupted_run(project):
    arguments = ["three.toml", "--engine", f"{project.scripted}:hang@60", "--verbose"]
    with start_command(project, "check", *arguments) as harness:
        harness.stderr.readline()
        harness.send_signal(signal.SIGINT)
    assert count_junit_errors(project) == 1


def test_a_broken_pipe_is_named_and_keeps_the_results(project):
    reader, writer = os.pipe()
    os.close(reader)
    arguments = ["three.toml", "--engine", f"{project.scripted}:one-element"]
    with start_command(project, "check", *arguments, stdout=writer) as harness:
        assert "SIGPIPE" in harness.stderr.read()
    assert harness.returncode == -signal.SIGPIPE
    assert "fail" in project.read_statuses().values()
    with start_command(project, "list", stdout=writer) as listing:
        assert listing.stderr.read() == ""
    os.close(writer)


def test_a_killed_command_leaves_no_python_process(project, wait_for_exit):
    os.mkfifo(project.directory / "accepted.toml")
    project.run_scripted("check", "plain")
    project("record", "kernelgold-out/results.json")
    # Opening the pipe blocks until the child reads it, and the child then waits for its contents.
    with (
        start_command(project, "report", "--accepted", "accepted.toml") as harness,
        (project.directory / "accepted.toml").open("w"),
    ):
        child = Path(f"/proc/{harness.pid}/task/{harness.pid}/children").read_text()
        harness.kill()
        wait_for_exit(int(child))


def test_an_engine_that_always_hangs_is_stopped(project):
    engines = f"{project.scripted}:hang"
    options = ["--tier", "smoke", "--jobs", "1", "--layout", "nchw", "--timeout", "0.2"]
    project("check", *options, "--engine", engines, status=1)
    messages = [entry["message"] for entry in project.read_json()["results"]]
    assert sum("no response within" in message for message in messages) == 3
    assert sum("not run, because the engine timed out" in message for message in messages) > 30


@pytest.mark.parametrize("has_case_count", [True, False])
def test_a_lock_that_lacks_a_case_is_rejected(project, has_case_count, monkeypatch):
    path = project.directory / "three.lock"
    lock = json.loads(path.read_text())
    if not has_case_count:
        del lock["case_count"]
        path.write_text(json.dumps(lock))
    with monkeypatch.context() as patch:
        patch.setenv("KERNELGOLD_PYTHON", "/bin/false")
        project.run_scripted("check", "plain")
    del lock["cases"][1]
    path.write_text(json.dumps(lock))
    output = project.run_scripted("check", "plain", status=2)
    assert ("lists 2 of 3 cases" if has_case_count else "lacks the case 'pool'") in output
    (partial := project.directory / ".three.lock.1.partial").touch()
    project("generate", "three.toml")
    assert not partial.exists()
    project.run_scripted("check", "plain")
    assert len(project.read_statuses()) == 3
