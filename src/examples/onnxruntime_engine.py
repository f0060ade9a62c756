"""ONNX Runtime's CPU provider, with one model per problem: --engine onnxruntime_engine.py"""

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as errors

import kernelgold_engine as kg

OPSET = 22


def get_element_type(tensor: kg.Tensor) -> int:
    return helper.np_dtype_to_tensor_dtype(tensor.numpy_dtype)


def get_stored_shape(tensor: kg.Tensor) -> list[int]:
    """Returns the shape in memory order, because ONNX has no layouts."""
    return [tensor.shape[axis] for axis in tensor.axis_order]


class Graph:
    """A sequence of nodes, each of which reads the previous node's output."""

    def __init__(self) -> None:
        self.nodes, self.constants = [], []

    def add_constant(self, value: object, dtype: object = None) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def add_quantization(self, tensor: kg.Tensor) -> list[str]:
        """Adds the scale and the zero point as constants, which must have equal shapes."""
        scales, zero_points = np.broadcast_arrays(tensor.scales, tensor.zero_points)
        return [
            self.add_constant(scales.squeeze(), np.float32),
            self.add_constant(zero_points.squeeze(), tensor.numpy_dtype),
        ]

    def add_node(self, kind: str, *operands: str, **attributes: object) -> None:
        source = self.nodes[-1].output[0] if self.nodes else "x"
        result = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, [source, *operands], [result], **attributes))

    def add_activation(self, op: kg.Pool | kg.Conv) -> None:
        if not op.activation:
            return
        kg.decline_unless(op.y.is_float, "no activation of integers")
        if op.activation.is_relu:
            self.add_node("Relu")
        else:
            self.add_node(
                "Clip", *(self.add_constant(limit, op.y.numpy_dtype) for limit in op.activation)
            )


class SessionPlan(kg.Plan):
    """Reads and writes the harness's own buffers, through an I/O binding."""

    def __init__(self, graph: Graph, x: kg.Tensor, outputs: list[kg.Tensor], threads: int) -> None:
        self.x, self.outputs = x, outputs
        graph.nodes[-1].output[:] = [output.name for output in outputs]
        values = [
            helper.make_tensor_value_info(
                tensor.name, get_element_type(tensor), get_stored_shape(tensor)
            )
            for tensor in (x, *outputs)
        ]
        model = helper.make_model_gen_version(
            helper.make_graph(graph.nodes, "problem", values[:1], values[1:], graph.constants),
            opset_imports=[helper.make_opsetid("", OPSET)],
        )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4  # Errors are reported as exceptions.
        try:
            self.session = onnxruntime.InferenceSession(
                model.SerializeToString(), options, providers=["CPUExecutionProvider"]
            )
        except errors.NotImplemented:
            raise kg.Unsupported(f"no {graph.nodes[0].op_type} of {x.dtype}") from None

    def bind(self, buffers: kg.Buffers) -> None:
        self.binding = self.session.io_binding()
        binders = [self.binding.bind_input] + [self.binding.bind_output] * len(self.outputs)
        for bind, tensor, array in zip(
            binders, (self.x, *self.outputs), (buffers.x, *buffers.outputs), strict=True
        ):
            shape = get_stored_shape(tensor)
            bind(tensor.name, "cpu", 0, get_element_type(tensor), shape, array.ctypes.data)

    def run(self) -> None:
        self.session.run_with_iobinding(self.binding)


def get_window_attributes(op: kg.Pool | kg.Conv) -> dict[str, object]:
    kg.decline_unless(not op.x.channels_last, "only channels first")
    window = op.window
    return {
        "kernel_shape": window.extents,
        "strides": window.strides,
        "dilations": window.dilations,
        "pads": window.pads_begin + window.pads_end,
    }


class OnnxRuntime(kg.Engine):
    name = "onnxruntime"
    library = f"ONNX Runtime {onnxruntime.__version__}"

    def split(self, op: kg.Split) -> kg.Plan:
        kg.decline_unless(not op.stacked, "no stacked split")
        graph = Graph()
        graph.add_node(
            "Split", graph.add_constant(op.sizes, np.int64), axis=op.x.axis_order.index(op.axis)
        )
        return SessionPlan(graph, op.x, list(op.outputs), self.options.threads)

    def pool(self, op: kg.Pool) -> kg.Plan:
        kind = {"max": "MaxPool", "average": "AveragePool", "l2": "LpPool"}.get(op.kind)
        kg.decline_unless(kind, "no root mean square")
        kg.decline_unless(not op.window.adaptive, "no irregular bins")
        same_scale = (op.x.scales, op.x.zero_points) == (op.y.scales, op.y.zero_points)
        kg.decline_unless(op.x.is_float or (op.kind == "max" and same_scale), "no requantization")
        attributes = get_window_attributes(op)
        pads = np.maximum(op.window.pads_begin, op.window.pads_end)
        kg.decline_unless(np.all(pads < op.window.extents), "padding as large as the window")
        last_starts = (np.array(op.y.shape[2:]) - 1) * op.window.strides - op.window.pads_begin
        kg.decline_unless(np.all(last_starts < op.x.shape[2:]), "a window starts beyond the input")
        attributes["ceil_mode"] = int(op.window.ceil_mode)
        if op.kind == "average":
            attributes["count_include_pad"] = int(op.count_padding)

        graph = Graph()
        if op.attributes.get("global") and op.x.is_float:
            graph.add_node(f"Global{kind}")
        else:
            graph.add_node(kind, **attributes)
        graph.add_activation(op)
        plan = SessionPlan(graph, op.x, [op.y], self.options.threads)
        plan.declaration = kg.Declaration(drops_nan=op.kind == "max")
        return plan

    def conv(self, op: kg.Conv) -> kg.Plan:
        attributes = get_window_attributes(op) | {"group": op.groups}
        graph = Graph()
        weights = graph.add_constant(op.weights.data)
        bias = [graph.add_constant(op.bias.data)] if op.bias else []
        if op.x.is_float:
            graph.add_node("Conv", weights, *bias, **attributes)
        else:
            kg.decline_unless(len(set(op.weights.zero_points)) == 1, "no per-channel zero points")
            x_quantization = graph.add_quantization(op.x)
            weight_quantization = graph.add_quantization(op.weights)
            if op.y.dtype == "s32":
                zero_point = graph.add_constant(op.weights.zero_points[0], op.weights.numpy_dtype)
                graph.add_node("ConvInteger", weights, x_quantization[1], zero_point, **attributes)
                if op.bias:
                    graph.add_node(
                        "Add", graph.add_constant(op.bias.data.reshape(-1, *[1] * op.window.rank))
                    )
            else:
                y_quantization = graph.add_quantization(op.y)
                operands = [*x_quantization, weights, *weight_quantization, *y_quantization, *bias]
                graph.add_node("QLinearConv", *operands, **attributes)
        graph.add_activation(op)
        return SessionPlan(graph, op.x, [op.y], self.options.threads)
