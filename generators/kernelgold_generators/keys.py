"""The keys of a suite entry: how each value is parsed, and how it appears in a case's name."""

import difflib
import math
import reprlib
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .errors import InputError

# The keys and values of one case. A tensor's fields use dotted keys, such as "y.shape".
Settings = dict[str, Any]
Parser = Callable[[Any], Any]

MAX_INTEGER = 2**40  # Far above any real extent, and no sum of such numbers overflows 64 bits.
MAX_F32 = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Key:
    parse: Parser
    name_format: str = ""  # The key's part of the case name; {} is replaced by the value.
    default: Any = None  # A value equal to it is dropped. For a per-axis key, it is one entry.
    per_axis: bool = False  # A scalar is broadcast to all spatial axes.
    attribute: bool = False  # The value is copied to the problem's attributes.
    required: bool = False

    def format_name_part(self, value: Any) -> str:
        items = value if isinstance(value, tuple) else (value,)
        text = "x".join(f"{item:g}" if type(item) is float else str(item) for item in items)
        return self.name_format.format(text)


def _check_value(condition: bool, expected: str, value: Any) -> None:
    if not condition:
        raise InputError(f"expected {expected}, not {reprlib.repr(value)}")


def parse_integer(value: Any) -> int:
    _check_value(type(value) is int, "an integer", value)
    _check_value(abs(value) <= MAX_INTEGER, "a magnitude of at most 2^40", value)
    return int(value)


def parse_positive(value: Any) -> int:
    _check_value(parse_integer(value) >= 1, "a positive integer", value)
    return int(value)


def parse_flag(value: Any) -> int:
    _check_value(isinstance(value, int) and value in (0, 1), "true or false", value)
    return int(value)


def parse_text(value: Any) -> str:
    is_valid = isinstance(value, str) and value.isprintable() and value != ""
    _check_value(is_valid, "a non-empty printable string", value)
    return str(value)


def parse_real(value: Any) -> float:
    """Rounds to f32, so that an engine that stores the value in a float has it exactly."""
    _check_value(type(value) in (int, float) and abs(value) <= MAX_F32, "a finite number", value)
    return float(np.float32(value)) + 0.0


def _make_list_parser(parse: Parser) -> Parser:
    return lambda value: tuple(map(parse, value if isinstance(value, list | tuple) else [value]))


parse_integers = _make_list_parser(parse_integer)
parse_reals = _make_list_parser(parse_real)


def parse_shape(value: Any) -> tuple[int, ...]:
    _check_value(isinstance(value, list | tuple), "a list of extents", value)
    extents: tuple[int, ...] = parse_integers(value)
    # HDF5 allows 32 axes, and an output may have one more than its input.
    _check_value(len(extents) < 32, "at most 31 extents", value)
    _check_value(min(extents, default=0) >= 0, "non-negative extents", value)
    _check_value(math.prod(filter(None, extents)) <= MAX_INTEGER, "at most 2^40 elements", value)
    return extents


def parse_literal(value: Any) -> tuple[float, ...]:
    """Parses a tensor's values, flat or nested."""
    _check_value(isinstance(value, list | tuple), "a list of numbers", value)
    numbers = np.array(value, dtype=object).ravel().tolist()
    for number in numbers:
        is_number = type(number) is float or (type(number) is int and abs(number) < 2**63)
        _check_value(is_number, "numbers, in rows of equal length", number)
    return tuple(map(float, numbers))


def make_enum_parser(choices: Collection[str]) -> Parser:
    def parse_enum(value: Any) -> str:
        is_valid = isinstance(value, str) and value.lower() in choices
        _check_value(is_valid, "one of " + ", ".join(choices), value)
        return str(value.lower())

    return parse_enum


def make_unknown_name_error(kind: str, name: str, known_names: Iterable[str]) -> InputError:
    """The message suggests the closest of `known_names`."""
    options = sorted(known_names)
    matches = difflib.get_close_matches(name.lower(), options, n=1)
    hint = f"did you mean '{matches[0]}'?" if matches else f"known: {', '.join(options) or 'none'}"
    return InputError(f"unknown {kind} {reprlib.repr(name)}; {hint}")
