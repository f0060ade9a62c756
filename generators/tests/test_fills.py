"""Each fill has the properties that expose its class of fault."""

import numpy as np
import pytest
from kernelgold_generators.case import make_case
from kernelgold_generators.errors import InputError
from kernelgold_generators.golden import make_golden
from kernelgold_generators.reference import compute_expected_outputs

CONV = {"op": "conv", "shape": [2, 16, 12, 12], "filters": 8, "window": 3}
LONG_CONV = CONV | {"shape": [1, 1024, 6, 6]}
POOL = {"op": "pool", "shape": [2, 16, 12, 12], "kind": "average", "window": 2}


def make_variant(base, **settings):
    return make_golden(make_case(base | settings))


def test_signed_has_more_bits_than_tf32_and_a_small_bias():
    x, weights, bias = make_variant(CONV).inputs
    for values in (x, weights):
        assert np.mean(values.view(np.uint32) & 0x1FFF != 0) > 0.95
        assert 0.45 < np.mean(values < 0) < 0.55
    assert np.abs(bias).max() <= 1


@pytest.mark.parametrize(("dtype", "limit"), [("f16", 2048), ("bf16", 256)])
def test_sparse_sums_are_exact_in_the_type_and_cover_every_tap(dtype, limit):
    golden = make_variant(LONG_CONV, dtype=dtype, fill="sparse", filters=40)
    weights = golden.inputs[1].astype(np.float64).reshape(40, -1)
    assert golden.bound == "exact"
    assert np.abs(weights).sum(axis=1).max() + 1 <= limit
    assert weights.any(axis=0).all()


def test_sparse_pooling_sets_both_ends_and_few_other_elements():
    global_pool = {"op": "pool", "kind": "average", "global": 1}
    (x,) = make_variant(global_pool, shape=[1, 2, 10**5], fill="sparse").inputs
    assert x[..., [0, -1]].all()
    assert np.count_nonzero(x) < 80


@pytest.mark.parametrize("dtype", ["f32", "f16", "bf16", "u8", "s8"])
def test_negative_is_below_real_zero(dtype):
    golden = make_variant(POOL, dtype=dtype, fill="negative")
    assert (golden.inputs[0].astype(np.float64) < golden.problem.inputs[0].zero_point).all()


def test_nan_walk_visits_every_window_position():
    x = make_variant(POOL, shape=[1, 9, 3, 3], window=3, fill="nan_walk").inputs[0]
    np.testing.assert_array_equal(np.isnan(x).reshape(9, 9), np.eye(9))


@pytest.mark.parametrize("base", [CONV, POOL])
@pytest.mark.parametrize("fill", ["nan", "infinity"])
def test_special_values_reach_some_outputs_of_the_first_image_only(base, fill):
    is_special = ~np.isfinite(make_variant(base, fill=fill).expected[0])
    assert 0.05 < is_special[0].mean() < 0.7
    assert not is_special[1].any()


def test_minus_infinity_fills_entire_windows():
    assert np.isneginf(
        make_variant(POOL, kind="max", fill="minus_infinity").expected[0][0, 0]
    ).all()


@pytest.mark.parametrize(("dtype", "min_normal"), [("f32", 2**-126), ("f16", 2**-14)])
def test_subnormal_inputs_are_below_the_minimum_normal(dtype, min_normal):
    x = np.abs(make_variant(CONV, dtype=dtype, fill="subnormal").inputs[0].astype(np.float64))
    assert np.mean((x > 0) & (x < min_normal)) > 0.99


def test_large_and_extreme_overflow_sixteen_bits():
    assert make_variant(POOL, dtype="f16", fill="large").expected[0].min() * 4 > 65504
    x, weights, _ = make_variant(CONV, dtype="u8", fill="extreme").inputs
    assert np.mean(x[0] == 255) > 0.9
    assert np.mean(weights[0] == 127) > 0.8
    assert np.mean(weights[1] == -128) > 0.8


@pytest.mark.parametrize("base", [CONV, POOL])
def test_ties_have_both_signs_and_parities(base):
    golden = make_variant(base, dtype="s8", fill="ties")
    values = golden.expected[0] - golden.problem.outputs[0].zero_point
    ties = values[values % 1 == 0.5]
    assert golden.bound == "exact"
    assert len({(value > 0, value % 2) for value in ties}) == 4


@pytest.mark.parametrize(
    ("base", "settings", "bound"),
    [
        (POOL, {"dtype": "u8", "fill": "ties", "window": 3}, "statistical"),
        (POOL, {"dtype": "u8", "fill": "ties", "x.scales": 0.3}, "statistical"),
        (POOL, {"fill": "sparse"}, "statistical"),
        (LONG_CONV, {"fill": "positive"}, "statistical"),
        (LONG_CONV, {"fill": "positive", "dtype": "f16", "precision": "f16"}, "worst_case"),
        (CONV, {"fill": "narrow"}, "worst_case"),
    ],
)
def test_the_fill_selects_the_bound(base, settings, bound):
    assert make_variant(base, **settings).bound == bound


@pytest.mark.parametrize(
    "base", [LONG_CONV, CONV | {"shape": [1, 1, 30, 30]}, POOL | {"window": 9}]
)
@pytest.mark.parametrize("dtype", ["f32", "f16", "u8"])
def test_a_clamp_limits_both_ends_and_leaves_outputs_unclamped(base, dtype):
    golden = make_variant(base, dtype=dtype, clamp=[-2, 6], seed=1)
    y = golden.problem.outputs[0]
    values = (golden.expected[0] - y.zero_point) * y.scale
    assert np.mean((values > -1.999) & (values < 5.999)) > 0.2
    assert np.isclose(values, -2).any() and np.isclose(values, 6).any()
    recomputed = compute_expected_outputs(golden.problem, golden.inputs)
    np.testing.assert_allclose(recomputed, golden.expected, rtol=0, atol=1e-13)


def test_quantized_outputs_use_their_range_and_zero_points_are_nontrivial():
    golden = make_variant(LONG_CONV, dtype="u8", per_channel=True)
    x, weights, _ = golden.problem.inputs
    assert x.zero_point not in (0, 128)
    assert len(set(weights.scales)) == 8
    assert np.ptp(golden.expected[0]) == 255
    assert np.isin(golden.expected[0], (0, 255)).mean() < 0.1


@pytest.mark.parametrize(
    "settings",
    [
        POOL | {"fill": "negative", "activation": "relu"},
        POOL | {"clamp": [1000, 2000]},
        POOL | {"shape": [1, 1, 2], "x.values": [1, -1]},
        CONV | {"dtype": "s8", "y.scales": 1e6, "y.zero_points": 0},
        CONV | {"dtype": "s8", "y.scales": 1e-12},
    ],
)
def test_a_case_with_trivial_outputs_is_an_error(settings):
    with pytest.raises(InputError, match="all zero or saturated"):
        make_variant(settings)


def test_a_draw_with_trivial_outputs_is_retried():
    for seed in range(20):
        assert (
            make_variant(POOL, shape=[1, 1, 2], activation="relu", seed=seed).expected[0].item() > 0
        )


def test_accumulator_overflow_is_an_error():
    settings = {"shape": [1, 200_000, 1], "window": 1, "x.zero_points": 0}
    with pytest.raises(InputError, match=r"accumulator range \[-?\d+, -?\d+\] overflows s32"):
        make_variant(CONV | settings, dtype="u8", fill="extreme")
