"""Reads ONNX test data: directories that contain model.onnx and test_data_set_0."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from .. import keys
from ..case import Case, make_case
from ..errors import InputError, prefix_errors
from ..golden import make_golden
from ..keys import Settings
from ..operators import windows
from ..problem import FLOAT_DTYPES, Array, to_numpy_dtype
from ..reference import compute_expected_outputs
from . import onnx_graph
from .onnx_nodes import INDICES_NOTE, Layer, OnnxTensor, is_layer, read_layer
from .suite_builder import SuiteBuilder

# The defaults of ONNX's backend test runner, as data.json key: (suite key, default).
TOLERANCES = {"rtol": ("relative_tolerance", 1e-3), "atol": ("tolerance", 1e-7)}
DATA_SET = "test_data_set_0"


def _read_tolerances(directory: Path) -> Settings:
    path = directory / "data.json"
    with prefix_errors(path.name):
        try:
            overrides = dict(json.loads(path.read_bytes())) if path.exists() else {}
        except (ValueError, TypeError) as error:
            raise InputError(f"not a JSON object: {error}") from None
        for name in overrides.keys() & TOLERANCES.keys():
            keys.parse_real(overrides[name])
    return {key: overrides.get(name, default) for name, (key, default) in TOLERANCES.items()}


def _read_tensors(directory: Path, stem: str, names: list[str]) -> dict[str, Array]:
    arrays = {}
    for index, name in enumerate(names):
        path = directory / DATA_SET / f"{stem}_{index}.pb"
        with prefix_errors(path.relative_to(directory)):
            try:
                arrays[name] = onnx_graph.to_array(onnx.load_tensor(path), path.parent)
            except DecodeError as error:
                raise InputError(f"not an ONNX tensor: {error}") from None
    return arrays


def _extract_quantization(layer: Layer) -> Settings:
    return {
        role: tensor.values.ravel().tolist()
        for role, tensor in layer.inputs.items()
        if "." in role and tensor.values is not None
    }


class _OnnxTest:
    """A graph with one layer, optionally between other nodes, such as Unsqueeze and Squeeze."""

    def __init__(self, directory: Path, model: onnx.ModelProto) -> None:
        graph = model.graph
        self.opset_versions, self.nodes = onnx_graph.get_opset_versions(model), list(graph.node)
        self.layer_index = next(i for i, node in enumerate(self.nodes) if is_layer(node))
        self.values = {t.name: onnx_graph.to_array(t, directory) for t in graph.initializer}
        inputs = [value.name for value in graph.input if value.name not in self.values]
        self.values |= _read_tensors(directory, "input", inputs)
        self.published = _read_tensors(directory, "output", [value.name for value in graph.output])
        self.tolerances = _read_tolerances(directory)

    def get_tensor(self, name: str) -> OnnxTensor:
        if name not in self.values:
            raise InputError(f"no input or node produces the tensor '{name}'")
        values = self.values[name]
        return OnnxTensor(onnx.helper.np_dtype_to_tensor_dtype(values.dtype), values.shape, values)

    def extract_layer(self) -> Layer:
        for node in self.nodes[: self.layer_index]:
            onnx_graph.evaluate_node(node, self.values, self.opset_versions)
        return read_layer(self.nodes[self.layer_index], self.get_tensor)

    def matches_published(self, name: str, actual: Array) -> bool:
        expected, (rtol, atol) = self.published[name], self.tolerances.values()
        return actual.shape == expected.shape and np.allclose(
            actual.astype(float), expected.astype(float), rtol, atol, equal_nan=True
        )

    def counts_overhang(self, case: Case, layer: Layer) -> bool:
        """Whether the published average's divisor includes positions beyond the padding. Some onnx
        releases do that, unlike the specification and ONNX Runtime. It is a different operator."""
        problem, name = case.problem, layer.output_names.get("y", "")
        if not {"count_padding", "rounding"} <= case.settings.keys() or name not in self.published:
            return False
        axes = windows.resolve_axes(problem, problem.attributes["window"])
        ends = tuple(max(a.get_stop(a.output_size - 1) - a.input_size, a.pad_end) for a in axes)
        padded = replace(problem, attributes=problem.attributes | {"pads_end": ends})
        x = self.values[self.nodes[self.layer_index].input[0]]
        y, padded_y = (compute_expected_outputs(variant, [x])[0] for variant in (problem, padded))
        return self.matches_published(name, padded_y) and not self.matches_published(name, y)

    def verify_graph_outputs(self, case: Case, layer: Layer) -> None:
        """Feeds the reference's outputs through the later nodes, and compares the graph outputs."""
        for tensor, exact in zip(case.problem.outputs, make_golden(case).expected, strict=True):
            rounded = exact if tensor.dtype in FLOAT_DTYPES else np.rint(exact)
            graph_name = layer.output_names[tensor.name]
            self.values[graph_name] = rounded.astype(to_numpy_dtype(tensor.dtype))
        for node in self.nodes[self.layer_index + 1 :]:
            onnx_graph.evaluate_node(node, self.values, self.opset_versions)
        for name in self.published.keys() & self.values.keys():
            if not self.matches_published(name, self.values[name]):
                raise InputError(f"the published output '{name}' does not match the reference")


def _find_skip_reason(directory: Path, model: onnx.ModelProto) -> str | None:
    layer_count = sum(map(is_layer, model.graph.node))
    if layer_count > 1:
        return "the test has several layers; import its model.onnx"
    if layer_count == 0:
        return "other operators"
    return None if (directory / DATA_SET).is_dir() else f"no {DATA_SET}; import its model.onnx"


def _add_test(directory: Path, name: str, builder: SuiteBuilder) -> None:
    with prefix_errors("model.onnx"):
        model = onnx_graph.load_model(directory / "model.onnx")
    if reason := _find_skip_reason(directory, model):
        builder.record_skip(name, reason)
        return
    test = _OnnxTest(directory, model)
    try:
        layer = test.extract_layer()
        settings = layer.settings | _extract_quantization(layer) | test.tolerances
        if test.counts_overhang(make_case(settings), layer):
            raise InputError("the published average counts the overhang of ceil mode as padding")
    except InputError as error:
        builder.record_skip(name, error)
        return
    arrays = {
        role: tensor.values
        for role, tensor in layer.inputs.items()
        if role in ("x", "weights", "bias") and tensor.values is not None
    }
    outputs = {
        role: test.published[graph_name]
        for role, graph_name in layer.output_names.items()
        if graph_name in test.published
    }
    case = builder.add_case(settings | {"name": name, "source": "ONNX test data"}, arrays | outputs)
    if len(outputs) < len(layer.output_names):
        test.verify_graph_outputs(case, layer)
    if len(test.nodes) > 1:
        builder.record_note(name, "only the layer is imported, without the surrounding nodes")
    if layer.has_indices:
        builder.record_note(name, INDICES_NOTE)
    for data_set in sorted(directory.glob("test_data_set_*")):
        if data_set.name != DATA_SET:
            builder.record_skip(f"{name}/{data_set.name}", "only the first data set is imported")


def read_test_data(directory: Path, builder: SuiteBuilder, depth: int = 0) -> None:
    name = directory.resolve().name if depth == 0 else directory.name
    if (directory / "model.onnx").exists():
        with prefix_errors(f"case '{name}'"):
            _add_test(directory, name, builder)
        return
    # Two levels reach the tests from ONNX's `data` directory.
    entries = sorted(directory.iterdir()) if depth < 2 else []
    subdirectories = [path for path in entries if path.is_dir() and not path.name.startswith(".")]
    for entry in entries:
        if entry.suffix == ".onnx" and entry.is_file():
            builder.record_skip(entry.name, "a model without test data; import it by itself")
    if not subdirectories:
        builder.record_skip(name, "no model.onnx")
    for entry in subdirectories:
        read_test_data(entry, builder, depth + 1)
