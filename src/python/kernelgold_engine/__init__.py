"""The API for engines written in Python. docs/python-engines.md is the guide."""

from .engine import (
    Buffers,
    Declaration,
    Engine,
    Function,
    Invalid,
    Options,
    Plan,
    Unsupported,
    decline_unless,
)
from .operators import Activation, Conv, Pool, Split, Window
from .tensor import Array, Tensor

__all__ = [
    "Activation",
    "Array",
    "Buffers",
    "Conv",
    "Declaration",
    "Engine",
    "Function",
    "Invalid",
    "Options",
    "Plan",
    "Pool",
    "Split",
    "Tensor",
    "Unsupported",
    "Window",
    "decline_unless",
]
