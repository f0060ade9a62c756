"""Writes every point of the history as CSV or JSON."""

import csv
import sqlite3
from pathlib import Path

import msgspec

from ..errors import InputError
from ..results import STATUSES
from ..staging import stage_outputs

FORMAT = 1
STATUS_CASES = " ".join(f"WHEN {code} THEN '{name}'" for code, name in enumerate(STATUSES))
# A spreadsheet evaluates a cell that starts with one of these, unless an apostrophe precedes it.
FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


def export_points(database: sqlite3.Connection, path: Path) -> None:
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".json"):
        raise InputError(path, "--export must end in .csv or .json")
    rows = database.execute(
        f"""SELECT runs.id AS run, strftime('%Y-%m-%dT%H:%M:%SZ', runs.time, 'unixepoch') AS time,
                   "commit", branch, runs.machine, suite, "case", op, engine, dtype, layout,
                   threads, cache, CASE status {STATUS_CASES} END AS status,
                   time_ns, low_ns, high_ns, error_rms, error_max, golden, algorithm
            FROM (SELECT * FROM runs ORDER BY time, id LIMIT -1) AS runs
            CROSS JOIN files ON files.run = runs.id
            CROSS JOIN points ON points.file = files.id
            CROSS JOIN series ON series.id = points.series
            CROSS JOIN traits ON traits.id = points.traits"""
    )  # CROSS JOIN fixes the join order, so rows are streamed in time order without a sort.
    columns = [column[0] for column in rows.description]
    with (
        stage_outputs(path.parent) as directory,
        (directory / path.name).open("w", encoding="utf-8", newline="") as file,
    ):
        if suffix == ".csv":
            writer = csv.writer(file)
            writer.writerow(columns)
            writer.writerows(map(_escape_formula, row) for row in rows)
        else:
            file.write(f'{{"format": {FORMAT}, "points": [')
            for index, row in enumerate(rows):
                point = msgspec.json.encode(dict(zip(columns, row, strict=True))).decode()
                file.write(f"{',' if index else ''}\n{point}")
            file.write("\n]}\n")


def _escape_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_PREFIXES) else cell
