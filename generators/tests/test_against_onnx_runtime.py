"""The reference matches ONNX Runtime on seeded random problems."""

import collections
import itertools

import numpy as np
import onnxruntime
import pytest
from kernelgold_generators.problem import INT8_DTYPES, INTEGER_RANGES
from kernelgold_generators.random_cases import make_random_case
from onnx import helper

PROBLEM_COUNT = 1500


class UnsupportedByOnnxError(Exception):
    """ONNX cannot express the problem, or ONNX Runtime does not support it."""


def run_node(op, arrays, outputs=1, dtype=None, **attributes):
    def declare_tensor(name, dtype, shape=None):
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return helper.make_tensor_value_info(name, element, shape)

    feeds = {f"x{index}": np.asarray(array) for index, array in enumerate(arrays)}
    names = [f"y{index}" for index in range(outputs)]
    graph = helper.make_graph(
        [helper.make_node(op, list(feeds), names, **attributes)],
        op,
        [declare_tensor(name, array.dtype, array.shape) for name, array in feeds.items()],
        [declare_tensor(name, dtype or arrays[0].dtype) for name in names],
    )
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 22)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def dequantize_tensor(tensor, stored):
    zero_points = tensor.broadcast_per_channel(tensor.zero_points, 0)
    scales = tensor.broadcast_per_channel(tensor.scales, 1)
    return ((stored.astype(np.float64) - zero_points) * scales).astype(np.float32)


def convert_window_attributes(problem):
    attributes, zeros = problem.attributes, (0,) * (len(problem.inputs[0].shape) - 2)
    result = {name: attributes[name] for name in ("strides", "dilations") if name in attributes}
    if "auto_pad" not in attributes:
        pads = attributes.get("pads_begin", zeros) + attributes.get("pads_end", zeros)
        return result | {"pads": pads}
    if "dilations" in attributes:
        raise UnsupportedByOnnxError  # ONNX Runtime ignores dilation in automatic padding.
    return result | {"auto_pad": attributes["auto_pad"].upper()}


def run_conv(problem, data):
    x, weights = problem.inputs[:2]
    attributes = convert_window_attributes(problem) | {"group": problem.attributes.get("groups", 1)}
    if x.dtype not in INT8_DTYPES:
        return run_node("Conv", [values.astype(np.float32) for values in data], **attributes)[0]
    if len(weights.zero_points) > 1:
        raise UnsupportedByOnnxError
    # Shifted to u8 x u8, because u8 x s8 saturates on processors without VNNI.
    shifts = [-INTEGER_RANGES[tensor.dtype][0] for tensor in (x, weights)]
    operands = [*data[:2], x.zero_point, weights.zero_point]
    shifted = [
        (np.int16(a) + b).astype(np.uint8) for a, b in zip(operands, shifts * 2, strict=True)
    ]
    sums = run_node("ConvInteger", shifted, dtype=np.int32, **attributes)[0]
    per_filter = (-1, *[1] * (sums.ndim - 2))
    sums = sums + (data[2].reshape(per_filter) if data[2:] else 0)
    if problem.outputs[0].dtype == "s32":
        return sums
    return sums * x.scale * np.reshape(weights.scales, per_filter)


def run_window_pool(problem, x, kind):
    attributes = problem.attributes
    node = convert_window_attributes(problem) | {"kernel_shape": attributes["window"]}
    if "auto_pad" in node:
        strides = attributes.get("strides", (1,))
        if max(strides) > min(attributes["window"]):
            raise UnsupportedByOnnxError  # ONNX Runtime then pads by a negative amount.
    elif attributes.get("rounding", "ceil") != "ceil" or any(
        pad >= size for pad, size in zip(node["pads"], attributes["window"] * 2, strict=True)
    ):
        raise UnsupportedByOnnxError
    else:
        node["ceil_mode"] = int("rounding" in attributes)
    if kind == "AveragePool":
        node["count_include_pad"] = attributes.get("count_padding", 0)
    return run_node(kind, [x], **node)[0]


def run_adaptive_pool(x, kind, bins):
    """Adaptive pooling, as one window over each bin."""
    if np.prod(bins) > 6:
        raise UnsupportedByOnnxError
    y = np.empty((*x.shape[:2], *bins), np.float32)
    for index in itertools.product(*map(range, bins)):
        slices = [
            slice(int(np.floor(i * size / count)), int(np.ceil((i + 1) * size / count)))
            for i, size, count in zip(index, x.shape[2:], bins, strict=True)
        ]
        region = x[..., *slices]
        y[..., *index] = run_node(kind, [region], kernel_shape=region.shape[2:])[0].reshape(
            x.shape[:2]
        )
    return y


def run_pool(problem, data):
    x, kind = dequantize_tensor(problem.inputs[0], data[0]), problem.attributes["kind"]
    if not np.isfinite(x).all():
        raise UnsupportedByOnnxError  # ONNX does not specify the maximum of a NaN.
    x = x * x if kind == "rms" else x
    name = {"max": "MaxPool", "l2": "LpPool"}.get(kind, "AveragePool")
    if "window" in problem.attributes:
        y = run_window_pool(problem, x, name)
    else:
        y = run_adaptive_pool(x, name, problem.attributes.get("adaptive", (1,) * (x.ndim - 2)))
    return np.sqrt(y) if kind == "rms" else y


def check_split(golden):
    attributes, x = golden.problem.attributes, golden.inputs[0]
    bits, axis = x.view(f"u{x.itemsize}").astype(np.int64), attributes.get("axis", 0)
    if "sizes" in attributes:
        sizes = np.int64(attributes["sizes"])
        parts = run_node("Split", [bits, sizes], len(sizes), axis=axis)
    elif golden.expected[-1].size == 0:
        raise UnsupportedByOnnxError  # ONNX Runtime rejects an empty last part.
    else:
        count = attributes["parts"]
        parts = run_node("Split", [bits], count, axis=axis, num_outputs=count)
    parts = [np.stack(parts)] if "stacked" in attributes else parts
    for actual, expected in zip(golden.expected, parts, strict=True):
        np.testing.assert_array_equal(actual.view(f"u{x.itemsize}"), expected)


def check_reduction(golden):
    problem, y = golden.problem, golden.problem.outputs[0]
    expected = {"conv": run_conv, "pool": run_pool}[problem.op](problem, golden.inputs)
    expected = expected.astype(np.float64)
    magnitude = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    if "activation" in problem.attributes:
        expected = np.clip(expected, *problem.attributes.get("clamp", (0, np.inf)))
    if y.dtype in INT8_DTYPES:
        expected = np.clip(expected / y.scale + y.zero_point, *INTEGER_RANGES[y.dtype])
        magnitude /= y.scale
    actual = golden.expected[0]
    expected = expected.astype(actual.dtype).astype(np.float64)
    # ONNX Runtime sums in f32, where subnormals lie 1.4e-45 apart.
    tolerance = 0 if actual.dtype != np.float64 else 2e-5 * magnitude + 1e-43
    np.testing.assert_allclose(
        actual.astype(np.float64), expected, rtol=0, atol=tolerance, strict=True
    )


@pytest.fixture(scope="module")
def problems():
    return [make_random_case(seed=7, index=index) for index in range(PROBLEM_COUNT)]


WINDOW_FEATURES = (
    "strides dilations pads_begin pads_end auto_pad activation clamp f32 f16 bf16 u8 s8 3 4 5"
)


@pytest.mark.parametrize(
    ("op", "features"),
    [
        ("split", "axis parts sizes uneven stacked f32 f16 bf16 u8 s8"),
        ("pool", f"{WINDOW_FEATURES} max average l2 rms global adaptive count_padding rounding"),
        ("conv", f"{WINDOW_FEATURES} groups s32 nan infinity subnormal"),
    ],
)
def test_reference_matches_onnx_runtime(problems, op, features):
    compared = collections.Counter()
    for case, golden in problems:
        if case.problem.op != op or case.violated_rule:
            continue
        try:
            (check_split if op == "split" else check_reduction)(golden)
        except UnsupportedByOnnxError:
            continue
        except AssertionError as error:
            raise AssertionError(case.name) from error
        attributes, y = case.problem.attributes, case.problem.outputs[0]
        compared.update(
            [*attributes, attributes.get("kind"), y.dtype, str(len(y.shape)), case.fill]
        )
        compared["all"] += 1
    print(f"{compared['all']} problems of {op} compared")
    assert [feature for feature in features.split() if compared[feature] < 5] == []
