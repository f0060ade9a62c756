"""New cases have f32 operands of 24 bits, and locked cases keep the data that they had."""

import json
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import h5py
import numpy as np
import pytest
from kernelgold_generators.case import make_case
from kernelgold_generators.golden import make_golden
from kernelgold_generators.lock import read_lock
from kernelgold_generators.shrinking import shrink_case
from kernelgold_generators.suite import read_suite

CONV = {"op": "conv", "shape": [1, 64, 12, 12], "filters": 8, "window": 3}
LOCKED_NAME = "conv-f32-1x3x6x7-k4-w3x3-p1x1"
SUITE = "[[cases]]\nop = 'conv'\nshape = [1, 3, 6, 7]\nwindow = 3\npads = 1\neach.filters = {}\n"


@pytest.mark.parametrize(
    ("fill", "low", "high"), [("signed", -1, 1), ("positive", 0, 1), ("negative", -1, 0)]
)
def test_each_low_mantissa_bit_is_random_at_every_magnitude(fill, low, high):
    settings = {"shape": [1, 64, 64, 64], "filters": 1, "fill": fill}
    x = make_golden(make_case(CONV | settings)).inputs[0]
    assert low <= x.min() < low + 0.01 and high - 0.01 < x.max() < high
    for exponent in range(-7, 1):
        words = x[np.frexp(x)[1] == exponent].view(np.uint32)
        for bit in range(4):
            assert 0.2 < np.mean(words >> bit & 1) < 0.6


@pytest.mark.parametrize("term_count", [1, 63, 2047, 2**15 - 1, 2**15])
def test_sums_of_24_bit_operands_are_accurate_and_independent_of_their_order(term_count):
    settings = {"shape": [1, term_count, 1], "filters": 1, "window": 1, "bias": False}
    case = make_case(CONV | settings | {"fill": "positive"})
    golden = make_golden(case)
    x, weights = ((values.ravel() * 2.0**31).astype(int).tolist() for values in golden.inputs)
    exact = Fraction(sum(map(int.__mul__, x, weights)), 2**62)
    assert golden.expected[0].item() == pytest.approx(float(exact), rel=2**-51, abs=0)
    order = np.random.default_rng(0).permutation(term_count)
    permuted = [values[:, order] for values in golden.inputs]
    assert case.operator.compute_outputs(case.problem, permuted, 31)[0] == golden.expected[0]


@pytest.fixture
def legacy_suite(write_suite, bundled_directory):
    """A suite whose lock has one entry, written before operands had 24 bits."""
    entries = json.loads((bundled_directory / "conv.lock").read_text())["cases"]
    entries = [entry for entry in entries if entry["name"] == LOCKED_NAME]
    assert "bits" not in entries[0]
    suite = write_suite(SUITE.format([4]))
    suite.with_suffix(".lock").write_text(json.dumps({"format": 1, "source": "", "cases": entries}))
    return suite


def read_input(path):
    with h5py.File(path) as file:
        return file["inputs/x"][...]


@pytest.mark.parametrize("mode", ["write", "update"])
def test_a_locked_case_keeps_its_data_next_to_a_new_case(
    legacy_suite, generate, tmp_path, bundled_directory, mode
):
    legacy_suite.write_text(SUITE.format([4, 5]))
    assert generate(legacy_suite, mode)[0] == 0
    old, new = map(read_input, sorted((tmp_path / "golden/mine").glob("*.h5")))
    committed = read_input(bundled_directory / f"smoke/conv/{LOCKED_NAME}.h5")
    assert old.tobytes() == committed.tobytes()
    assert not np.any(old * 2**20 % 1) and np.mean(new * 2**20 % 1 != 0) > 0.9
    assert generate(legacy_suite, "check") == (0, "mine: 2 recomputed\n")
    program = Path(sys.prefix, "bin/kernelgold")
    command = [program, "check", legacy_suite, "--golden", "golden", "--engine", "reference"]
    assert subprocess.run(command, cwd=tmp_path).returncode == 0


def test_a_renamed_case_keeps_its_data(legacy_suite, generate):
    lock_path = legacy_suite.with_suffix(".lock")
    expected = read_lock(lock_path).entries[LOCKED_NAME].hash
    legacy_suite.write_text(SUITE.format([4]) + "name = 'renamed'\n")
    assert generate(legacy_suite, "update")[0] == 0
    assert read_lock(lock_path).entries["renamed"].hash == expected


def test_shrinking_keeps_the_data_of_a_case_that_cannot_be_reduced(legacy_suite):
    lock = read_lock(legacy_suite.with_suffix(".lock"))
    smallest = shrink_case(lock.pin_data(read_suite(legacy_suite).cases[0]), lambda *_: False)
    assert make_golden(smallest).hash == lock.entries[LOCKED_NAME].hash


def test_a_lock_with_an_unknown_operand_width_is_rejected(legacy_suite, generate):
    lock_path = legacy_suite.with_suffix(".lock")
    lock_path.write_text(lock_path.read_text().replace('"recipe"', '"bits": 22, "recipe"'))
    status, output = generate(legacy_suite)
    assert status == 2 and "unknown operand width 22" in output
