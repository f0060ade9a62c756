"""The lock: a suite's index, and the expected hash of each of its goldens."""

import codecs
import functools
import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import msgspec

from .case import Case
from .errors import InputError, prefix_errors
from .fills import FULL_F32_BITS, LEGACY_F32_BITS

FORMAT_VERSION = 1


class LockEntry(msgspec.Struct, omit_defaults=True, gc=False):
    name: str
    op: str
    dtype: str
    tier: str
    cost: int
    count: int = 1
    timed: bool = True
    file: str = ""
    f32_bits: int = msgspec.field(default=LEGACY_F32_BITS, name="bits")
    spec_hash: str = msgspec.field(default="", name="recipe")
    hash: str = ""

    @property
    def file_name(self) -> str:
        return self.file or f"{self.name}.h5"


class _Header(msgspec.Struct):
    format: int


class _Document(msgspec.Struct):
    format: Literal[1]
    source: str
    cases: list[LockEntry]
    case_count: int | None = None


@dataclass(frozen=True)
class Lock:
    source_hash: str = ""
    entries: dict[str, LockEntry] = field(default_factory=dict)
    stored_count: int | None = field(default=None, compare=False)  # The file's `case_count`.

    @functools.cached_property
    def _f32_bits_by_spec_hash(self) -> dict[str, int]:
        return {entry.spec_hash: entry.f32_bits for entry in self.entries.values()}

    def pin_data(self, case: Case) -> Case:
        """Returns `case` with the operand width of its entry, which may have another name."""
        entry = self.entries.get(case.name)
        if entry and entry.dtype == "f32":
            bits = entry.f32_bits
        else:
            bits = self._f32_bits_by_spec_hash.get(case.spec_hash, case.f32_bits)
        is_affected = case.settings["dtype"] == "f32" and bits != case.f32_bits
        return replace(case, f32_bits=bits) if is_affected else case

    def to_json(self) -> str:
        lines = ",\n".join(map(json.dumps, map(msgspec.to_builtins, self.entries.values())))
        source = json.dumps(self.source_hash)
        header = (
            f'"format": {FORMAT_VERSION}, "source": {source}, "case_count": {len(self.entries)}'
        )
        return f'{{{header}, "cases": [\n{lines}\n]}}\n'


def make_index_entry(case: Case) -> LockEntry:
    return LockEntry(
        name=case.name,
        op=case.problem.op,
        dtype=case.problem.inputs[0].dtype,
        tier=case.settings.get("tier", "precommit"),
        cost=case.cost,
        count=case.settings.get("count", 1),
        timed=not (case.violated_rule or "timed" in case.settings),
        file="" if case.file_name == f"{case.name}.h5" else case.file_name,
    )


def make_lock_entry(case: Case, digest: str) -> LockEntry:
    entry = make_index_entry(case)
    bits = case.f32_bits if entry.dtype == "f32" else entry.f32_bits
    return msgspec.structs.replace(entry, f32_bits=bits, spec_hash=case.spec_hash, hash=digest)


def _parse_lock(contents: bytes) -> Lock:
    if (version := msgspec.json.decode(contents, type=_Header).format) > FORMAT_VERSION:
        raise InputError(f"format {version} needs a newer kernelgold")
    document = msgspec.json.decode(contents, type=_Document)
    lock = Lock(document.source, stored_count=document.case_count)
    for entry in document.cases:
        if entry.name in lock.entries or not entry.hash:
            raise ValueError(f"{entry.name!r} {'is listed twice' if entry.hash else 'has no hash'}")
        if entry.f32_bits not in (LEGACY_F32_BITS, FULL_F32_BITS):
            raise ValueError(f"{entry.name!r} has the unknown operand width {entry.f32_bits}")
        lock.entries[entry.name] = entry
    return lock


def read_lock(path: Path) -> Lock:
    """Returns an empty lock if `path` does not exist."""
    if not path.exists():
        return Lock()
    with prefix_errors(path):
        try:
            return _parse_lock(path.read_bytes().removeprefix(codecs.BOM_UTF8))
        except (ValueError, RecursionError, msgspec.DecodeError) as error:
            raise InputError(f"not a lock ({error}); restore it, or delete it") from None
