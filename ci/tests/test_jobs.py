"""The scripts of ci/kernelgold, invoked as the CI templates invoke them."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
CASE = "[[cases]]\nname = 'width-{0}'\nop = 'split'\nshape = [2, 6, {0}]\naxis = 1\nparts = 2\n"
SETTINGS = """
suites = "mine.toml"
engines = "engine.py"
layouts = "nchw"
threads = 1
jobs = 1
"""

# `incorrect` and `slowdown` affect only the case of width 3. The plan reports fixed times, so that
# no test depends on the machine's speed.
ENGINE = """
import numpy as np
import kernelgold_engine as kg

class FixedTimePlan(kg.Function):
    def timed_run(self, cold):
        self.run()
        width = self.buffers.x.shape[-1]
        return width * 1e-3 * ({slowdown} if width == 3 else 1)

class Mine(kg.Engine):
    def split(self, op):
        incorrect = {incorrect} and op.x.shape[-1] == 3
        return FixedTimePlan(lambda x, *_: np.split(-x if incorrect else x, 2, op.axis))
"""


def commit_engine(project, incorrect=False, slowdown=1):
    project.write_file("engine.py", ENGINE.format(incorrect=incorrect, slowdown=slowdown))
    return project.commit_all()


@pytest.fixture
def project(repository):
    repository.write_file("kernelgold.toml", SETTINGS + "[run]\nbudget = 0.1\n")
    repository.write_file("mine.toml", "".join(map(CASE.format, range(2, 8))))
    repository.run_kernelgold("generate")
    commit_engine(repository)
    return repository


def run_nightly_job(project, status=0, shards=(1, 2), **change):
    """Commits, runs the shards in a clean checkout and merges. Returns the commit and summary."""
    commit = commit_engine(project, **change)
    project.run("rm", "-rf", "kernelgold-out")
    for index in shards:
        project.run_job("shard", f"{index}/2")
    return commit, project.run_job("merge", status=status)


@pytest.mark.slow
def test_the_workflows_pass_actionlint():
    tools = ROOT / ".venv/actionlint"
    if not (tools / "bin/actionlint").exists():
        installer = ROOT / "ci/kernelgold/install_conda_packages.py"
        subprocess.run([sys.executable, installer, tools, "actionlint", "shellcheck"], check=True)
    workflows = list((ROOT / ".github/workflows").iterdir())
    assert workflows
    linter = [tools / "bin/actionlint", "-shellcheck", tools / "bin/shellcheck"]
    subprocess.run([*linter, *workflows], check=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "status", "verdict"),
    [
        ({}, 0, "1 the same"),
        ({"incorrect": True}, 1, "1 new failure"),
        ({"slowdown": 2}, 1, "1 slower"),
    ],
)
def test_a_pull_request_fails_if_it_breaks_or_slows_a_kernel(project, change, status, verdict):
    project.run("git", "switch", "-q", "-c", "change")
    commit_engine(project, **change)
    summary = project.run_job("pull-request", "main", "--filter", "width-3", status=status)
    assert "width-3" in summary and verdict in summary
    assert len(project.run("git", "worktree", "list").splitlines()) == 1


def test_regenerate_detects_changed_goldens_and_writes_a_patch(project):
    project.write_file("mine.toml", CASE.format(2).replace("[2, 6", "[3, 6"))
    project.run_job("regenerate", "check", status=1)
    assert "mine.lock" in project.run_job("regenerate", "update")
    project.run("git", "checkout", "mine.lock")
    project.run("git", "apply", "kernelgold-out/goldens.patch")
    project.run_job("regenerate", "check")


def test_merge_fails_without_results(project):
    project.run_job("shard", "1/2", "--engine", "./missing.so", status=2)
    assert "no shard-*/results.json was found" in project.run_job("merge", status=1)


@pytest.mark.slow
def test_the_nightly_job_fails_at_the_commit_that_breaks_a_kernel(project):
    for _ in range(2):
        assert "6 cases passed, none failed" in run_nightly_job(project)[1]
    commit, summary = run_nightly_job(project, status=1, incorrect=True)
    assert "1 case failed" in summary and "width-3" in summary and commit in summary
    assert (project.directory / "kernelgold-out/nightly/report/index.html").exists()


@pytest.mark.slow
def test_a_slowdown_is_provisional_in_its_first_run_and_fails_the_second(project):
    for _ in range(3):
        run_nightly_job(project)
    commit, summary = run_nightly_job(project, slowdown=2)
    assert "possible regression" in summary and commit in summary
    summary = run_nightly_job(project, status=1, slowdown=2)[1]
    assert "confirmed regression" in summary and commit in summary
    changes = project.directory / "kernelgold-out/nightly/report/changes.json"
    [change] = json.loads(changes.read_text())
    assert "width-3" in change["series"] and change["commit"].startswith(commit)
    assert change["ratio"] == pytest.approx(2, rel=0.01)


@pytest.mark.slow
def test_merge_fails_if_a_shard_is_missing(project):
    assert "Shard 1 of 2 not recorded" in run_nightly_job(project, status=1, shards=[2])[1]
