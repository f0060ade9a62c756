"""The description of a problem, as docs/operators.md defines it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = Sequence[Array]
Shape = tuple[int, ...]

DTYPES = ("f32", "f16", "bf16", "u8", "s8", "s32")
ELEMENT_BYTES = {"f32": 4, "f16": 2, "bf16": 2, "u8": 1, "s8": 1, "s32": 4}
FLOAT_DTYPES = ("f32", "f16", "bf16")
INT8_DTYPES = ("u8", "s8")
INTEGER_RANGES = {"u8": (0, 255), "s8": (-128, 127), "s32": (-(2**31), 2**31 - 1)}
MIN_NORMALS = {"f32": 2.0**-126, "f16": 2.0**-14, "bf16": 2.0**-126}
SIGNIFICAND_BITS = {"f32": 24, "f16": 11, "bf16": 8}


def to_numpy_dtype(name: str) -> np.dtype[Any]:
    if name == "bf16":
        import ml_dtypes  # Imported on demand: it takes 0.4 s, more than all other imports.

        bfloat16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
        return bfloat16
    return np.dtype({"f32": "f4", "f16": "f2", "u8": "u1", "s8": "i1", "s32": "i4"}[name])


@dataclass(frozen=True)
class Tensor:
    name: str
    dtype: str
    shape: Shape
    channel_axis: int | None = None
    constant: bool = False
    # Empty means unspecified: generation may select a value, and the defaults are 1 and 0.
    scales: tuple[float, ...] = ()
    zero_points: tuple[int, ...] = ()

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def byte_count(self) -> int:
        return self.size * ELEMENT_BYTES[self.dtype]

    @property
    def scale(self) -> float:
        return self.scales[0] if self.scales else 1.0

    @property
    def zero_point(self) -> int:
        return self.zero_points[0] if self.zero_points else 0

    def broadcast_per_channel(self, values: tuple[float, ...], default: float) -> Array:
        """Reshapes scales or zero points to broadcast along the tensor's axis 0."""
        return np.array(values or (default,), np.float64).reshape(-1, *[1] * (len(self.shape) - 1))

    def to_json(self) -> dict[str, Any]:
        fields: dict[str, Any] = {"name": self.name, "dtype": self.dtype, "shape": self.shape}
        if self.channel_axis is not None:
            fields["channel_axis"] = self.channel_axis
        if self.constant:
            fields["constant"] = True
        if self.scales not in ((), (1.0,)):
            fields["scales"] = self.scales
        if self.zero_points not in ((), (0,)):
            fields["zero_points"] = self.zero_points
        return fields


@dataclass(frozen=True)
class Problem:
    op: str
    attributes: dict[str, Any]
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...] = ()

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        return self.inputs + self.outputs

    def replace_tensor(self, tensor: Tensor) -> "Problem":
        """Returns a copy in which `tensor` replaces the tensor of the same name."""

        def replace_in(tensors: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
            return tuple(tensor if old.name == tensor.name else old for old in tensors)

        return replace(self, inputs=replace_in(self.inputs), outputs=replace_in(self.outputs))

    def to_json(self) -> dict[str, Any]:
        return {
            "op": self.op,
            "attributes": dict(sorted(self.attributes.items())),
            "inputs": [tensor.to_json() for tensor in self.inputs],
            "outputs": [tensor.to_json() for tensor in self.outputs],
        }
