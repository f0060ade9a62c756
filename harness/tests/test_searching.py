"""`check --random` and `shrink`, through the installed program."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

PREFIX = Path(sys.prefix)
FAULTY = PREFIX / "lib/kernelgold/faulty.so"
LAYER = "[[cases]]\nop = 'conv'\nshape = [1, 24, 14, 14]\nfilters = 41\nwindow = 3\npads = 1\n"


@pytest.fixture
def run_program(tmp_path):
    def run(line):
        command = [PREFIX / "bin/kernelgold", *shlex.split(line)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


def read_results(tmp_path):
    return json.loads((tmp_path / "kernelgold-out/results.json").read_text())["results"]


def test_the_reference_passes_random_problems_and_no_golden_stays(run_program, tmp_path):
    run = run_program("check --random 300 --seed 5 --engine reference")
    assert run.returncode == 0, run.stdout + run.stderr
    assert [result["status"] for result in read_results(tmp_path)] == ["pass"] * 600
    assert not list(tmp_path.rglob("*.h5"))


def test_random_failures_are_shrunk_and_every_line_reproduces(run_program):
    run = run_program(f"check --random 25 --seed 5 --layout nchw --engine {FAULTY}:channel-tail")
    assert run.returncode == 1
    assert "filters = 17\n" in run.stdout
    lines = re.findall(r"reproduce: kernelgold (.*)", run.stdout)
    assert {"/random/" in line for line in lines} == {True, False}
    assert [run_program(line).returncode for line in lines] == [1] * len(lines)


def test_a_shrunk_entry_fails_in_a_suite_of_the_users_own(run_program, tmp_path):
    (tmp_path / "layer.toml").write_text(LAYER)
    run_program("generate layer.toml")
    engine = f"--engine {FAULTY}:channel-tail"
    assert run_program(f"check layer.toml {engine}").returncode == 1
    before = read_results(tmp_path)

    run = run_program(f"shrink layer.toml {engine}")
    assert run.returncode == 1
    assert int(re.search(r"shrinks to (\d+) input elements", run.stdout)[1]) < 50
    assert read_results(tmp_path) == before

    (tmp_path / "kept.toml").write_text(re.search(r"\[\[cases\]\].*?\n\n", run.stdout, re.S)[0])
    assert run_program("generate kept.toml").returncode == 0
    assert run_program(f"check kept.toml {engine}").returncode == 1
    run = run_program("shrink kept.toml --engine reference")
    assert (run.returncode, "nothing to shrink" in run.stdout) == (0, True)


@pytest.mark.parametrize("line", ["conv --random 5", "--random 0", "--seed 1"])
def test_an_invalid_call(run_program, line):
    run = run_program(f"check {line}")
    assert (run.returncode, "--random" in run.stderr) == (2, True)
