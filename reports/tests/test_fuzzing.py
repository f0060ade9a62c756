"""Seeded mutations of each input file. Each must be processed, or rejected with its path."""

import copy
import json
import math
import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

pytestmark = [
    pytest.mark.filterwarnings("error"),
    pytest.mark.parametrize("iterations", [30, pytest.param(200, marks=pytest.mark.slow)]),
]

RESULTS = json.loads((Path(__file__).parent / "samples/results-1.json").read_text())
NUMBERS = [0, -1, 1, 0.5, 5e-324, 1e-60, 1e60, 1.7e308, 2**31, 2**70, 10**400, math.nan, math.inf]
TEXTS = ["", "x", "nan", "\0", "\ud800", "é<", "fail", "0001-01-01", "9999-12-31T23:59:59.9999999"]
EDGE_VALUES = [*NUMBERS, *TEXTS, None, True, [], [[]], [[1], []], {}, {"a": None}]
ROW = {"name": "BM_a", "run_type": "iteration", "real_time": 1.5, "time_unit": "us"}
GOOGLE_BENCHMARK = {
    "context": {"date": "2026-02-01T00:00:00Z", "host_name": "box", "executable": "./a"},
    "benchmarks": [
        ROW,
        ROW | {"real_time": 1.7},
        ROW | {"name": "BM_b", "error_occurred": True, "error_message": "no"},
        ROW | {"name": "BM_c_mean", "run_type": "aggregate", "aggregate_name": "mean"},
        ROW | {"name": "BM_c_stddev", "run_type": "aggregate", "aggregate_name": "stddev"},
    ],
}


def iterate_fields(node):
    for key in node.keys() if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from iterate_fields(node[key])


def mutate_document(document, rng):
    """Most mutations preserve the value's type, or validation would reject nearly every file."""
    document = copy.deepcopy(document)
    for _ in range(rng.choice((1, 3, 10))):
        node, key = rng.choice(list(iterate_fields(document)) or [({0: 0}, 0)])
        same_type = {int: NUMBERS[:3], float: NUMBERS, str: TEXTS[:4]}.get(type(node[key]))
        if rng.random() < 0.1 or not same_type:
            del node[key]
        else:
            node[key] = copy.deepcopy(rng.choice(same_type if rng.random() < 0.8 else EDGE_VALUES))
    return document


@pytest.mark.parametrize("sample", [RESULTS, GOOGLE_BENCHMARK], ids=["kernelgold", "google"])
def test_every_recorded_file_can_be_reported(project, capsys, sample, iterations):
    for day in range(1, 7):
        project.record_results(sample, "--time", f"2026-01-0{day}")
    before, rng, statuses = project.history.read_bytes(), random.Random(iterations), set()
    for _ in range(iterations):
        project.history.write_bytes(before)
        file = project.write_file(mutate_document(sample, rng))
        statuses.add(status := project.run_command("record", file))
        if status:
            assert capsys.readouterr().err.startswith(f"kernelgold: {file}: ")
            assert project.history.read_bytes() == before
        else:
            assert project.run_report().summary.startswith("## ")
    assert statuses == {0, 2}


def corrupt_column(history, rng):
    with closing(sqlite3.connect(history, isolation_level=None)) as database:
        table = rng.choice(["runs", "files", "series", "traits", "points"])
        _, column, kind, *_ = rng.choice(database.execute(f"PRAGMA table_info({table})").fetchall())
        values = {"INTEGER": [-1, 99, 2**40], "REAL": [-1.0, 0.0, 1e300], "BLOB": [b"", b"x"]}
        value = rng.choice(values.get(kind, ["", "{}", "[1]"]))
        database.execute(f'UPDATE OR IGNORE {table} SET "{column}" = ?', (value,))
        if rng.random() < 0.2:
            database.execute(f"DELETE FROM {table}")


def corrupt_bytes(history, rng):
    contents = bytearray(history.read_bytes())
    nonzero_offsets = [offset for offset, byte in enumerate(contents) if byte]
    for offset in rng.sample(nonzero_offsets, rng.choice((1, 5, 50))):
        contents[offset] = rng.randrange(256)
    history.write_bytes(contents[: None if rng.random() < 0.9 else rng.choice(nonzero_offsets)])


@pytest.mark.parametrize("corrupt", [corrupt_column, corrupt_bytes])
def test_corrupt_history_is_rejected_by_name(project, capsys, corrupt, iterations):
    project.record_runs(6)
    valid_copy, rng = shutil.copy(project.history, "valid.sqlite"), random.Random(iterations)
    file, statuses = project.write_file(project.make_results()), set()
    for _ in range(iterations):
        shutil.copy(valid_copy, project.history)
        corrupt(project.history, rng)
        for arguments in (
            ("report", "--out", "out"),
            ("report", "--export", "a.json"),
            ("record", file),
        ):
            before = project.history.read_bytes()
            statuses.add(status := project.run_command(*arguments))
            if status:
                assert capsys.readouterr().err.startswith(f"kernelgold: {project.history}: ")
                assert project.history.read_bytes() == before
    assert statuses == {0, 2}


def test_mutated_acceptance_file_is_applied_or_rejected(project, capsys, iterations):
    project.record_runs(8)
    project.scale_times(1.3, "case03")
    project.record_runs(3)
    entry = {"commit": "c9", "reason": "Safer", "series": "case0*", "metric": "time", "up_to": 1.5}
    rng, statuses, file = random.Random(iterations), set(), project.directory / "accepted.toml"
    for _ in range(iterations):
        key, value = rng.choice(list(entry)), rng.choice([*EDGE_VALUES, "*", "[!", "c9"])
        lines = (f"{name} = {json.dumps(each)}" for name, each in (entry | {key: value}).items())
        file.write_text("\n".join(("[[accept]]", *lines)))
        statuses.add(status := project.run_command("report", "--gate", "--accepted", file))
        assert status != 2 or capsys.readouterr().err.startswith(f"kernelgold: {file}: ")
    assert statuses == {0, 1, 2}
