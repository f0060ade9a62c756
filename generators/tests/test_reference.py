"""Behaviour that no external implementation defines, and bit-identity across code paths."""

from fractions import Fraction

import numpy as np
import pytest
from kernelgold_generators.case import make_case
from kernelgold_generators.golden import make_golden
from kernelgold_generators.operators import conv, pool
from kernelgold_generators.random_cases import make_random_case
from kernelgold_generators.reference import compute_expected_outputs


def run_pool(values, **settings):
    case = make_case({"op": "pool", "shape": [1, 1, len(values)], "x.values": values} | settings)
    return make_golden(case).expected[0].ravel().tolist()


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"rounding": "ceil", "pads": 1}, [1, 5, 9]),
        ({"rounding": "ceil_caffe", "pads": 1}, [1, 5, 9]),
        ({"rounding": "ceil_keep", "pads": 1}, [1, 5, 9, 0]),
        ({"rounding": "ceil"}, [3, 7, 10]),  # The overhang is not counted.
        ({"rounding": "ceil", "strides": 5}, [3]),
        ({"rounding": "ceil_caffe", "strides": 5}, [3, 0]),
        ({"pads_begin": 3}, [0, 1, 5, 9]),
    ],
)
def test_rounding_modes_and_windows_in_padding(settings, expected):
    common = {"kind": "average", "window": 2, "strides": 2, "count_padding": True}
    assert run_pool([2, 4, 6, 8, 10], **(common | settings)) == expected


def test_maximum_keeps_nan_and_minus_infinity():
    result = run_pool([1, np.nan, -np.inf, -np.inf, -3], kind="max", window=2)
    np.testing.assert_array_equal(result, [np.nan, np.nan, -np.inf, -3])


def test_padding_of_a_quantized_pool_is_real_zero():
    quantization = {"x.scales": 0.5, "x.zero_points": 10, "y.scales": 2, "y.zero_points": 100}
    settings = {"dtype": "u8", "kind": "average", "window": 2, "pads": 1, "count_padding": True}
    assert run_pool([30, 6], **settings, **quantization) == [102.5, 102, 99.5]


def test_arbitrary_operands_are_summed_exactly():
    """A naive float64 sum has a large, order-dependent error on these operands."""
    rng = np.random.default_rng(1)
    half = (rng.normal(size=32) * 2.0 ** rng.integers(-30, 30, 32)).astype(np.float32)
    x = np.concatenate([half, [1e-12], -half]).astype(np.float32)
    weights = np.concatenate([half[::-1], [0.3], half[::-1]]).astype(np.float32)
    settings = {"op": "conv", "shape": [1, 1, 65], "filters": 1, "window": 65, "bias": False}
    (y,) = compute_expected_outputs(
        make_case(settings).problem, [x[None, None], weights[None, None]]
    )
    exact = sum(Fraction(float(a)) * Fraction(float(b)) for a, b in zip(x, weights, strict=True))
    assert y.item() == pytest.approx(float(exact), rel=1e-15, abs=0)


def test_on_grid_fills_match_the_general_path():
    """Bit for bit, except that the paths round the sum of 24-bit operands' slices differently."""
    for case, golden in (make_random_case(3, index) for index in range(400)):
        if not case.violated_rule:
            general = compute_expected_outputs(golden.problem, golden.inputs)
            for fast, slow in zip(golden.expected, general, strict=True):
                if case.settings["dtype"] == "f32" and fast.dtype == np.float64:
                    np.testing.assert_allclose(fast, slow, 1e-14, 1e-14, err_msg=case.name)
                else:
                    assert fast.tobytes() == slow.tobytes(), case.name


def test_block_sizes_do_not_change_the_hash(monkeypatch):
    cases = [make_random_case(4, index) for index in range(200)]
    monkeypatch.setattr(conv, "BLOCK_ELEMENTS", 1)
    monkeypatch.setattr(conv, "MIN_BLOCK_POSITIONS", 7)
    monkeypatch.setattr(pool, "BLOCK_ELEMENTS", 100)
    for case, golden in cases:
        if not (case.settings["dtype"] == "f32" and case.operator.squares_inputs(case.problem)):
            assert make_golden(case).hash == golden.hash, case.name
