"""Finds the runs at which an upgrade of kernelgold changed the unit of a series' error scores.

The first release scored goldens with `bound = "worst_case"` in a larger unit. Its results of such
cases are the only ones whose two limits are equal.
"""

import sqlite3
from bisect import bisect_left
from functools import cache, partial

import numpy as np

from .runs import load_entries
from .series import SeriesKey
from .timeline import Timeline


def find_score_unit_changes(database: sqlite3.Connection, timeline: Timeline) -> dict[int, int]:
    """Returns, by row, the first column in the current unit after columns in the old one."""

    @cache
    def load_keys_in_old_unit(column: int) -> set[SeriesKey]:
        run = timeline.runs[column]
        return {
            SeriesKey.from_entry(run.machine, entry)
            for entry in load_entries(database, run)
            if (scores := entry.accuracy) and scores.max_limit
            if scores.max_limit == scores.rms_limit
        }

    def has_current_unit(key: SeriesKey, column: int) -> bool:
        return key not in load_keys_in_old_unit(column)

    # Decoding a run's entries is slow, so only series whose scores vary are searched, by bisection.
    scores = [timeline.values[name] for name in ("error_rms", "error_max")]
    varies = np.any([np.fmax.reduce(each, 1) > np.fmin.reduce(each, 1) for each in scores], 0)
    is_new_golden = timeline.find_trait_changes("golden")
    changes = {}
    for row in np.flatnonzero(varies).tolist():
        columns = np.flatnonzero(~np.isnan(scores[0][row]))
        columns = columns[columns >= np.flatnonzero(is_new_golden[row]).max(initial=0)]
        is_current = partial(has_current_unit, timeline.series[row].key)
        if len(columns) and not is_current(columns[0]) and is_current(columns[-1]):
            changes[row] = int(columns[bisect_left(columns.tolist(), True, key=is_current)])
    return changes
