"""Reads the coverage.json that the generators write (docs/coverage.md)."""

from pathlib import Path
from typing import Literal

import msgspec

from ..errors import InputError


class Count(msgspec.Struct):
    covered: int
    total: int


class Gap(msgspec.Struct):
    context: dict[str, str]
    factor: str
    classes: list[str]


class OperatorCoverage(msgspec.Struct):
    op: str
    engine: str | None
    case_count: int
    counts: dict[str, Count]
    gaps: list[Gap]


class _Document(msgspec.Struct):
    format: Literal[1]
    coverage: list[OperatorCoverage]


def read_coverage_file(path: Path) -> list[OperatorCoverage]:
    try:
        return msgspec.json.decode(path.read_bytes(), type=_Document).coverage
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(path, f"not a coverage file: {error}") from None
