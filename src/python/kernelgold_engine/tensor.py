"""The description of one dense tensor, and NumPy's view of its memory."""

import ctypes
import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]
DType = Literal["f32", "f16", "bf16", "u8", "s8", "s32"]

_NUMPY_TYPES = {"f32": "float32", "f16": "float16", "u8": "uint8", "s8": "int8", "s32": "int32"}


def map_memory(address: int, size: int, *, writable: bool) -> memoryview:
    memory = memoryview((ctypes.c_ubyte * size).from_address(address))
    return memory if writable else memory.toreadonly()


@dataclass(frozen=True)
class Tensor:
    name: str
    dtype: DType
    shape: tuple[int, ...]  # Channels first, whatever the layout.
    strides: tuple[int, ...]  # In elements.
    axis_order: tuple[int, ...]  # Outermost first. Transposing by it makes a view contiguous.
    scales: tuple[float, ...]  # One, or one for each filter of weights.
    zero_points: tuple[int, ...]
    address: int = field(repr=False)  # Of a constant's data, and otherwise 0.

    @property
    def channels_last(self) -> bool:
        return self.axis_order != tuple(range(len(self.shape)))

    @property
    def is_float(self) -> bool:
        return self.dtype in ("f32", "f16", "bf16")

    @cached_property
    def numpy_dtype(self) -> np.dtype[Any]:
        if self.dtype != "bf16":
            return np.dtype(_NUMPY_TYPES[self.dtype])
        import ml_dtypes  # Most processes never need it.

        scalar: type[np.generic] = ml_dtypes.bfloat16
        return np.dtype(scalar)

    @property
    def data(self) -> Array:
        """A constant's values: read-only, and valid for the life of the plan."""
        if not self.address:
            raise ValueError(f"{self.name} is not a constant, so its data is passed to `bind`")
        return self.view(self.address, writable=False)

    def view(self, address: int, *, writable: bool) -> Array:
        size = self.numpy_dtype.itemsize
        memory = map_memory(address, math.prod(self.shape) * size, writable=writable)
        strides = [stride * size for stride in self.strides]
        return np.ndarray(self.shape, self.numpy_dtype, memory, strides=strides)
