import os
import signal
import subprocess
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import pytest


def test_one_mismatch_fails_and_the_printed_line_reproduces_it(project):
    output = project.run_scripted("check", "one-element@96", status=1)
    assert project.read_statuses() == {"conv": "fail", "pool": "pass", "split": "pass"}
    result = project.read_by_case()["conv"]
    assert result["failure"]["wrong"] == 1
    assert result["failure"]["worst"]["index"] == [0, 7, 1, 3]
    assert result["reproduce"] in output

    path = f"{project.program.parent}:{os.environ['PATH']}"
    rerun = subprocess.run(
        result["reproduce"], shell=True, cwd=project.directory, env={"PATH": path}
    )
    assert rerun.returncode == 1
    assert project.read_statuses() == {"conv": "fail"}


@pytest.mark.parametrize(
    ("action", "options", "status", "cause"),
    [
        ("abort", [], "crash", "SIGABRT"),
        ("exit", [], "crash", "exited with status 0"),
        ("throw", [], "fail", "out of registers"),
        ("reject", [], "fail", "a valid problem was called invalid"),
        ("hang", ["--timeout", "5"], "timeout", "--timeout"),
        ("leak", ["--memory-limit", "0.1"], "crash", "--memory-limit"),
    ],
)
def test_a_misbehaving_engine_costs_one_case(project, action, options, status, cause):
    # The costliest case goes first, so the others need a new worker.
    project.run_scripted("check", f"{action}@96", "--jobs", "1", *options, status=1)
    assert project.read_statuses() == {"conv": status, "pool": "pass", "split": "pass"}
    assert cause in project.read_by_case()["conv"]["message"]


def test_an_engines_last_output_reaches_both_files_as_text(project):
    project.run_scripted("check", "abort@128", status=1)
    assert "final output <&>" in project.read_by_case()["pool"]["failure"]["output"]
    suites = ElementTree.parse(project.directory / "kernelgold-out/junit.xml").getroot()
    assert (suites.get("tests"), suites.get("errors")) == ("3", "1")
    assert "final output <&>" in suites.find(".//error").text
    assert len({test.get("name") for test in suites.iter("testcase")}) == 3


@pytest.mark.parametrize("signum", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_keeps_its_results_and_leaves_no_process(project, wait_for_exit, signum):
    project.run_scripted("check", "plain")
    arguments = ["--engine", f"{project.scripted}:hang@60", "--jobs", "1", "--verbose"]
    with subprocess.Popen(
        [project.program, "check", "three.toml", *arguments],
        cwd=project.directory,
        stderr=subprocess.PIPE,
        text=True,
    ) as harness:
        worker = harness.stderr.readline().removeprefix("hanging in ").strip()
        assert Path(f"/proc/{int(worker)}/cmdline").read_bytes()
        harness.send_signal(signum)
        assert harness.wait() == -signum

    assert project.read_json()["context"]["interrupted"]
    expected = {} if signum == signal.SIGKILL else {"conv": "pass", "pool": "pass"}
    assert project.read_statuses() == expected
    wait_for_exit(worker)
