"""What fails `compare`, apart from a slowdown that is significant within the budget."""

import json

import pytest
from kernelgold_reports.__main__ import main as run_reports

# A case with N channels gets row N - 1 of ERRORS: the error of every element, and that of the
# first, in about the unit of the scores.
INACCURATE_ENGINE = """
import numpy as np
import kernelgold_engine as kg

class Mine(kg.Engine):
    name = "mine"

    def pool(self, op):
        def run(x, y):
            pairs = x.reshape(*y.shape, 2).astype(np.float64)
            errors = np.full(y.shape, ERRORS[x.shape[1] - 1][0], np.float64)
            errors.flat[0] = ERRORS[x.shape[1] - 1][1]
            y[...] = pairs.mean(3) + errors * 2**-24 * np.abs(pairs).sum(3) * 0.9
        return run
"""
ERROR_TABLE = [
    *(((1, 1), (factor, 1)) for factor in (0.5, 1, 1.3, 1.4, 1.5, 1.6, 1.7)),
    *(((1, 2.8), (1, 2.8 * factor)) for factor in (2.2, 2.4, 2.6, 2.8, 3)),
    ((1, 2.8), (0.5, 8.4)),
    ((1, 8.4), (1.7, 1)),
    *(((0, 0), (0, error)) for error in (0.2, 0.5, 1)),
]

# Three timed processes in four are 8 times as slow as the base, and the fourth is 20 times as fast.
ERRATIC_ENGINE = """
import os, time
import kernelgold_engine as kg

class Mine(kg.Engine):
    variants = ("erratic",)
    seconds = 0.005

    def split(self, op):
        if self.options.variant and not hasattr(self, "index"):
            self.index = len(os.listdir("processes"))
            os.mkdir(f"processes/{self.index}")
            self.seconds *= 8 if self.index % 4 else 0.05

        def run(x, *outputs):
            time.sleep(self.seconds)
            outputs[0][...], outputs[1][...] = x[:, :3], x[:, 3:]
        return run
"""


def test_compare_and_the_gate_apply_one_accuracy_rule(project):
    shapes = [[1, index + 1, 2 * (2000 // (index + 1))] for index in range(len(ERROR_TABLE))]
    (project.directory / "pairs.toml").write_text(
        "[defaults]\nop = 'pool'\nkind = 'average'\nwindow = 2\nstrides = 2\ntimed = false\n"
        + "".join(f"[[cases]]\nshape = {shape}\n" for shape in shapes)
    )
    project("generate", "pairs.toml")
    for side, errors in zip(("base", "new"), zip(*ERROR_TABLE, strict=True), strict=True):
        (project.directory / f"{side}.py").write_text(f"ERRORS = {errors}{INACCURATE_ENGINE}")
    arguments = ["pairs.toml", "--layout", "nchw", "--jobs", "1", "--base", "base.py"]
    assert "lost accuracy" in project("compare", *arguments, "--new", "new.py", status=1)
    entries = project.read_json("compare.json")["untimed"]
    assert {entry["new"]["status"] for entry in entries} == {"pass"}
    lost_in_compare = {entry["case"] for entry in entries if entry.get("lost_accuracy")}
    assert 5 < len(lost_in_compare) < len(entries) - 5

    history = ["--history", str(project.directory / "history.sqlite")]
    path = project.directory / "results.json"
    for day, side in enumerate(["base"] * 6 + ["new"] * 3, 1):
        results = [entry[side] for entry in entries]
        context = {"time": f"2026-01-0{day}"}
        path.write_text(json.dumps({"format": 1, "context": context, "results": results}))
        assert run_reports(["record", str(path), *history]) == 0
    out = project.directory / "kernelgold-out"
    assert run_reports(["report", "--gate", "--out", str(out), *history]) == 1
    confirmed = [each for each in project.read_json("changes.json") if each["state"] == "confirmed"]
    assert {each["series"].split()[0].split("/")[1] for each in confirmed} == lost_in_compare


def test_compare_applies_expectations(project):
    def run_compare(new, *options, status):
        sides = ["--base", "mine.so:plain", "--new", f"mine.so:{new}", "--budget", "1e-6"]
        return project("compare", "three.toml", "--layout", "nchw", *sides, *options, status=status)

    (project.directory / "mine.so").write_bytes(project.scripted.read_bytes())
    known = project.directory / "known.toml"
    known.write_text('engine = "scripted"\n[[known_failure]]\nreason = "ticket 7"\nop = "conv"')
    run_compare("one-element@96", "--expectations", known, status=0)
    run_compare("abort@96", "--expectations", known, status=1)
    known.rename(project.directory / "mine.expectations.toml")
    run_compare("one-element@96", "--no-expectations", status=1)
    known.write_text('engine = "other"')
    assert "'other'" in run_compare("plain", "--expectations", known, status=2)


@pytest.mark.slow
def test_a_large_slowdown_that_stays_inconclusive_fails(project):
    (project.directory / "processes").mkdir()
    (project.directory / "erratic.py").write_text(ERRATIC_ENGINE)
    sides = ["--base", "erratic.py", "--new", "erratic.py:erratic", "--budget", "1e-6"]
    arguments = ["three.toml", "--filter", "split", "--layout", "nchw", *sides]
    assert "far slower but stayed unsure" in project("compare", *arguments, status=1)
    (result,) = project.read_json("compare.json")["results"]
    assert (result["verdict"], result["pairs"], result["unresolved_slowdown"]) == (
        "unsure",
        100,
        True,
    )
