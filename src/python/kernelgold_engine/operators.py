"""Valid problems, as the C++ descriptions have resolved them (docs/operators.md)."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from .tensor import Tensor

# In the order of the C++ enumerators, because the bridge passes their values.
Arithmetic = Literal["f32", "tf32", "f16"]
PoolKind = Literal["max", "average", "l2", "rms"]

# The unresolved attributes, for a library that implements SAME padding or a ceil mode itself.
Attributes = Mapping[str, str | tuple[int, ...] | tuple[float, ...]]


@dataclass(frozen=True)
class Window:
    """One entry for each spatial axis.

    SAME padding, global pooling and adaptive bins that divide evenly have become plain windows.
    """

    extents: tuple[int, ...]
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    pads_begin: tuple[int, ...]
    pads_end: tuple[int, ...]
    overhang: tuple[int, ...]  # Of the last window past the padding; positive only in a ceil mode.
    adaptive: bool  # The bins are irregular: only the shapes of x and y describe them.

    @property
    def rank(self) -> int:
        return len(self.extents)

    @property
    def ceil_mode(self) -> bool:
        return max(self.overhang) > 0


class Activation(NamedTuple):
    """The range that real outputs are clamped to. ReLU is (0, inf)."""

    low: float
    high: float

    @property
    def is_relu(self) -> bool:
        return self == (0, math.inf)


@dataclass(frozen=True)
class Split:
    x: Tensor
    outputs: tuple[Tensor, ...]
    axis: int  # Not negative.
    sizes: tuple[int, ...]
    stacked: bool  # The parts are consecutive in a single output.
    attributes: Attributes


@dataclass(frozen=True)
class Pool:
    x: Tensor
    y: Tensor
    kind: PoolKind
    window: Window
    count_padding: bool
    activation: Activation | None
    precision: Arithmetic  # The minimum that the case allows.
    attributes: Attributes


@dataclass(frozen=True)
class Conv:
    x: Tensor
    weights: Tensor  # Filters, channels per group, then the window, in either layout.
    bias: Tensor | None
    y: Tensor
    groups: int
    window: Window
    activation: Activation | None
    precision: Arithmetic
    attributes: Attributes
