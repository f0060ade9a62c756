"""Formats a case's settings as an entry of a suite file."""

import json
from typing import Any

import numpy as np

from .case import get_key
from .keys import Settings, parse_flag, parse_reals


def _format_toml(value: Any) -> str:
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_format_toml, value)) + "]"
    # JSON strings, booleans and integers are valid TOML, as is a float's repr, even nan and inf.
    return repr(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


def _format_assignments(settings: Settings) -> list[str]:
    lines = []
    for name, value in settings.items():
        parse = get_key(settings["op"], name).parse
        if parse is parse_flag:
            value = bool(value)
        elif parse is parse_reals:
            value = [float(str(np.float32(number))) for number in value]  # 0.1, not 0.1000000015.
        lines.append(f"{name} = {_format_toml(value)}")
    return lines


def format_suite_entry(settings: Settings) -> str:
    """Returns a [[cases]] table that parses to the same case. `settings` must be canonical."""
    return "\n".join(["[[cases]]", *_format_assignments(settings), ""])


def format_inline_table(settings: Settings) -> str:
    return "{ " + ", ".join(_format_assignments(settings)) + " }"
