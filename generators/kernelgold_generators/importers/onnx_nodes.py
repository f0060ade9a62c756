"""Converts ONNX split, pooling and convolution nodes of any opset to the settings of a case."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import onnx
from onnx import TensorProto

from ..case import make_case
from ..errors import InputError
from ..keys import Settings
from ..problem import Array, Shape
from .suite_builder import check_shapes

DTYPES: dict[int, str] = {
    TensorProto.FLOAT: "f32",
    TensorProto.FLOAT16: "f16",
    TensorProto.BFLOAT16: "bf16",
    TensorProto.UINT8: "u8",
    TensorProto.INT8: "s8",
    TensorProto.INT32: "s32",
}
INDICES_NOTE = "only the maxima are verified, not their indices"
POOL_KINDS = {"Max": "max", "Average": "average", "Lp": "l2"}
# kernelgold's names for each ONNX operator's inputs, in order.
INPUT_NAMES = {
    "Conv": "x weights bias",
    "ConvInteger": "x weights x.zero_points weights.zero_points",
    "QLinearConv": "x x.scales x.zero_points weights weights.scales weights.zero_points "
    "y.scales y.zero_points bias",
    "Split": "x sizes",
} | {f"{prefix}{kind}Pool": "x" for prefix in ("", "Global") for kind in POOL_KINDS}


@dataclass(frozen=True)
class OnnxTensor:
    element_type: int
    shape: Shape
    values: Array | None

    @property
    def dtype(self) -> str:
        if self.element_type not in DTYPES:
            name = TensorProto.DataType.Name(self.element_type).lower()
            raise InputError(f"the element type {name} is unsupported")
        return DTYPES[self.element_type]


@dataclass(frozen=True)
class Layer:
    settings: Settings  # Excludes the values of scales and zero points.
    inputs: dict[str, OnnxTensor]
    output_names: dict[str, str]  # From kernelgold's name to the graph's.
    output_shapes: dict[str, Shape]  # By the graph's names.
    has_indices: bool


def normalize_domain(domain: str) -> str:
    return "" if domain == "ai.onnx" else domain


def is_layer(node: onnx.NodeProto) -> bool:
    return not normalize_domain(node.domain) and node.op_type in INPUT_NAMES


def _convert_window(attributes: Settings) -> Settings:
    settings: Settings = {key: attributes.pop(key, 1) for key in ("strides", "dilations")}
    pads, mode = attributes.pop("pads", []), attributes.pop("auto_pad", "") or "NOTSET"
    if pads:
        settings |= {"pads_begin": pads[: len(pads) // 2], "pads_end": pads[len(pads) // 2 :]}
    # By ONNX's formulas, ceil_mode changes no extent under auto_pad, VALID included.
    if attributes.pop("ceil_mode", 0) and mode == "NOTSET":
        settings["rounding"] = "ceil"
    if mode == "VALID" and any(pads):
        raise InputError(f"pads = {pads} conflicts with auto_pad = VALID")
    return settings if mode in ("NOTSET", "VALID") else settings | {"auto_pad": mode}


def _convert_conv(op_type: str, attributes: Settings, inputs: dict[str, OnnxTensor]) -> Settings:
    x, weights = inputs["x"], inputs["weights"]
    window = list(weights.shape[2:])
    if not window or attributes.pop("kernel_shape", window) != window:
        raise InputError(f"the weights' shape {list(weights.shape)} does not match kernel_shape")
    settings = _convert_window(attributes) | {
        "op": "conv",
        "filters": weights.shape[0],
        "window": window,
        "groups": attributes.pop("group", 1),
        "bias": "bias" in inputs,
    }
    if op_type != "Conv":
        y_dtype = inputs["y.zero_points"].dtype if op_type == "QLinearConv" else "s32"
        if y_dtype != x.dtype:
            settings["y.dtype"] = y_dtype
        if weights.dtype != "s8":
            settings["weights.dtype"] = weights.dtype
    return settings


def _convert_pool(op_type: str, attributes: Settings) -> Settings:
    if (power := attributes.pop("p", 2)) != 2:
        raise InputError(f"Lp pooling is unsupported for p = {power}")
    kind = POOL_KINDS[op_type.removeprefix("Global").removesuffix("Pool")]
    settings: Settings = {"op": "pool", "kind": kind}
    if op_type.startswith("Global"):
        return settings | {"global": True}
    attributes.pop("storage_order", None)  # It affects only the indices.
    settings |= _convert_window(attributes) | {"window": attributes.pop("kernel_shape")}
    return settings | {"count_padding": bool(attributes.pop("count_include_pad", 0))}


def _convert_split(parts: int, attributes: Settings, inputs: dict[str, OnnxTensor]) -> Settings:
    axis, shape = attributes.pop("axis", 0), inputs["x"].shape
    settings: Settings = {"op": "split", "axis": axis}
    if "sizes" in inputs and inputs["sizes"].shape != (0,):
        if inputs["sizes"].values is None:
            raise InputError("the input 'split' is not constant")
        return settings | {"sizes": inputs["sizes"].values.astype(int).tolist()}
    if sizes := attributes.pop("split", None):
        return settings | {"sizes": sizes}
    may_be_uneven = attributes.pop("num_outputs", None) is not None
    is_uneven = may_be_uneven and -len(shape) <= axis < len(shape) and shape[axis] % parts != 0
    return settings | {"parts": parts, "uneven": is_uneven}


def _decode_attribute(attribute: onnx.AttributeProto) -> Any:
    value = onnx.helper.get_attribute_value(attribute)
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def read_layer(node: onnx.NodeProto, get_tensor: Callable[[str], OnnxTensor]) -> Layer:
    """Raises InputError with the reason if no case can represent the node."""
    roles = zip(INPUT_NAMES[node.op_type].split(), node.input, strict=False)
    inputs = {role: get_tensor(name) for role, name in roles if name}
    try:
        attributes = {attribute.name: _decode_attribute(attribute) for attribute in node.attribute}
        settings: Settings = {"dtype": inputs["x"].dtype, "shape": list(inputs["x"].shape)}
        if node.op_type == "Split":
            settings |= _convert_split(len(node.output), attributes, inputs)
        elif "Conv" in node.op_type:
            settings |= _convert_conv(node.op_type, attributes, inputs)
        else:
            settings |= _convert_pool(node.op_type, attributes)
    except KeyError as error:
        raise InputError(f"the node is missing {error}") from None
    except (TypeError, ValueError, ZeroDivisionError) as error:
        raise InputError(f"the node is malformed ({error})") from None
    if attributes:
        raise InputError(f"unknown attribute {min(attributes)} of {node.op_type}")
    case = make_case(settings)
    constants = inputs.keys() & {"weights", "bias"}
    check_shapes(case, {name: inputs[name].shape for name in constants})
    outputs = case.problem.outputs
    has_indices = node.op_type == "MaxPool" and any(node.output[1:])
    if len(node.output[:1] if node.op_type == "MaxPool" else node.output) != len(outputs):
        raise InputError(f"the node has {len(node.output)} outputs, not {len(outputs)}")
    pairs = list(zip(outputs, node.output, strict=False))
    return Layer(
        settings,
        inputs,
        {tensor.name: name for tensor, name in pairs},
        {name: tensor.shape for tensor, name in pairs},
        has_indices,
    )
