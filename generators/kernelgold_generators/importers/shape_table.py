"""Reads a CSV table with one layer per row, tolerating common spreadsheet export formats."""

import csv
import difflib
import io
import itertools
import re
import reprlib
from collections.abc import Iterator
from pathlib import Path

from ..case_sets import MAX_CASES, check_case_count
from ..errors import InputError, prefix_errors
from ..files import decode_utf8, read_input_file
from ..keys import Settings
from .suite_builder import SuiteBuilder, check_shapes

DELIMITERS = ",;\t|"
MAX_TITLE_ROWS = 100
GEOMETRY_HEADING = re.compile("stri|pad|dil|kern|group|[sd][dhw]?$|[pr]$")

# Each column's canonical name, and its space-separated aliases.
INTEGER_COLUMNS = {
    "n": "batch batch_size mb",
    "c": "channels in_channels ic cin c_in",
    "d": "depth in_d",
    "h": "height ih in_h",
    "w": "width iw in_w",
    "k": "filters out_channels oc cout c_out",
    "groups": "group g",
    "count": "",
    "axis": "",
    "parts": "",
}
# These have single-axis forms with _d, _h or _w. The letter abbreviates those: kh, sw.
PER_AXIS_COLUMNS = {
    "window": ("kernel kernel_size filter", "k"),
    "strides": ("stride", "s"),
    "dilations": ("dilation", ""),  # Not dh: benchdnn counts it from 0, other tools from 1.
    "pads": ("pad padding", "p"),
    "pads_begin": ("pad_begin", ""),
    "pads_end": ("pad_end", ""),
    "out": ("output", "o"),
}
PAD_SIDES = {"top": "begin_h", "bottom": "end_h", "left": "begin_w", "right": "end_w"}
LIST_COLUMNS = {"shape": "", "sizes": ""}
FLAG_COLUMNS = dict.fromkeys(
    ("bias", "global", "count_padding", "per_channel", "uneven", "stacked"), ""
)
ENUM_COLUMNS = {"op": "operator", "dtype": "data_type"} | dict.fromkeys(
    ("kind", "activation", "auto_pad", "rounding", "precision", "fill", "tier"), ""
)
TEXT_COLUMNS = {"name": "layer", "label": "set model"}
BOOLEANS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}

Row = dict[str, str]  # The non-empty cells, by column.


def _normalize_heading(heading: str) -> str:
    """Removes letter case, punctuation and a unit in brackets."""
    return re.sub(r"(?<=.)[(\[].*[)\]]|[\W_]", "", heading.lower())


def _iter_aliases() -> Iterator[tuple[str, str]]:
    columns = INTEGER_COLUMNS | LIST_COLUMNS | FLAG_COLUMNS | ENUM_COLUMNS | TEXT_COLUMNS
    for column, aliases in columns.items():
        yield from ((alias, column) for alias in (column, *aliases.split()))
    for column, (aliases, letter) in PER_AXIS_COLUMNS.items():
        for alias in (column, *aliases.split()):
            yield alias, column
            for axis in ("depth", "height", "width"):
                for suffix in (axis, axis[0]):
                    yield f"{alias}_{suffix}", f"{column}_{axis[0]}"
        yield from ((letter + axis, f"{column}_{axis}") for axis in "dhw" if letter)
    for side, suffix in PAD_SIDES.items():
        yield from ((f"{word}_{side}", f"pads_{suffix}") for word in ("pad", "padding"))


ALIASES = dict(_iter_aliases())
COLUMNS = {_normalize_heading(alias): column for alias, column in ALIASES.items()}
del COLUMNS["out"], COLUMNS["output"]  # Without an axis, these could also mean channels.


def _iter_rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            if cells and any(cells := [" ".join(cell.split()) for cell in cells]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}") from None


def _identify_columns(cells: list[str]) -> list[str | None]:
    return [COLUMNS.get(_normalize_heading(cell)) for cell in cells]


def _find_header(text: str) -> tuple[str, int]:
    """Returns the delimiter and the line number that give the most recognized columns."""
    column_count, line, delimiter = max(
        (
            (len(set(_identify_columns(cells)) - {None}), -line, delimiter)
            for delimiter in DELIMITERS
            for line, cells in itertools.islice(_iter_rows(text, delimiter), MAX_TITLE_ROWS)
        ),
        default=(0, 0, ""),
    )
    if column_count < 2:
        raise InputError("no header row found; expected one such as n,c,h,w,k,kh,kw,stride,pad")
    return delimiter, -line


def _check_header(cells: list[str], builder: SuiteBuilder) -> None:
    seen: dict[str, str] = {}
    for cell, column in zip(cells, _identify_columns(cells), strict=True):
        if column in seen:
            raise InputError(f"the columns '{seen[column]}' and '{cell}' are both '{column}'")
        if column:
            seen[column] = cell
        elif cell:
            # Ignoring a misspelled stride column would silently change every problem.
            candidates = [name for name in ALIASES if ALIASES[name] not in TEXT_COLUMNS]
            matches = difflib.get_close_matches(cell.lower(), candidates, n=1, cutoff=0.8)
            if matches or GEOMETRY_HEADING.match(_normalize_heading(cell)):
                hint = f"did you mean '{matches[0]}'?" if matches else "see docs/importing.md"
                raise InputError(f"unknown column {reprlib.repr(cell)}; {hint}")
            builder.record_skip(cell, "unknown columns")


def _parse_integer(row: Row, column: str) -> int:
    if column not in row:
        raise InputError(f"the row has no value for '{column}'")
    cell = row[column]
    # A separator followed by three digits could be a thousands or a decimal separator.
    if plain := re.fullmatch(r"([+-]?[0-9]{1,12})([.,]0{1,2})?", cell):
        return int(plain[1])
    # Scientific notation is rounded, unless the mantissa includes the units digit.
    if scientific := re.fullmatch(r"([0-9])[.,]?([0-9]{0,20})[eE]\+0?([0-9])", cell):
        leading, digits, exponent = scientific[1], scientific[2], int(scientific[3])
        if len(digits) >= exponent and not digits[exponent:].strip("0"):
            return int(leading + digits[:exponent])
    raise InputError(f"{column}: expected an integer in plain digits, not {reprlib.repr(cell)}")


def _parse_integers(row: Row, column: str) -> list[int]:
    """Parses one integer, or a list such as 3x3, (3, 3) or 3,3."""
    cell = row[column]
    if re.fullmatch("[0-9]+,0|.*[, ]0[0-9]*[1-9].*|[0-9]+[, ]000", cell):
        raise InputError(f"{column}: {reprlib.repr(cell)} is ambiguous; write 1 or 1x0")
    if re.fullmatch(r"[0-9]+,00|[0-9,]+[eE].*", cell):
        return [_parse_integer(row, column)]
    items = re.split(r"\s*[x×X,]\s*|\s+", cell.strip("[]() ").rstrip(","))
    return [_parse_integer({column: item}, column) for item in items]


def _parse_per_axis(row: Row, key: str, axes: str) -> list[int] | None:
    axis_columns = [f"{key}_{axis}" for axis in axes]
    for column in (f"{key}_{axis}" for axis in "dhw"):
        if column in row and (key in row or column not in axis_columns):
            conflict = key if key in row else f"the spatial axes '{axes}'"
            raise InputError(f"{column} conflicts with {conflict}")
    if key in row:
        values = _parse_integers(row, key)
        return values * len(axes) if len(values) == 1 else values
    if row.keys().isdisjoint(axis_columns):
        return None
    return [_parse_integer(row, column) for column in axis_columns]


def _parse_shape(row: Row) -> list[int]:
    if "shape" in row:
        if duplicates := row.keys() & set("ncdhw"):
            raise InputError(f"{min(duplicates)} conflicts with shape")
        return _parse_integers(row, "shape")
    axes = "dhw" if "d" in row else "hw" if "h" in row else "w"
    return [_parse_integer({"n": "1"} | row, column) for column in f"nc{axes}"]


def _parse_row(row: Row, batch_size: int | None) -> Settings:
    shape = _parse_shape(row)
    op = "pool" if "kind" in row else "split" if row.keys() & {"parts", "sizes"} else "conv"
    settings: Settings = {"op": op, "shape": [batch_size, *shape[1:]] if batch_size else shape}
    for column, cell in row.items():
        if column in TEXT_COLUMNS or column in ENUM_COLUMNS:
            settings[column] = cell
        elif column in FLAG_COLUMNS:
            if cell.lower() not in BOOLEANS:
                raise InputError(f"{column}: expected true or false, not {reprlib.repr(cell)}")
            settings[column] = BOOLEANS[cell.lower()]
        elif column in INTEGER_COLUMNS and column not in set("ncdhw"):
            settings["filters" if column == "k" else column] = _parse_integer(row, column)
    if "sizes" in row:
        settings["sizes"] = _parse_integers(row, "sizes")
    for key in PER_AXIS_COLUMNS:
        if values := _parse_per_axis(row, key, "dhw"[max(5 - len(shape), 0) :]):
            settings[key] = values
    if settings["op"].lower() == "conv" and "k" not in row:
        raise InputError("a convolution needs a value for 'k', and pooling one for 'kind'")
    return settings


def _add_row(row: Row, builder: SuiteBuilder, batch_size: int | None, source: str) -> None:
    settings = _parse_row(row, batch_size)
    extents = settings.pop("out", None)
    case = builder.add_case(settings | {"source": source})
    if extents:
        output = case.problem.outputs[0]
        check_shapes(case, {output.name: (*output.shape[:2], *extents)})


def _is_comment(cells: list[str]) -> bool:
    """Whether the row is a comment, a section heading or a total."""
    first, *other_cells = filter(None, cells)
    if re.fullmatch("#(?![0-9]).*|(grand |sub)?totals?:?|sum:?", first.lower()):
        return True
    # A single cell with many numbers is a data row that uses a different delimiter.
    is_row = len(re.findall(f"[{DELIMITERS} ][0-9]+", first)) > 3
    return not (other_cells or first.isdigit() or is_row)


def read_shape_table(path: Path, builder: SuiteBuilder, batch_size: int | None) -> None:
    text = decode_utf8(read_input_file(path))
    delimiter, header_line = _find_header(text)
    # Counting rows rejects an oversized table much faster than parsing them.
    if any(itertools.islice(_iter_rows(text, delimiter), MAX_CASES + MAX_TITLE_ROWS, None)):
        check_case_count(MAX_CASES + MAX_TITLE_ROWS + 1, "rows")
    columns: list[str | None] = []
    for line, cells in _iter_rows(text, delimiter):
        with prefix_errors(f"line {line}"):
            if line == header_line:
                _check_header(cells, builder)
                columns, width = _identify_columns(cells), len(cells)
                while columns[-1] is None:  # A row may omit trailing cells that are ignored.
                    columns.pop()
                continue
            if not columns:
                builder.record_skip(f"line {line}", "above the header")
                continue
            row = {key: cell for key, cell in zip(columns, cells, strict=False) if key and cell}
            if _is_comment(cells) or _identify_columns(cells[: len(columns)]) == columns:
                builder.record_skip(f"line {line}", "a comment, a total or a repeated header")
            elif len(cells) < len(columns) or any(cells[width:]):
                raise InputError(f"the row has {len(cells)} cells, and the header has {width}")
            else:
                _add_row(row, builder, batch_size, path.name)
