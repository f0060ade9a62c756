import h5py
import ml_dtypes
import numpy as np
import pytest
from kernelgold_generators.capture import InputError, capture

RNG = np.random.default_rng(0)
X = RNG.standard_normal((1, 3, 8, 8), np.float32)
WEIGHTS = RNG.standard_normal((4, 3, 3, 3), np.float32)
WINDOWS = np.lib.stride_tricks.sliding_window_view(X, (3, 3), (2, 3))
Y = np.einsum("nchwij,kcij->nkhw", WINDOWS, WEIGHTS)


def test_arrays_become_goldens_bit_for_bit(importer):
    x, x_bf16 = np.asfortranarray(X), X.astype(ml_dtypes.bfloat16)
    with capture("mine", importer.golden_root) as suite:
        suite.add("conv", "conv", x, WEIGHTS, y=Y, count=np.int64(2))
        x[...] = 0
        maxima = x_bf16.max((2, 3), keepdims=True)
        suite.add("pool", "pool", x_bf16, y=maxima, kind="max", global_=True)
        suite.add("split", "split", X, y=np.split(X, [3], 2), axis=2, sizes=(3, 5))
        suite.add(
            "quantized",
            "conv",
            (X * 20 + 100).astype(np.uint8),
            (WEIGHTS * 30).astype(np.int8),
            np.arange(4, dtype=np.int32),
            x_zero_points=100,
            weights_scales=np.float32([0.1, 0.2, 0.3, 0.4]),
            y_scales=20,
            y_zero_points=120,
        )
    assert importer.check_all_pass() == {"conv", "pool", "split", "quantized"}
    with h5py.File(importer.golden_root / "mine/conv.h5") as file:
        np.testing.assert_array_equal(file["inputs/x"], X)
        np.testing.assert_allclose(file["expected/y"], Y, atol=1e-5)
    assert importer.run_program("generate", "mine", "--check").returncode == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"weights": WEIGHTS[..., ::-1], "y": Y}, "values mismatch"),
        ({"weights": WEIGHTS, "y": Y, "pads": 1}, r"y has shape \[1, 4, 6, 6\], expected"),
        ({"weights": WEIGHTS.astype(np.float64)}, "weights is float64"),
        ({"weights": WEIGHTS, "stride": 2}, "did you mean 'strides'"),
        ({"weights": WEIGHTS * 0}, "all zero"),
        ({}, "needs weights"),
    ],
)
def test_an_invalid_case_writes_no_files(importer, arguments, message):
    with pytest.raises(InputError, match=message), capture("mine", importer.golden_root) as suite:
        suite.add("good", "conv", X, WEIGHTS)
        suite.add("bad", "conv", X, **arguments)
    assert importer.read_files() == {}


def test_a_later_capture_keeps_the_other_cases_and_all_tensors(importer):
    def capture_case(name, x, **options):
        with capture("mine", importer.golden_root, **options) as suite:
            suite.add(name, "conv", x, WEIGHTS)

    capture_case("first", X)
    capture_case("second", -X)
    before = importer.read_files()
    capture_case("first", X)
    with pytest.raises(InputError, match="changed first"):
        capture_case("first", 2 * X)
    assert importer.read_files() == before
    capture_case("first", 2 * X, update=True)
    assert importer.check_all_pass() == {"first", "second"}
    assert len(list(importer.golden_root.glob("mine.tensors/*.npz"))) == 3


def test_a_bundled_name_is_rejected(importer):
    with pytest.raises(InputError, match="bundled"), capture("conv", importer.golden_root):
        pass
