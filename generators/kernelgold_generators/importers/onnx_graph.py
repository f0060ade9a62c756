"""Loads an ONNX model, and propagates types and small constants through its graph."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
import onnx.inliner
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper, shape_inference

from ..errors import InputError
from ..operators.split import MAX_PARTS
from ..problem import Array, Shape
from .onnx_nodes import OnnxTensor, normalize_domain

# In elements. Shape computations use one element per axis, or per part of a split.
MAX_CONSTANT_SIZE = MAX_PARTS
MAX_FOLDED_SIZE = 32
ONNX_ERRORS = (
    onnx.checker.ValidationError,
    onnx.defs.SchemaError,
    shape_inference.InferenceError,
    KeyError,
    RuntimeError,
    TypeError,
    ValueError,
)


def load_model(path: Path) -> onnx.ModelProto:
    """External weight files are not read."""
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
        if not model.graph.node:
            raise InputError("not an ONNX model: the graph has no nodes")
        for node in model.graph.node:
            # Protobuf returns a string with invalid UTF-8 as bytes.
            names = (node.name, node.op_type, node.domain, *node.input, *node.output)
            if not all(isinstance(text, str) for text in names):
                raise InputError("not an ONNX model: a node has a name that is not UTF-8")
        return onnx.inliner.inline_local_functions(model) if model.functions else model
    except (DecodeError, *ONNX_ERRORS) as error:
        raise InputError(f"not an ONNX model: {error}") from None


def get_opset_versions(model: onnx.ModelProto) -> dict[str, int]:
    return {normalize_domain(entry.domain): entry.version for entry in model.opset_import}


def iter_nested_nodes(node: onnx.NodeProto) -> Iterator[onnx.NodeProto]:
    """Yields the nodes in the branches and bodies of If, Loop and Scan."""
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield inner
            yield from iter_nested_nodes(inner)


def to_array(tensor: onnx.TensorProto, directory: Path) -> Array:
    try:
        return numpy_helper.to_array(tensor, str(directory))
    except (OSError, *ONNX_ERRORS) as error:
        raise InputError(f"the tensor '{tensor.name}' cannot be read: {error}") from None


def evaluate_node(node: onnx.NodeProto, values: dict[str, Array], versions: dict[str, int]) -> None:
    """Adds the node's outputs to `values`, using ONNX's reference evaluator."""
    from onnx.reference import ReferenceEvaluator  # Slow to import, and seldom needed.

    if any(iter_nested_nodes(node)):
        raise InputError(f"a {node.op_type} node with subgraphs is not evaluated")
    inputs, outputs = ([name for name in names if name] for names in (node.input, node.output))
    declare = helper.make_empty_tensor_value_info
    graph = helper.make_graph([node], "node", [*map(declare, inputs)], [*map(declare, outputs)])
    try:
        evaluator = ReferenceEvaluator(graph, opsets=versions)
        with np.errstate(all="ignore"):
            results = evaluator.run(None, {name: values[name] for name in inputs})
        values.update(zip(outputs, map(np.asarray, results), strict=True))
    except Exception as error:  # The exception type depends on the operator.
        raise InputError(f"a {node.op_type} node cannot be evaluated ({error})") from None


def get_static_shape(value_type: onnx.TypeProto | None) -> Shape | None:
    if value_type is None or not value_type.tensor_type.HasField("shape"):
        return None
    axes = value_type.tensor_type.shape.dim
    is_known = all(axis.HasField("dim_value") and axis.dim_value >= 0 for axis in axes)
    return tuple(axis.dim_value for axis in axes) if is_known else None


class ShapeTracer:
    """Infers shapes node by node, with constant folding. ONNX's inference alone loses shapes
    that the graph computes, which exporters emit for a chunk, a reshape or a resize."""

    def __init__(self, model: onnx.ModelProto, directory: Path) -> None:
        self.model, self.directory, self.versions = model, directory, get_opset_versions(model)
        self.types: dict[str, onnx.TypeProto] = {}
        self.values: dict[str, Array] = {}
        for tensor in model.graph.initializer:
            self._add_constant(tensor.name, tensor)
        # Declared types and whole-graph inference are the fallback if per-node inference fails.
        graph = model.graph
        with suppress(*ONNX_ERRORS):
            graph = shape_inference.infer_shapes(model).graph
        for value in (*graph.input, *graph.value_info, *graph.output):
            self.types.setdefault(value.name, value.type)

    def _add_constant(self, name: str, tensor: onnx.TensorProto) -> None:
        self.types[name] = helper.make_tensor_type_proto(tensor.data_type, tensor.dims)
        if math.prod(tensor.dims) <= MAX_CONSTANT_SIZE:
            with suppress(InputError):
                self.values[name] = to_array(tensor, self.directory)
        else:
            tensor.ClearField("raw_data")  # Inference would copy all weights several times.

    def get_tensor(self, name: str) -> OnnxTensor:
        shape = get_static_shape(self.types.get(name))
        if shape is None:
            raise InputError("the shape of an input cannot be inferred")
        return OnnxTensor(self.types[name].tensor_type.elem_type, shape, self.values.get(name))

    def infer_node(self, node: onnx.NodeProto) -> None:
        inputs = [name for name in node.input if name]
        if node.op_type == "Constant" and node.attribute and node.attribute[0].HasField("t"):
            self._add_constant(node.output[0], node.attribute[0].t)
            return
        with suppress(*ONNX_ERRORS):
            domain = normalize_domain(node.domain)
            inferred = shape_inference.infer_node_outputs(
                onnx.defs.get_schema(node.op_type, self.versions[domain], domain),
                node,
                {name: self.types[name] for name in inputs},
                {n: numpy_helper.from_array(self.values[n]) for n in inputs if n in self.values},
                opset_imports=list(self.model.opset_import),
            )
            for name, value_type in inferred.items():
                if get_static_shape(value_type) is not None or name not in self.types:
                    self.types[name] = value_type
        with suppress(InputError, *ONNX_ERRORS):
            self._fold_constants(node, inputs)

    def _fold_constants(self, node: onnx.NodeProto, inputs: list[str]) -> None:
        if node.op_type in ("Shape", "Size"):  # These ignore the input's values.
            values = {name: np.broadcast_to(0, self.get_tensor(name).shape) for name in inputs}
        else:
            values = {name: self.values[name] for name in inputs}
        limit = MAX_FOLDED_SIZE if inputs else MAX_CONSTANT_SIZE
        if all(math.prod(self.get_tensor(name).shape) <= limit for name in node.output):
            evaluate_node(node, values, self.versions)
            self.values |= {name: values[name] for name in node.output}

    def set_shape(self, name: str, shape: Shape) -> None:
        if name in self.types:
            element_type = self.types[name].tensor_type.elem_type
            self.types[name] = helper.make_tensor_type_proto(element_type, shape)
