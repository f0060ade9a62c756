"""Reads an ONNX model: each distinct layer once, with its count. The data are random."""

import math
from collections import Counter
from pathlib import Path

import onnx

from ..case import make_case
from ..errors import InputError
from ..keys import Settings, make_unknown_name_error
from . import onnx_graph
from .onnx_nodes import INDICES_NOTE, is_layer, read_layer
from .suite_builder import SuiteBuilder


def _set_dimensions(graph: onnx.GraphProto, extents: dict[str, int]) -> None:
    """An unnamed dynamic dimension is addressed as INPUT:AXIS."""
    constants = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in constants]
    names: dict[str, None] = {}
    for value in inputs:
        for index, axis in enumerate(value.type.tensor_type.shape.dim):
            if axis.dim_value < 1:  # Some exporters write -1 or 0 for a dynamic dimension.
                if axis.dim_param in ("", "?"):
                    axis.dim_param = f"{value.name}:{index}"
                names[axis.dim_param] = None
    for name in extents.keys() - names.keys():
        raise make_unknown_name_error("symbolic dimension", name, names)
    if missing := [f"{name}=N" for name in names if name not in extents]:
        raise InputError(f"symbolic dimensions are not set; pass --dim {','.join(missing)}")
    for value in (*inputs, *graph.value_info, *graph.output):
        for axis in value.type.tensor_type.shape.dim:
            if axis.dim_param in extents:
                axis.dim_value = extents[axis.dim_param]
            elif axis.dim_value < 0:
                axis.Clear()


def read_model(path: Path, builder: SuiteBuilder, extents: dict[str, int]) -> None:
    model = onnx_graph.load_model(path)
    _set_dimensions(model.graph, extents)
    tracer = onnx_graph.ShapeTracer(model, path.parent)
    layers: dict[str, Settings] = {}
    other_op_counts, dequantized = Counter[str](), set[str]()
    for node in model.graph.node:
        tracer.infer_node(node)
        for nested in filter(is_layer, onnx_graph.iter_nested_nodes(node)):
            builder.record_skip(nested.name or nested.op_type, f"inside a node {node.op_type}")
        if node.op_type == "DequantizeLinear":
            dequantized.update(node.output)
        if not is_layer(node):
            other_op_counts[f"{node.domain}.{node.op_type}".lstrip(".")] += 1
            continue
        label = node.name or f"{node.op_type} to {' and '.join(node.output[:1])}"
        try:
            layer = read_layer(node, tracer.get_tensor)
        except InputError as error:
            builder.record_skip(label, error)
            continue
        for name, shape in layer.output_shapes.items():
            # Before opset 22, inference keeps a last window that the specification drops.
            if onnx_graph.get_static_shape(tracer.types.get(name)) not in (shape, None):
                builder.record_note(label, "the output shape follows the spec, not ONNX inference")
            tracer.set_shape(name, shape)
        if layer.has_indices:
            builder.record_note(label, INDICES_NOTE)
        if dequantized.intersection(node.input):
            builder.record_note(label, "imported in floating point, without its DequantizeLinear")
        scales = layer.inputs.get("weights.scales")
        is_per_channel = scales and math.prod(scales.shape) > 1
        settings = layer.settings | ({"per_channel": True} if is_per_channel else {})
        metadata = {"source": f"{path.name}: {label}", "count": 0}
        layers.setdefault(make_case(settings).data_key, settings | metadata)["count"] += 1
    for op_type, count in other_op_counts.most_common():
        builder.record_skip(f"{count} {op_type}", "other operators")
    for settings in layers.values():
        builder.add_case(settings)
