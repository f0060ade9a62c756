"""Expands a suite's sets into the settings of single cases, independently of any operator."""

import itertools
import math
import reprlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from .errors import InputError, prefix_errors
from .keys import Settings, make_unknown_name_error

MAX_CASES = 100_000
MAX_DEPTH = 16
COMBINATORS = ("each", "zip", "product", "columns", "rows")


def check_case_count(count: int, unit: str = "cases") -> None:
    if count > MAX_CASES:
        raise InputError(f"at least {count:,} {unit}; the limit is {MAX_CASES:,} per suite")


def _check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise InputError(f"sets are nested more than {MAX_DEPTH} deep")


@dataclass(frozen=True)
class CaseSet:
    """Members are produced lazily, so an oversized product is rejected without being expanded."""

    size: int
    iter_members: Callable[[], Iterator[Settings]]
    depth: int = 0

    def __post_init__(self) -> None:
        check_case_count(self.size)
        if self.size == 0:
            raise InputError("an empty list produces no cases")
        _check_depth(self.depth)


def flatten_table(table: dict[str, Any]) -> Settings:
    """Restores dotted keys such as `y.shape`, which TOML parses as nested tables."""
    flat: Settings = {}
    for key, value in table.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{field}": field_value for field, field_value in value.items()}
        else:
            flat[key] = value
    return flat


def _merge_settings(parts: tuple[Settings, ...]) -> Settings:
    merged: Settings = {}
    for part in parts:
        if duplicates := merged.keys() & part.keys():
            raise InputError(f"'{min(duplicates)}' is set twice for one case")
        merged |= part
    return merged


def _make_set(members: list[Settings]) -> CaseSet:
    return CaseSet(len(members), lambda: iter(members))


def _combine_sets(parts: list[CaseSet], size: int, join: Callable[..., Iterator[Any]]) -> CaseSet:
    depth = max((part.depth for part in parts), default=0) + 1
    return CaseSet(size, lambda: join(*(part.iter_members() for part in parts)), depth)


def _multiply_sets(parts: list[CaseSet]) -> CaseSet:
    size = math.prod(part.size for part in parts)
    return _combine_sets(parts, size, lambda *sets: map(_merge_settings, itertools.product(*sets)))


def _zip_sets(parts: dict[str, CaseSet]) -> CaseSet:
    sizes = {part.size for part in parts.values()}
    if len(sizes) > 1:
        lengths = ", ".join(f"{name} has {part.size}" for name, part in parts.items())
        raise InputError(f"zip needs equal lengths, but {lengths}")
    return _combine_sets(
        list(parts.values()),
        min(sizes, default=0),
        lambda *sets: map(_merge_settings, zip(*sets, strict=True)),
    )


def _require_list(value: Any, name: str) -> list[Any]:
    if not isinstance(value, list):
        raise InputError(f"{name} must be a list, not {reprlib.repr(value)}")
    return value


def _parse_value_lists(table: Any, combinator: str) -> dict[str, CaseSet]:
    if not isinstance(table, dict):
        raise InputError(f"expected {combinator}.KEY = [values], not {reprlib.repr(table)}")
    sets = {}
    for key, values in flatten_table(table).items():
        with prefix_errors(f"{combinator}.{key}"):
            sets[key] = _make_set([{key: value} for value in _require_list(values, "the value")])
    return sets


def _parse_rows(table: dict[str, Any]) -> CaseSet:
    columns = [str(column) for column in _require_list(table.get("columns"), "'columns'")]
    if len(set(columns)) != len(columns):
        raise InputError(f"'columns' lists '{max(columns, key=columns.count)}' more than once")
    members = []
    for number, row in enumerate(_require_list(table.get("rows"), "'rows'"), 1):
        if len(_require_list(row, f"row {number}")) != len(columns):
            raise InputError(f"row {number} has {len(row)} values for {len(columns)} columns")
        members.append(dict(zip(columns, row, strict=True)))
    return _make_set(members)


class SetParser:
    """Parses the sets of one suite file. `definitions` is its [sets] table."""

    def __init__(self, definitions: dict[str, Any]) -> None:
        self._definitions = definitions
        self._cache: dict[str, CaseSet] = {}
        self._name_stack: list[str] = []

    def parse_set(self, source: Any) -> CaseSet:
        if isinstance(source, str):
            return self._resolve_name(source)
        if isinstance(source, list):
            parts = [self.parse_set(part) for part in source]
            return _combine_sets(parts, sum(part.size for part in parts), itertools.chain)
        if isinstance(source, dict):
            return self._parse_table(source)
        raise InputError(f"a set is a table, a list of sets or a name, not {reprlib.repr(source)}")

    def _resolve_name(self, name: str) -> CaseSet:
        if name not in self._definitions:
            raise make_unknown_name_error("set", name, self._definitions)
        if name in self._name_stack:
            raise InputError(f"set '{name}' contains itself")
        _check_depth(len(self._name_stack))
        if name not in self._cache:
            self._name_stack.append(name)
            with prefix_errors(f"set '{name}'"):
                self._cache[name] = self.parse_set(self._definitions[name])
            self._name_stack.pop()
        return self._cache[name]

    def _parse_table(self, table: dict[str, Any]) -> CaseSet:
        fixed = {key: value for key, value in table.items() if key not in COMBINATORS}
        factors = [_make_set([flatten_table(fixed)])]
        if "columns" in table or "rows" in table:
            factors.append(_parse_rows(table))
        if isinstance(table.get("zip"), list):
            parts = enumerate(map(self.parse_set, table["zip"]), 1)
            factors.append(_zip_sets({f"set {number}": part for number, part in parts}))
        elif "zip" in table:
            factors.append(_zip_sets(_parse_value_lists(table["zip"], "zip")))
        factors += map(self.parse_set, _require_list(table.get("product", []), "'product'"))
        factors += _parse_value_lists(table.get("each", {}), "each").values()
        return _multiply_sets(factors) if len(factors) > 1 else factors[0]
