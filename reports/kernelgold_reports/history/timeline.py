"""Loads one machine's history as matrices, with one row per series and one column per run."""

import sqlite3
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..results import MAX_VALUE, MIN_VALUE, STATUSES, Status
from .database import check_integrity
from .runs import Run
from .series import KEY_COLUMNS, SeriesKey

MEASUREMENTS = ("time_ns", "low_ns", "high_ns", "error_rms", "error_max")
ABSENT = -1


class Series(NamedTuple):
    key: SeriesKey
    op: str
    clock: str
    reproduce: str


class Traits(NamedTuple):
    golden: str
    algorithm: str
    operations: float
    bytes: float


@dataclass(eq=False)
class Timeline:
    runs: list[Run]
    series: list[Series]
    status: NDArray[np.int8]  # An index into STATUSES, or ABSENT.
    trait_indices: NDArray[np.int32]  # An index into `traits`.
    traits: list[Traits]
    values: dict[str, NDArray[np.float32]]  # By measurement; NaN where it is missing.
    # By row, the column from which its error scores have a new unit.
    score_unit_changes: dict[int, int] = field(default_factory=dict)

    def has_status(self, *statuses: Status) -> NDArray[np.bool_]:
        return np.isin(self.status, list(map(STATUSES.index, statuses)))

    def find_trait_changes(self, *names: str) -> NDArray[np.bool_]:
        """Marks the points whose traits `names` differ from those of the last run that had any."""
        ids: dict[tuple[object, ...], int] = {}
        keys = [tuple(getattr(traits, name) for name in names) for traits in self.traits]
        lookup = [ids.setdefault(key, len(ids)) if any(key) else ABSENT for key in keys]
        codes = np.array(lookup, np.int32)[self.trait_indices]
        columns = np.where(codes != ABSENT, np.arange(len(self.runs), dtype=np.int32), 0)
        filled = np.take_along_axis(codes, np.maximum.accumulate(columns, axis=1), axis=1)
        is_changed = np.zeros(codes.shape, bool)
        is_changed[:, 1:] = (filled[:, 1:] != filled[:, :-1]) & (filled[:, :-1] != ABSENT)
        return is_changed


def _find_indices(
    known: NDArray[np.int64], ids: NDArray[np.float64], name: str
) -> NDArray[np.intp]:
    indices = np.searchsorted(known, ids)
    is_valid = indices.max() < len(known) and (known[indices] == ids).all()
    check_integrity(is_valid, f"points.{name} has an unknown value")
    return indices


def load_timeline(database: sqlite3.Connection, runs: list[Run]) -> Timeline:
    """`runs` must be from one machine, oldest first."""
    rows = database.execute(
        f"SELECT id, {KEY_COLUMNS}, op, clock, reproduce FROM series WHERE machine = ? ORDER BY id",
        (runs[0].machine,),
    ).fetchall()
    series_ids = np.array([row[0] for row in rows])
    trait_rows = database.execute("SELECT * FROM traits ORDER BY id").fetchall()
    trait_ids = np.array([row[0] for row in trait_rows])

    shape = (len(rows), len(runs))
    status = np.full(shape, ABSENT, np.int8)
    trait_indices = np.zeros(shape, np.int32)
    values = np.full((len(MEASUREMENTS), *shape), np.nan, np.float32)
    min_values = np.array([[MIN_VALUE]] * 3 + [[0]] * 2)  # An error score may be zero.
    query = f"SELECT series, traits, status, {', '.join(MEASUREMENTS)} FROM points WHERE file = ?"
    for column, run in enumerate(runs):
        for file_id in run.contexts:
            points = np.array(database.execute(query, (file_id,)).fetchall(), np.float64).T
            if not points.size:  # An empty shard.
                continue
            is_invalid = (points[3:] < min_values) | (points[3:] > MAX_VALUE)
            check_integrity(not is_invalid.any(), f"file {file_id} has a measurement out of range")
            indices = _find_indices(series_ids, points[0], "series")
            trait_indices[indices, column] = _find_indices(trait_ids, points[1], "traits") + 1
            status[indices, column] = _find_indices(np.arange(len(STATUSES)), points[2], "status")
            values[:, indices, column] = points[3:]

    # The machine's other branches may have series that `runs` lack.
    used_rows = np.flatnonzero((status != ABSENT).any(axis=1))
    return Timeline(
        runs,
        [Series(SeriesKey(*rows[row][1:-3]), *rows[row][-3:]) for row in used_rows],
        status[used_rows],
        trait_indices[used_rows],
        [Traits("", "", 0, 0), *(Traits(*row[1:]) for row in trait_rows)],
        dict(zip(MEASUREMENTS, values[:, used_rows], strict=True)),
    )
