"""The checks of an engine's state, on the faulty engine that `selftest` uses."""

import shlex

import pytest

LARGE = """
[[cases]]
name = "large"
op = "conv"
shape = [1, 2, 512, 300]
filters = 2
window = 1
"""

ENGINE_WITHOUT_WEIGHTS = """
import kernelgold_engine as kg

class NoWeights(kg.Engine):
    def conv(self, op):
        return lambda x, y: y.fill(x[0, 0, 0, 0])
"""

# It crashes on the smaller problem of the second plan, which is none of the selected cases.
NARROW_ENGINE = """
import os
import numpy as np
import kernelgold_engine as kg

class Narrow(kg.Engine):
    def pool(self, op):
        if op.x.shape[-1] != 8:
            os.abort()
        return lambda x, y: np.lib.stride_tricks.sliding_window_view(x, (2, 2), (2, 3)).mean((4, 5))
"""


def run_fault(project, fault, *options, suite="three.toml", status=1):
    engine = f"{project.faulty}:{fault}"
    project("check", suite, "--engine", engine, "--layout", "nchw", *options, status=status)
    return next((entry for entry in project.read_json()["results"] if "failure" in entry), None)


@pytest.mark.parametrize(
    ("fault", "check"),
    [
        ("weights-cached-by-shape", "new_weights"),
        ("input-repacked-once", "new_data"),
        ("accumulates-into-output", "repeat"),
        ("order-of-sums-varies", "repeat"),
        ("keeps-first-address", "moved"),
        ("assumes-alignment", "unaligned"),
        ("incorrect-until-warm", "first_run"),
        ("plans-share-packed-input", "second_plan"),
        ("release-frees-shared-table", "second_plan"),
        ("declares-tf32", "precision"),
    ],
)
def test_a_failure_of_the_combined_checks_is_named(project, fault, check):
    assert run_fault(project, fault)["failure"]["check"] == check


def test_a_fault_without_state_is_not_named_for_state(project):
    (project.directory / "no_weights.py").write_text(ENGINE_WITHOUT_WEIGHTS)
    project("check", "three.toml", "--filter", "conv", "--engine", "no_weights.py", status=1)
    assert project.read_by_case()["conv"]["failure"]["check"] == "values"


def test_a_large_case_gets_every_check(project):
    (project.directory / "large.toml").write_text(LARGE)
    project("generate", "large.toml")
    run_fault(project, "large-input-packed-once", status=0)
    result = run_fault(project, "large-input-packed-once", suite="large.toml")
    assert result["failure"]["check"] == "new_data"


def test_a_failing_sequence_is_minimized_and_reproduced(project):
    result = run_fault(project, "second-bind-ignored")
    assert result["failure"]["check"] == "sequence"
    calls = [call.split()[0] for call in result["message"].split("calls: ")[1].split("; ")]
    assert calls == ["prepare", "bind", "bind", "run", "sync", "fetch"]
    assert result["message"] in project(*shlex.split(result["reproduce"])[1:], status=1)


def test_an_odd_thread_count_is_tried_unless_one_is_given(project):
    result = run_fault(project, "thread-remainder-dropped")
    project(*shlex.split(result["reproduce"])[1:], status=1)
    run_fault(project, "thread-remainder-dropped", "--threads", "2", status=0)


def test_a_crash_on_the_second_problem_alone_does_not_fail_the_case(project):
    (project.directory / "narrow.py").write_text(NARROW_ENGINE)
    project("check", "three.toml", "--filter", "pool", "--engine", "narrow.py", "--layout", "nchw")
    assert project.read_statuses() == {"pool": "pass"}
