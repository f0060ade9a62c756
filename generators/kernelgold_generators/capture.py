"""Converts a user's arrays to golden cases. See docs/importing.md."""

import os
import re
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .case import parse_operator
from .errors import InputError, prefix_errors
from .importers.install import install_suite
from .importers.suite_builder import SuiteBuilder, open_suite_builder
from .keys import Settings
from .problem import DTYPES, FLOAT_DTYPES, INT8_DTYPES, Array, Tensor

__all__ = ["Capture", "InputError", "capture"]

DTYPE_BY_NUMPY_NAME = dict(
    zip(("float32", "float16", "bfloat16", "uint8", "int8", "int32"), DTYPES, strict=True)
)
# As a fraction of the largest output. A captured output only confirms the keys, and may come from
# TF32 or bf16 arithmetic, with errors of up to 2^-8. Incorrect padding or strides give about 1.
FLOAT_TOLERANCE = 2.0**-6


def _describe_array(name: str, values: Array) -> Tensor:
    if values.dtype.name not in DTYPE_BY_NUMPY_NAME:
        supported = ", ".join(DTYPE_BY_NUMPY_NAME)
        raise InputError(f"{name} is {values.dtype}; convert it to one of {supported}")
    return Tensor(name, DTYPE_BY_NUMPY_NAME[values.dtype.name], values.shape)


def _compute_tolerance(output: Tensor, values: Array) -> float:
    if output.dtype not in FLOAT_DTYPES:
        return int(output.dtype in INT8_DTYPES)  # One step, for fixed-point requantization.
    magnitudes = np.abs(values.astype(np.float32))
    return float(magnitudes.max(initial=0, where=np.isfinite(magnitudes))) * FLOAT_TOLERANCE


class Capture:
    """Collects the cases of one `capture` block."""

    def __init__(self, builder: SuiteBuilder) -> None:
        self._builder = builder

    def add(
        self,
        name: str,
        op: str,
        x: ArrayLike,
        weights: ArrayLike | None = None,
        bias: ArrayLike | None = None,
        y: Any = None,
        **keys: Any,
    ) -> None:
        """Adds a case. The arrays are channels first, and are copied immediately.

        `y` is the caller's own result, or a list of results if the operator has several outputs.
        It must match the reference. `keys` are suite keys, with `x_scales` for `x.scales` and
        `global_` for `global`.
        """
        if name in self._builder.cases:
            raise InputError(f"case '{name}' was already added")
        with prefix_errors(f"case '{name}'"):
            operator = parse_operator(op)
            outputs = {} if y is None else operator.name_captured_outputs(y, keys)
            provided = {"x": x, "weights": weights, "bias": bias} | outputs
            arrays = {key: np.asarray(data) for key, data in provided.items() if data is not None}
            tensors = {key: _describe_array(key, values) for key, values in arrays.items()}
            settings: Settings = {"name": name, "op": op, "source": "captured"}
            settings |= operator.infer_settings(tensors)
        if not operator.copies_bits:
            tolerances = (_compute_tolerance(tensors[key], arrays[key]) for key in outputs)
            settings["tolerance"] = max(tolerances, default=0)
        for key, value in keys.items():
            dotted_key = re.sub("^(x|weights|y)_", r"\1.", key).removesuffix("_")
            settings[dotted_key] = np.asarray(value).tolist()
        self._builder.add_case(settings, arrays)


@contextmanager
def capture(
    suite: str, golden: str | os.PathLike[str] = ".kernelgold/golden", *, update: bool = False
) -> Iterator[Capture]:
    """Adds the block's cases to `suite` in the directory `golden` on exit, either all or none.

    Existing cases are kept. One of the same name must be identical, unless `update` is set.
    """
    bundled_directory = Path(sysconfig.get_path("data"), "share/kernelgold/golden")
    with open_suite_builder(Path(golden), suite, bundled_directory) as builder:
        yield Capture(builder)
        install_suite(builder, None, update, keep_existing=True)
