"""Writes a golden as HDF5, in the format of docs/golden-format.md.

HDF5 allocates the datasets, and the tensors are then written directly at their file offsets. h5py
has a global lock, so writing through it would serialize most of the work.
"""

import io
import json
import os
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from .case import Case
from .files import replace_atomically
from .golden import Golden
from .problem import Array

FORMAT_VERSION = 1
ALIGNMENT = 64


def _write_at_offset(descriptor: int, data: memoryview, offset: int) -> None:
    while data:
        byte_count = os.pwrite(descriptor, data, offset)
        data, offset = data[byte_count:], offset + byte_count


class _DeferredErrorFile(io.FileIO):
    """Stores a write error instead of raising it: HDF5 crashes if the flush on close fails."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        view = memoryview(data).cast("B")
        try:
            _write_at_offset(self.fileno(), view, self.tell())
        except OSError as error:
            self.error = error
        return len(view)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = error
            return 0


def _encode_fixed_length(text: str) -> Array:
    encoded = text.encode()
    return np.array(encoded, h5py.string_dtype("utf-8", len(encoded)))


def _format_provenance(suite_name: str, case: Case) -> str:
    fill = "given" if case.has_provided_inputs else case.fill
    source = case.settings.get("source", "kernelgold")
    return json.dumps({"suite": suite_name, "case": case.name, "fill": fill, "source": source})


def _allocate_datasets(file: h5py.File, golden: Golden) -> list[tuple[int, Array]]:
    """Creates the datasets without writing them. Returns each array with its file offset."""
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    properties.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    properties.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
    properties.set_obj_track_times(False)
    allocations = []
    for name, tensors, arrays in (
        ("inputs", golden.problem.inputs, golden.inputs),
        ("expected", golden.problem.outputs, golden.expected),
    ):
        group = file.create_group(name)
        for tensor, values in zip(tensors, arrays, strict=True):
            dtype = h5py.h5t.py_create(np.dtype("u2") if values.itemsize == 2 else values.dtype)
            space = h5py.h5s.create_simple(tensor.shape)
            dataset = h5py.h5d.create(group.id, tensor.name.encode(), dtype, space, properties)
            allocations.append((dataset.get_offset(), values))
    return allocations


def write_golden(path: Path, golden: Golden, suite_name: str, case: Case) -> None:
    with replace_atomically(path) as temporary, _DeferredErrorFile(temporary, "w+") as target:
        with h5py.File(
            target,
            "w",
            libver=("v108", "v110"),  # From 1.8 on, all metadata has checksums.
            alignment_threshold=1,
            alignment_interval=ALIGNMENT,
        ) as file:
            file.attrs["format"] = FORMAT_VERSION
            file.attrs["case"] = _encode_fixed_length(golden.description)
            file.attrs["provenance"] = _encode_fixed_length(_format_provenance(suite_name, case))
            allocations = [] if golden.violated_rule else _allocate_datasets(file, golden)
        if target.error:
            raise target.error
        for offset, values in allocations:
            _write_at_offset(target.fileno(), values.reshape(-1).view(np.uint8).data, offset)
