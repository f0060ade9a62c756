"""The interface of an engine. It mirrors kernelgold/engine.hpp."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from .operators import Arithmetic, Conv, Pool, Split
from .tensor import Array

# In the order of the C++ enumerators, because the bridge passes their values.
AlgorithmClass = Literal["direct", "winograd", "fft"]
IntegerRounding = Literal[
    "ties_to_even", "ties_to_even_with_offset", "ties_away", "ties_up", "fixed_point"
]


class Unsupported(Exception):  # noqa: N818
    """This engine does not implement the problem, or cannot run on this machine."""


class Invalid(Exception):  # noqa: N818
    """No engine may accept this problem; from an engine's constructor, there is no such variant."""


def decline_unless(condition: object, reason: str) -> None:
    if not condition:
        raise Unsupported(reason)


@dataclass(frozen=True)
class Declaration:
    """A plan's properties. Each field relaxes one check, as docs/engines.md describes."""

    algorithm: str = ""
    algorithm_class: AlgorithmClass = "direct"
    tile: tuple[int, int, int] = (1, 1, 1)
    arithmetic: Arithmetic = "f32"
    integer_rounding: IntegerRounding = "ties_to_even"
    workspace_bytes: int = 0
    alignment: int = 0
    overread_bytes: int = 0
    owns_workspace: bool = False
    drops_nan: bool = False
    truncates_output: bool = False
    rounds_before_bias: bool = False
    flushes_subnormals: bool = False
    nondeterministic: bool = False
    modifies_input: bool = False


@dataclass(frozen=True)
class Buffers:
    """Views of the harness's memory, valid until the next `bind`.

    Their axes are channels first, and the layout shows in their strides.
    """

    inputs: tuple[Array, ...]  # The non-constant ones; read-only without `modifies_input`.
    outputs: tuple[Array, ...]
    workspace: Array  # Bytes.

    @property
    def x(self) -> Array:
        return self.inputs[0]

    @property
    def y(self) -> Array:
        return self.outputs[0]


class Plan(ABC):
    """A prepared problem.

    The call order is bind, run (any number of times), sync and fetch. It may then repeat.
    """

    declaration = Declaration()

    def bind(self, buffers: Buffers) -> None:
        """Override this to upload or repack the inputs."""
        self.buffers = buffers

    @abstractmethod
    def run(self) -> None:
        """The timed call. It may return before the work completes."""

    def sync(self) -> None:  # noqa: B027
        """Waits for the work of every run so far."""

    def fetch(self) -> None:  # noqa: B027
        """Writes the results to the bound outputs."""

    def timed_run(self, cold: bool) -> float | None:
        """Returns the seconds of one run on the device's clock. `cold` flushes its caches first."""
        return None


class Function(Plan):
    """Calls `kernel(*inputs, *outputs)`, which either fills the outputs or returns its results.

    Results are arrays, or anything that NumPy can view, and are copied after the timing. A view
    of an input is copied within the timing, because that copy is the operator's work.
    """

    _returned: Any = None
    _returns_views = False

    def __init__(self, kernel: Callable[..., Any], declaration: Declaration | None = None) -> None:
        self.kernel = kernel
        self.declaration = declaration or Declaration()

    def bind(self, buffers: Buffers) -> None:
        super().bind(buffers)
        self._call = partial(self.kernel, *buffers.inputs, *buffers.outputs)

    def run(self) -> None:
        self._returned = self._call()
        if self._returns_views:
            self.sync()

    def sync(self) -> None:
        # An asynchronous library such as JAX blocks when its result is converted to an array.
        if (returned := self._returned) is None:
            return
        is_sequence = isinstance(returned, list | tuple)
        self._returned = [np.asarray(item) for item in (returned if is_sequence else [returned])]
        self._returns_views = self._returns_views or any(
            np.may_share_memory(item, self.buffers.x) for item in self._returned
        )
        if self._returns_views:
            self.fetch()

    def fetch(self) -> None:
        if self._returned is None:
            return
        # Broadcasting or casting would hide a fault.
        actual, expected = _format_types(self._returned), _format_types(self.buffers.outputs)
        if actual != expected:
            raise ValueError(f"the kernel returned {actual}, and the outputs are {expected}")
        for output, result in zip(self.buffers.outputs, self._returned, strict=True):
            np.copyto(output, result)
        self._returned = None


def _format_types(arrays: Sequence[Array]) -> str:
    return ", ".join(f"{array.dtype}{list(array.shape)}" for array in arrays) or "nothing"


@dataclass(frozen=True)
class Options:
    threads: int = 1
    device: int = 0
    variant: str = ""  # Empty for the default.


class Engine:
    """Define one subclass in a file, with a method for each operator that it has.

    A method returns a plan, or a kernel for `Function`. It and `__init__` may raise Unsupported.
    """

    name = ""  # Defaults to the file's stem.
    library = ""  # Name and version.
    device = ""  # Empty for the host's CPU.
    variants: Sequence[str] = ()  # The variants that this machine can run.
    offloads = False  # Runs on a device, to which it needs exclusive access.

    def __init__(self, options: Options) -> None:
        self.options = options

    def split(self, op: Split) -> Plan | Callable[..., Any]:
        raise Unsupported("no split")

    def pool(self, op: Pool) -> Plan | Callable[..., Any]:
        raise Unsupported("no pooling")

    def conv(self, op: Conv) -> Plan | Callable[..., Any]:
        raise Unsupported("no convolution")
