"""Reads the inputs and published outputs that a case provides as literals or in a .npz file."""

import zipfile
import zlib

import numpy as np

from .case import Case
from .errors import InputError, prefix_errors
from .keys import make_unknown_name_error
from .problem import FLOAT_DTYPES, INT8_DTYPES, Array, Tensor, to_numpy_dtype


def _convert_to_dtype(tensor: Tensor, values: Array, allow_rounding: bool) -> Array:
    dtype = to_numpy_dtype(tensor.dtype)
    if values.dtype == dtype:
        return np.ascontiguousarray(values)
    with np.errstate(all="ignore"):
        converted = np.ascontiguousarray(values.astype(dtype))
        round_trip = converted.astype(np.float64)
    if allow_rounding and tensor.dtype in FLOAT_DTYPES:
        is_representable = np.array_equal(np.isfinite(round_trip), np.isfinite(values))
    else:
        is_representable = np.array_equal(round_trip, values, equal_nan=True)
    if not is_representable:
        raise InputError(f"{tensor.name} has values that {tensor.dtype} cannot represent")
    return converted


def _read_tensor_file(case: Case) -> dict[str, Array]:
    if case.tensor_file is None:
        return {}
    tensors = {tensor.name: tensor for tensor in case.problem.tensors}
    with prefix_errors(case.tensor_file):
        try:
            with case.tensor_file.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
                arrays = {name: np.asarray(archive[name]) for name in archive.files}
        except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"not a readable .npz file: {error}") from None
        for name, values in arrays.items():
            if name not in tensors:
                raise make_unknown_name_error("tensor", name, tensors)
            tensor = tensors[name]
            if values.shape != tensor.shape:
                raise InputError(f"{name} has shape {list(values.shape)}, not {list(tensor.shape)}")
            # NumPy has no native bf16, and saves ml_dtypes.bfloat16 as a 2-byte void type.
            if tensor.dtype == "bf16" and values.dtype.str[1:] in ("u2", "V2"):
                arrays[name] = values.view(to_numpy_dtype("bf16"))
            elif values.dtype.kind not in "fiu":
                raise InputError(f"{name} has dtype {values.dtype}, not a float or integer type")
    return arrays


def read_provided_tensors(case: Case) -> dict[str, Array]:
    """Returns arrays by tensor name: inputs in their tensor's dtype, outputs unconverted."""
    arrays = _read_tensor_file(case)
    for tensor in case.problem.tensors:
        name, literal = tensor.name, case.settings.get(f"{tensor.name}.values")
        if literal is not None:
            if name in arrays:
                raise InputError(f"{name} is set both by {name}.values and in {case.tensor_file}")
            arrays[name] = np.array(literal, np.float64).reshape(tensor.shape)
        is_input = tensor in case.problem.inputs
        if is_input and name in arrays:
            arrays[name] = _convert_to_dtype(tensor, arrays[name], literal is not None)
        elif is_input and case.has_provided_inputs and "fill" not in case.settings:
            hint = ", or set bias = false" if name == "bias" else ""
            raise InputError(f"{name} has no values; provide them, or set 'fill'{hint}")
    return arrays


def verify_published_output(case: Case, tensor: Tensor, published: Array, expected: Array) -> None:
    atol, rtol = (case.settings.get(key, 0) for key in ("tolerance", "relative_tolerance"))
    if tensor.dtype in INT8_DTYPES and expected.dtype == np.float64:
        atol += 0.5  # `published` is rounded to integers, and `expected` is not.
    with np.errstate(all="ignore"):  # Signalling NaNs, and values that overflow f16.
        expected, published = expected.astype(np.float64), published.astype(np.float64)
        matches = np.isclose(expected, published, rtol, atol, equal_nan=True)
        if tensor.dtype in FLOAT_DTYPES:
            dtype = to_numpy_dtype(tensor.dtype)
            matches |= expected.astype(dtype) == published.astype(dtype)
    if not matches.all():
        index, mismatch_count = np.argwhere(~matches)[0].tolist(), np.count_nonzero(~matches)
        raise InputError(
            f"{tensor.name}{index} is published as {published[*index]:.9g}, but the reference "
            f"gives {expected[*index]:.9g} ({mismatch_count} of {matches.size} values mismatch)"
        )
