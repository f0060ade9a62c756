import numpy as np
import pytest
from kernelgold_generators.case import make_case
from kernelgold_generators.fills import FILLS
from kernelgold_generators.operators import OPERATORS
from kernelgold_generators.random_cases import make_random_case
from kernelgold_generators.shrinking import shrink_case


def test_random_problems_use_every_key_type_and_fill():
    cases = [make_random_case(1, index)[0] for index in range(3500)]
    for op, operator in OPERATORS.items():
        valid = [case for case in cases if case.problem.op == op and not case.violated_rule]
        assert {key for case in valid for key in case.settings} >= operator.suite_keys.keys()
        assert {case.settings["dtype"] for case in valid} >= {"f32", "f16", "bf16", "u8", "s8"}
    assert {case.fill for case in cases} == FILLS.keys()
    assert {case.problem.op for case in cases if case.violated_rule} == OPERATORS.keys()


def test_a_random_problem_depends_only_on_its_seed_and_index():
    hashes = [make_random_case(*pair)[1].hash for pair in ((1, 5), (1, 6), (2, 5), (1, 5))]
    assert hashes[0] == hashes[3]
    assert len(set(hashes)) == 3


CONV = {"op": "conv", "shape": [2, 54, 20, 30], "filters": 24, "window": 3, "pads": 1}
POOL = {"op": "pool", "shape": [2, 9, 20, 30], "kind": "max", "window": 3, "strides": 2}


def has_channel_tail(case, golden):
    channels = case.problem.inputs[1].shape[1]
    return channels > 16 and channels % 16 > 2


@pytest.mark.parametrize(
    ("settings", "is_failing", "smallest"),
    [
        (
            CONV | {"dtype": "f16", "clamp": [0, 6]},
            has_channel_tail,
            "conv-f32-1x19x1-k1-w1-nobias",
        ),
        (CONV | {"groups": 2}, has_channel_tail, "conv-f32-1x19x1-k1-w1-nobias"),
        (
            CONV | {"groups": 6, "dtype": "u8", "y.shape": [2, 24, 20, 30]},
            lambda case, golden: "groups" in case.settings and case.settings["dtype"] == "u8",
            "conv-u8-1x2x1-k2-w1-g2-nobias",
        ),
        (
            POOL | {"fill": "nan"},
            lambda case, golden: np.isnan(golden.inputs[0]).any(),
            "pool-f32-1x1x1-max-w1-nan",
        ),
        (
            {"op": "split", "shape": [3, 40, 7], "axis": -2, "sizes": [9, 11, 0, 20]},
            lambda case, golden: case.settings["sizes"][1:-1].count(0),
            "split-f32-2-sizes1x0x1",
        ),
        (
            POOL | {"y.shape": [1, 1, 1, 1], "invalid": True},
            lambda case, golden: True,
            "pool-f32-1x1x1x1-max-invalid",
        ),
    ],
)
def test_shrinking_keeps_only_what_the_fault_needs(settings, is_failing, smallest):
    assert shrink_case(make_case(settings), is_failing).name == smallest


def test_provided_tensors_are_replaced_by_a_fill_that_also_fails():
    case = make_case(POOL | {"shape": [1, 1, 4], "x.values": [-1, -2, -3, -0.1]})
    smallest = shrink_case(case, lambda case, golden: golden.expected[0].max() < 0)
    assert smallest.settings["window"] == (1,)
    assert shrink_case(case, lambda case, golden: np.float32(-0.1) in golden.inputs[0]) is None
