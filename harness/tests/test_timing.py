"""Times here come from the scripted engine's own clock, never from a real one."""

import json
import subprocess

import pytest


def run_compare(project, base, new, *options, status):
    sides = ["--base", f"{project.scripted}:{base}", "--new", f"{project.scripted}:{new}"]
    return project("compare", "three.toml", "--layout", "nchw", *sides, *options, status=status)


def read_verdicts(project):
    return {name: entry["verdict"] for name, entry in project.read_by_case("compare.json").items()}


def test_bench_reports_the_median_of_fresh_processes(project):
    project.run_scripted(
        "bench", "clock=5000", "--google-benchmark", "google.json", "--threads", "1"
    )
    result = project.read_by_case()["conv"]
    timing = result["timing"]
    assert result["time_ns"] == pytest.approx(5000, rel=0.005)
    assert timing["low_ns"] < result["time_ns"] < timing["high_ns"]
    # Each process draws its own noise, and six are enough for an interval this narrow.
    assert 3 <= len(set(timing["samples_ns"])) == len(timing["samples_ns"]) <= 6
    assert timing["gflops"] == pytest.approx(2 * 64 * 36 / result["time_ns"])
    assert (timing["clock"], timing["cache"]) == ("device", "warm")
    assert [probe["threads"] for probe in project.read_json()["context"]["probes"]] == [1]

    rows = json.loads((project.directory / "google.json").read_text())["benchmarks"]
    assert [row["real_time"] for row in rows if "/conv/" in row["name"]] == timing["samples_ns"]


def test_cold_caches_are_requested_from_a_device(project):
    project.run_scripted("bench", "clock=5000", "--cold", "--filter", "conv", "--budget", "0.1")
    assert project.read_by_case()["conv"]["time_ns"] == pytest.approx(10_000, rel=0.005)


def test_a_failure_gets_no_time(project):
    project.run_scripted("bench", "one-element@96", "--budget", "0.1", "--cold", status=1)
    assert ["time_ns" in entry for entry in project.read_by_case().values()] == [False, True, True]


def test_the_output_is_verified_again_after_timing(project):
    project.run_scripted("check", "once@60")
    project.run_scripted("bench", "once@60", "--budget", "0.1", status=1)
    result = project.read_by_case()["split"]
    assert result["failure"]["check"] == "after_timing"
    assert result["reproduce"].startswith("kernelgold bench")
    assert "time_ns" not in result


def test_engines_are_shown_side_by_side(project):
    engines = f"{project.scripted}:clock=3000,{project.scripted}:clock=1000"
    output = project("bench", "three.toml", "--engine", engines, "--budget", "0.1")
    mean = output.split("geometric mean")[1].splitlines()[1]
    assert float(mean.split()[-1].removesuffix("x")) == pytest.approx(3, rel=0.02)


def test_compare_finds_the_one_slower_case(project):
    run_compare(project, "clock=1000", "clock=1050@128", status=1)
    assert read_verdicts(project) == {"conv": "same", "pool": "slower", "split": "same"}
    slower = project.read_by_case("compare.json")["pool"]
    assert 1.04 < slower["low"] < slower["ratio"] < slower["high"] < 1.061
    table = (project.directory / "kernelgold-out/compare.md").read_text()
    assert table.index("`three/pool`") < table.index("`three/conv`")


def test_compare_passes_what_is_faster_or_under_the_threshold(project):
    run_compare(project, "clock=1000", "clock=800@128", status=0)
    assert read_verdicts(project)["pool"] == "faster"
    run_compare(project, "clock=1000", "clock=1050", "--threshold", "10", status=0)
    assert set(read_verdicts(project).values()) == {"same"}


def test_compare_exceeds_its_budget_only_for_a_case_that_seems_much_slower(project):
    run_compare(project, "clock=1000", "clock=1050", "--budget", "1e-6", status=0)
    assert set(read_verdicts(project).values()) == {"unsure"}
    run_compare(project, "clock=1000", "clock=2000@128", "--budget", "1e-6", status=1)
    assert read_verdicts(project) == {"conv": "unsure", "pool": "slower", "split": "unsure"}


def test_compare_fails_only_on_a_new_failure(project):
    run_compare(project, "plain", "one-element@96", "--budget", "1e-6", status=1)
    assert [entry["new_failure"] for entry in project.read_json("compare.json")["untimed"]] == [
        True
    ]
    run_compare(project, "one-element@96", "abort@96", "--budget", "1e-6", status=0)
    assert "nothing was compared" in run_compare(project, "decline", "plain", status=2)


@pytest.mark.parametrize(
    ("command", "bad"),
    [("check --engine", "one-element"), ("compare --base {plugin}:clock=1000 --new", "clock=1100")],
)
def test_git_bisect_finds_the_commit(project, command, bad):
    def run_git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        return subprocess.check_output(
            ["git", *identity, *arguments], cwd=project.directory, text=True
        )

    run_git("init", "-q")
    for index in range(8):
        (project.directory / "kernel").write_text(bad if index >= 5 else "clock=1000")
        run_git("add", "kernel")
        run_git("commit", "-q", "--allow-empty", "-m", f"change {index}")
    run_git("bisect", "start", "HEAD", "HEAD~7")
    call = f"{command} {{plugin}}:$(cat kernel) three.toml --filter conv --layout nhwc"
    script = f"{project.program} {call.format(plugin=project.scripted)}"
    run_git(
        "bisect", "run", "sh", "-c", script + "; status=$?; exit $((status == 2 ? 125 : status))"
    )
    assert run_git("log", "-1", "--format=%s", "refs/bisect/bad") == "change 5\n"
    context = project.read_json("compare.json" if "compare" in command else "results.json")[
        "context"
    ]
    assert context["commit"] in run_git("rev-list", "--all").split()
    assert context["dirty"] is False


ASYNCHRONOUS_ENGINE = """
import threading
import numpy as np
import kernelgold_engine as kg

class Late(kg.Plan):
    def __init__(self):
        self.timer = None

    def run(self):
        if self.timer is None:
            self.timer = threading.Timer(0.01, self.copy_parts)
            self.timer.start()

    def copy_parts(self):
        for output, part in zip(self.buffers.outputs, np.split(self.buffers.x, 2, 1)):
            output[...] = part

    def fetch(self):
        if self.timer:
            self.timer.join()
        self.timer = None

class Engine(kg.Engine):
    def split(self, op):
        return Late()
"""


def test_a_python_plan_that_returns_before_its_work_is_done_gets_no_time(project):
    (project.directory / "late.py").write_text(ASYNCHRONOUS_ENGINE)
    selection = ["three.toml", "--filter", "split", "--engine", "late.py", "--layout", "nchw"]
    project("bench", *selection, "--budget", "0.1", status=1)
    result = project.read_by_case()["split"]
    # The plan's timer races with the harness, so a call sequence may expose it first.
    assert result["failure"]["check"] in ("sequence", "timing", "after_timing")
    assert "time_ns" not in result


def test_compare_does_not_call_work_in_fetch_faster(project):
    sides = ["--base", project.faulty, "--new", f"{project.faulty}:works-in-fetch"]
    project("compare", "three.toml", "--filter", "conv", *sides, "--budget", "0.1", status=1)
    assert project.read_json("compare.json")["results"] == []
