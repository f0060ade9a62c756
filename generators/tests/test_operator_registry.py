"""The generators reach an operator only through its OperatorDef."""

import ast
from dataclasses import replace
from pathlib import Path

import kernelgold_generators
import numpy as np
import pytest
from kernelgold_generators.case import make_case
from kernelgold_generators.golden import make_golden
from kernelgold_generators.operators import OPERATORS, OperatorDef


class TwoGains(OperatorDef):
    """y0 = 2x and y1 = -64x, so the two outputs need different scales."""

    name = "two_gains"
    suite_keys = {}  # noqa: RUF012
    draw_settings = iter_simplifications = None

    def infer_outputs(self, problem, settings):
        return tuple(replace(problem.inputs[0], name=name) for name in ("y0", "y1"))

    def compute_outputs(self, problem, data, grid_bits):
        x = problem.inputs[0]
        return [(data[0].astype(np.float64) - x.zero_point) * x.scale * gain for gain in (2, -64)]

    def count_terms(self, problem):
        return 1


@pytest.mark.parametrize("dtype", ["f32", "u8"])
def test_a_registered_operator_gets_a_golden_for_each_output(monkeypatch, dtype):
    monkeypatch.setitem(OPERATORS, TwoGains.name, TwoGains())
    golden = make_golden(make_case({"op": "two_gains", "dtype": dtype, "shape": [1, 2, 16]}))
    x, y0, y1 = (
        (values.astype(np.float64) - tensor.zero_point) * tensor.scale
        for tensor, values in zip(
            golden.problem.tensors, golden.inputs + golden.expected, strict=True
        )
    )
    np.testing.assert_allclose([y0, y1], [2 * x, -64 * x], atol=1e-9)
    assert [values.std() > 0.5 for values in golden.expected] == [True, True]


def test_only_operators_and_importers_name_an_operator_or_index_an_output():
    paths = list(Path(kernelgold_generators.__file__).parent.glob("*.py"))
    assert paths
    for path in paths:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Constant):
                assert node.value not in OPERATORS, f"{path}:{node.lineno}"
            elif isinstance(node, ast.Subscript):
                assert not ast.unparse(node).endswith("outputs[0]"), f"{path}:{node.lineno}"
