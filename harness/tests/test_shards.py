import json
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from kernelgold_reports.results import MAX_SHARDS

GOLDEN = Path(__file__).parents[2] / "golden"
COSTS = {
    f"{lock.stem}/{case['name']}": case["cost"]
    for lock in GOLDEN.glob("*.lock")
    for case in json.loads(lock.read_text())["cases"]
}
FIXED_COST = 1e8


def list_shards(project, count, *selection):
    listed = [
        (token, index)
        for index in range(1, count + 1)
        for token in project("list", *selection, "--shard", f"{index}/{count}").split()
        if token in COSTS
    ]
    assert len(listed) == len(dict(listed))
    return dict(listed)


@pytest.mark.parametrize(("tier", "count"), [("precommit", 4), ("nightly", 4), ("nightly", 7)])
def test_shards_hold_each_case_once_and_have_equal_cost(project, tier, count):
    shards = list_shards(project, count, "--tier", tier)
    assert shards.keys() == list_shards(project, 1, "--tier", tier).keys()
    loads = Counter()
    for case, index in shards.items():
        loads[index] += COSTS[case] + FIXED_COST
    assert max(loads.values()) < 1.06 * loads.total() / count


def test_most_cases_keep_their_shard_when_a_suite_is_added(project):
    before = list_shards(project, 4, "conv", "pool", "arm-pool", "models")
    after = list_shards(project, 4, "conv", "pool", "arm-pool", "models", "split")
    assert sum(after[case] != index for case, index in before.items()) < 0.05 * len(before)


def test_no_shard_is_empty_while_there_are_cases_enough(project):
    assert set(list_shards(project, 9, "published-vectors").values()) == set(range(1, 10))


def test_shards_that_start_together_on_different_machines_merge(project):
    shutil.rmtree(project.directory / ".kernelgold")
    (project.directory / "three.lock").unlink()
    # More shards than cases, so the last is empty.
    jobs = [
        subprocess.Popen(
            f"'{project.program}' generate three.toml --shard {index}/4 && '{project.program}' "
            f"check three.toml --shard {index}/4 --engine reference --machine node{index % 2}",
            shell=True,
            cwd=project.directory,
        )
        for index in range(1, 5)
    ]
    assert sorted(job.wait() for job in jobs) == [0, 0, 0, 2]
    first, *others = sorted(project.directory.glob("kernelgold-out/shard-*/results.json"))
    project("record", *others)
    assert "Shard 1 of 4 not recorded" in project("report", "--gate", status=1)
    project("record", first)
    assert "6 cases passed" in project("report", "--gate")


def test_the_harness_and_the_history_have_the_same_shard_limit(project):
    arguments = ["check", "three.toml", "--engine", "reference", "--out", ".", "--shard"]
    assert "nothing was verified" in project(*arguments, f"{MAX_SHARDS}/{MAX_SHARDS}", status=2)
    project("record", "results.json")
    assert f"N <= {MAX_SHARDS}" in project(*arguments, f"1/{MAX_SHARDS + 1}", status=2)
