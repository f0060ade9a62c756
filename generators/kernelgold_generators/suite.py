"""Parses a suite file into cases, and reports every error that is detectable without data."""

import gzip
import io
import pickle
import re
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xxhash

from .case import Case, make_case
from .case_sets import COMBINATORS, CaseSet, SetParser, check_case_count, flatten_table
from .errors import InputError, prefix_errors
from .files import decode_utf8, read_input_file
from .keys import make_unknown_name_error

ENTRY_HEADER = re.compile(r"\s*\[\[\s*cases\s*\]\]")
SECTION_TYPES = {"description": str, "defaults": dict, "sets": dict, "cases": list}
TOML_SYNTAX = {str: '{} = "text"', dict: "[{}]", list: "[[{}]]"}


@dataclass(frozen=True)
class Suite:
    path: Path
    source_hash: str  # The lock's `source` field.
    packed_cases: bytes  # Pickled and compressed: 50 bytes per case instead of 2,000.

    def iter_cases(self) -> Iterator[Case]:
        with gzip.open(io.BytesIO(self.packed_cases)) as stream:
            while stream.peek(1):
                yield pickle.load(stream)

    @property
    def cases(self) -> list[Case]:
        return list(self.iter_cases())

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def lock_path(self) -> Path:
        return self.path.with_suffix(".lock")


@dataclass(frozen=True)
class SuiteDiff:
    """The names of the cases that differ between two versions of a suite."""

    added: list[str]
    changed: list[str]
    removed: list[str]

    @property
    def is_append_only(self) -> bool:
        return not (self.changed or self.removed)

    def format_lines(self, include_added: bool = True) -> list[str]:
        added = self.added if include_added else []
        groups = {"added": added, "removed": self.removed, "changed": self.changed}
        return [f"  {label:8}{name}" for label, names in groups.items() for name in names]


def _parse_document(text: str) -> dict[str, Any]:
    try:
        document = tomllib.loads(text)
    except ValueError as error:
        raise InputError(f"not TOML: {error}") from None
    except RecursionError:
        raise InputError("lists or tables are nested too deeply") from None
    for section, value in document.items():
        if section not in SECTION_TYPES:
            raise make_unknown_name_error("section", section, SECTION_TYPES)
        if not isinstance(value, SECTION_TYPES[section]):
            syntax = TOML_SYNTAX[SECTION_TYPES[section]].format(section)
            raise InputError(f"'{section}' has type {type(value).__name__}; write {syntax}")
    for combinator in COMBINATORS:
        if combinator in document.get("defaults", {}):
            raise InputError(f"[defaults] takes single values; put '{combinator}' in a set")
    if not document.get("cases"):
        raise InputError("the suite has no [[cases]]")
    return document


def _parse_cases(text: str, directory: Path) -> Iterator[Case]:
    lines = [number for number, line in enumerate(io.StringIO(text), 1) if ENTRY_HEADER.match(line)]
    check_case_count(len(lines))  # Before parsing, which is slow.
    document = _parse_document(text)
    check_case_count(len(document["cases"]))
    # tomllib reports no positions, so line numbers are known only if each entry has a header.
    has_lines = len(lines) == len(document["cases"])
    parser = SetParser(document.get("sets", {}))
    entries: dict[str, CaseSet] = {}
    for index, entry in enumerate(document["cases"]):
        location = f"entry {index + 1}" + (f" (line {lines[index]})" if has_lines else "")
        with prefix_errors(location):
            entries[location] = parser.parse_set(entry)
    check_case_count(sum(entry.size for entry in entries.values()))

    defaults = flatten_table(document.get("defaults", {}))
    origins: dict[str, str] = {}
    for location, entry in entries.items():
        with prefix_errors(location):
            for settings in entry.iter_members():
                case = make_case(defaults | settings, directory)
                if case.name in origins:
                    raise InputError(f"duplicate name '{case.name}', first in {origins[case.name]}")
                origins[case.name] = location
                yield case


def _pack_cases(cases: Iterable[Case]) -> bytes:
    buffer = io.BytesIO()
    with gzip.open(buffer, "wb", compresslevel=1) as stream:
        for case in cases:
            pickle.dump(case, stream)
    return buffer.getvalue()


def hash_source(contents: bytes) -> str:
    return xxhash.xxh3_128_hexdigest(contents.replace(b"\r", b""))


def read_suite(path: Path) -> Suite:
    with prefix_errors(path):
        contents = read_input_file(path)
        cases = _parse_cases(decode_utf8(contents), path.parent)
        return Suite(path, hash_source(contents), _pack_cases(cases))
