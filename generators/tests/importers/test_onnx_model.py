import collections
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from kernelgold_generators.suite import read_suite

LIGHT_MODEL_DIRECTORY = Path(onnx.__file__).parent / "backend/test/data/light"
# The fallback makes the test fail, rather than be skipped, if the onnx package has no such models.
LIGHT_MODELS = sorted(LIGHT_MODEL_DIRECTORY.glob("*.onnx")) or [LIGHT_MODEL_DIRECTORY]

# A Slice with computed bounds halves the channels, which ONNX's shape inference cannot resolve.
NETWORK = """
net (float[batch, 4, size, ?] image, float[4, 4, 3, 3] w, float[6, 2, 1, 1] v) => (float out)
<int64[1] zero = {0}, int64[1] one = {1}, int64[1] two = {2}, int64[2] sizes = {4, 2}> {
  a = Conv <pads = [1, 1, 1, 1]> (image, w)
  b = Conv <pads = [1, 1, 1, 1], kernel_shape = [3, 3], strides = [1, 1]> (a, w)
  shape = Shape (b)
  channels = Gather (shape, one)
  half = Div (channels, two)
  c = Slice (b, zero, half, one)
  d = Conv <auto_pad = "SAME_UPPER", strides = [2, 2]> (c, v)
  e, f = Split <axis = 1> (d, sizes)
  [cubic] g = LpPool <kernel_shape = [1, 1], p = 3> (e)
  [lengths] h, i = Split <num_outputs = 2> (shape)
  out = GlobalAveragePool (g)
}
"""


@pytest.fixture
def write_model(tmp_path):
    def write(graph, opset=18):
        header = f'<ir_version: 9, opset_import: ["" : {opset}, "custom" : 1]>'
        onnx.save(onnx.parser.parse_model(header + graph), tmp_path / "net.onnx")
        return tmp_path / "net.onnx"

    return write


def get_layer_counts(importer):
    return {name: case.settings.get("count", 1) for name, case in importer.cases.items()}


def test_distinct_layers_are_counted_and_other_nodes_are_listed(importer, write_model):
    output = importer(write_model(NETWORK), "--dim", "batch=2,size=9", "--dim", "image:3=6")
    assert get_layer_counts(importer) == {
        "conv-f32-2x4x9x6-k4-w3x3-p1x1-nobias": 2,
        "conv-f32-2x2x9x6-k6-w1x1-s2x2-same_upper-nobias": 1,
        "split-f32-2x6x5x3-axis1-sizes4x2": 1,
        "pool-f32-2x4x5x3-average-global": 1,
    }
    for part in ("p = 3: cubic", "int64 is unsupported: lengths", "1 Slice"):
        assert part in output
    assert len(importer.check_all_pass()) == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--dim", "batch=1"], "--dim size=N,image:3=N"),
        (["--dim", "bach=1"], "did you mean 'batch'"),
        (["--dim", "batch=0"], "a positive integer, not '0'"),
        (["--batch", "1"], "a model takes --dim"),
    ],
)
def test_symbolic_dimensions_must_be_set(importer, write_model, options, message):
    assert message in importer(write_model(NETWORK), *options, status=2)


def test_quantized_layers_keep_their_types(importer, write_model):
    graph = """
    net (uint8[1, 2, 5, 5] x, int8[3, 2, 3, 3] w, uint8[3, 2, 1, 1] v, float s, float[3] scales,
         uint8 z, int8[3] zeros) => (uint8 a, int32 b) {
      a = QLinearConv (x, s, z, w, scales, zeros, s, z)
      b = ConvInteger (x, v)
    }"""
    importer(write_model(graph))
    assert importer.check_all_pass() == {
        "conv-u8-1x2x5x5-k3-w3x3-nobias-per_channel",
        "conv-u8-1x2x5x5-k3-w1x1-nobias-weights_u8-y_s32",
    }


def test_nested_layers_and_unknown_shapes_are_listed_as_skipped(importer, write_model):
    graph = """
    net (float[1, 2, 4, 4] x, bool flag) => (float c) {
      a = GlobalMaxPool (x)
      b = custom.Mystery (x)
      [later] c = GlobalMaxPool (b)
      d = If (flag) <
        then_branch = yes () => (float e) { [inner] e = GlobalMaxPool (x) },
        else_branch = no () => (float f) { f = Identity (a) }>
    }"""
    output = importer(write_model(graph))
    for part in ("cannot be inferred: later", "inside a node If: inner", "1 custom.Mystery"):
        assert part in output
    assert get_layer_counts(importer) == {"pool-f32-1x2x4x4-max-global": 1}


def test_a_last_window_in_the_padding_is_dropped_in_old_opsets_too(importer, write_model):
    graph = """
    net (float[1, 1, 2] x) => (float b) {
      a = MaxPool <kernel_shape = [1], strides = [2], ceil_mode = 1> (x)
      b = GlobalMaxPool (a)
    }"""
    importer(write_model(graph, opset=12))
    assert "pool-f32-1x1x1-max-global" in importer.cases


def test_external_weight_files_are_not_required(importer, write_model):
    path = write_model("net (float[1, 64, 3] x) => (float y) { y = Conv (x, w) }")
    proto = onnx.load(path)
    weights = onnx.numpy_helper.from_array(np.ones((64, 64, 3), np.float32), "w")
    proto.graph.initializer.append(weights)
    onnx.save(proto, path, save_as_external_data=True, location="weights")
    path.with_name("weights").unlink()
    importer(path)
    assert list(importer.cases) == ["conv-f32-1x64x3-k64-w3-nobias"]


@pytest.mark.parametrize("contents", [b"", b"version https://git-lfs.github.com/spec/v1\n"])
def test_a_non_onnx_file_is_rejected(importer, contents):
    assert "net.onnx: not an ONNX model" in importer.import_text("net.onnx", contents, status=2)


@pytest.mark.slow
@pytest.mark.parametrize("path", LIGHT_MODELS, ids=lambda path: path.stem)
def test_light_models_have_the_shapes_that_onnx_infers_and_pass(importer, path):
    importer(path)
    graph = onnx.shape_inference.infer_shapes(onnx.load(path), strict_mode=True).graph
    shapes = {
        value.name: tuple(axis.dim_value for axis in value.type.tensor_type.shape.dim)
        for value in (*graph.input, *graph.value_info, *graph.output)
    }
    expected = collections.Counter(
        tuple(shapes[name] for name in (*node.input, node.output[0]))
        for node in graph.node
        if node.op_type == "Conv" or node.op_type.endswith("Pool")
    )
    actual = collections.Counter()
    for case in importer.cases.values():
        layer = tuple(tensor.shape for tensor in case.problem.tensors)
        actual[layer] += case.settings.get("count", 1)
    assert actual == expected
    assert importer.check_all_pass("cpu") == importer.cases.keys()


def test_the_bundled_models_have_their_published_sizes(bundled_directory):
    layers, flops = collections.Counter(), collections.Counter()
    for case in read_suite(bundled_directory / "models.toml").cases:
        if case.problem.op == "conv":
            name, count = case.name.partition("-")[0], case.settings.get("count", 1)
            layers[name] += count
            flops[name] += count * case.operator.count_flops(case.problem)
    # The number of convolutions, and their total GMACs.
    published = {
        "resnet50": (53, 4.09),
        "mobilenet_v2": (52, 0.30),
        "vgg16": (13, 15.35),
        "inception_v3": (94, 5.71),
    }
    assert {name: (layers[name], round(flops[name] / 2e9, 2)) for name in published} == published
