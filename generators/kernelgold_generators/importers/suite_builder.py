"""Accumulates a suite during an import: its cases, their tensor files and the diagnostics."""

import fcntl
import io
import os
import re
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import xxhash

from ..case import Case, make_case
from ..case_sets import check_case_count
from ..errors import InputError, prefix_errors
from ..files import create_directory, lock_directory
from ..keys import Settings
from ..problem import Array, Shape

STAGING_PREFIX = ".import-"


def check_shapes(case: Case, declared_shapes: dict[str, Shape]) -> None:
    """Compares the shapes that a source declares with those inferred from the case's keys."""
    shapes = {tensor.name: tensor.shape for tensor in case.problem.tensors}
    for name, shape in declared_shapes.items():
        if name not in shapes:
            raise InputError(f"the problem has no tensor {name}")
        if shape != shapes[name]:
            raise InputError(f"{name} has shape {list(shape)}, expected {list(shapes[name])}")


def _split_automatic_name(case: Case) -> list[str]:
    unnamed = {key: value for key, value in case.settings.items() if key not in ("name", "label")}
    return re.split("-(?=[a-z]|[0-9]+x)", make_case(unnamed).name)


class SuiteBuilder:
    """Writes files to `staging_directory`, in the layout that they will have in `golden_root`."""

    def __init__(self, golden_root: Path, name: str, staging_directory: Path) -> None:
        self.golden_root, self.name, self.staging_directory = golden_root, name, staging_directory
        self.cases: dict[str, Case] = {}
        # The subjects of each message. The inner dictionaries are ordered sets.
        self.skipped = defaultdict[str, dict[str, None]](dict)
        self.notes = defaultdict[str, dict[str, None]](dict)
        self._name_counts = defaultdict[str, int](lambda: 1)

    def record_skip(self, subject: str, reason: object) -> None:
        # The case's name is stripped, so that cases with the same reason share one line.
        self.skipped[re.sub("^case '.*?':? ", "", str(reason))][subject] = None

    def record_note(self, subject: str, message: str) -> None:
        self.notes[message][subject] = None

    def drop_case(self, name: str, reason: object) -> None:
        del self.cases[name]
        self.record_skip(name, reason)

    def add_case(self, settings: Settings, arrays: dict[str, Array] | None = None) -> Case:
        check_case_count(len(self.cases) + 1)
        if "source" in settings:  # File and node names may contain unprintable characters.
            settings = settings | {"source": repr(settings["source"])[1:-1]}
        case = make_case(settings, self.staging_directory)
        if arrays:
            check_shapes(case, {name: values.shape for name, values in arrays.items()})
            settings = settings | {"tensors": self._save_arrays(arrays)}
            case = make_case(settings, self.staging_directory)
        if case.name in self.cases:
            case = self._rename_duplicate(case)
        self.cases[case.name] = case
        return case

    def _save_arrays(self, arrays: dict[str, Array]) -> str:
        """The file is content-addressed, so that no later import can overwrite it."""
        buffer = io.BytesIO()
        np.savez(buffer, **arrays)  # type: ignore[arg-type]
        relative_path = f"{self.name}.tensors/{xxhash.xxh3_128_hexdigest(buffer.getbuffer())}.npz"
        path = self.staging_directory / relative_path
        with prefix_errors(self.golden_root):
            path.parent.mkdir(exist_ok=True)
            with path.open("wb") as file:
                file.write(buffer.getbuffer())
                os.fsync(file.fileno())  # Unlike a golden, it cannot be regenerated.
        return relative_path

    def _rename_duplicate(self, case: Case) -> Case:
        """Appends the keys that differ from the first case of that name, or else a counter."""
        first_parts = _split_automatic_name(self.cases[case.name])
        differences = (part for part in _split_automatic_name(case) if part not in first_parts)
        name = stem = "-".join([case.name, *differences])
        while name in self.cases:
            self._name_counts[stem] += 1
            name = f"{stem}-{self._name_counts[stem]}"
        self.record_note(name, "renamed, because an earlier case has the same name")
        return make_case(case.settings | {"name": name}, self.staging_directory)


def _remove_stale_staging(golden_root: Path) -> None:
    """Deletes the staging directories of killed imports. A running import holds a flock."""
    for directory in golden_root.glob(f"{STAGING_PREFIX}*"):
        with suppress(OSError), ExitStack() as stack:
            descriptor = os.open(directory, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(directory)


@contextmanager
def open_suite_builder(golden_root: Path, name: str, bundled_root: Path) -> Iterator[SuiteBuilder]:
    # The harness interprets a name with a slash, or with one of these suffixes, as a path.
    if not re.fullmatch(r"\w[\w.+-]{0,99}", name) or name.endswith((".toml", ".lock", ".tensors")):
        raise InputError(
            f"invalid suite name {name!r}; --name takes up to 100 letters, digits and _ . + -, "
            "beginning with a letter or digit, and no file suffix"
        )
    if (bundled_root / f"{name}.toml").exists():
        raise InputError(f"'{name}' is the name of a bundled suite; choose another")
    create_directory(golden_root)
    with ExitStack() as stack:
        with lock_directory(golden_root), prefix_errors(golden_root):
            _remove_stale_staging(golden_root)
            staging_directory = Path(tempfile.mkdtemp(prefix=STAGING_PREFIX, dir=golden_root))
            stack.callback(shutil.rmtree, staging_directory, ignore_errors=True)
            stack.enter_context(lock_directory(staging_directory))
        yield SuiteBuilder(golden_root, name, staging_directory)
