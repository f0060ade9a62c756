"""Selects the results that the verdict covers, from one machine's runs of one commit."""

import sqlite3
from collections.abc import Iterator

import numpy as np

from .history.database import check_integrity
from .history.runs import Run, load_entries
from .history.series import SeriesKey
from .history.timeline import ABSENT, Timeline
from .results import FAILED_STATUSES, Entry


def load_latest_entries(
    database: sqlite3.Connection, timeline: Timeline, merge_same_commit: bool
) -> tuple[dict[int, Entry], dict[int, int]]:
    """Returns the entries of the last run and their columns, both by row.

    With `merge_same_commit`, adds the entries of its commit's earlier runs that no later one
    supersedes. A pass without a time supersedes neither a time nor a failure during timing.
    """
    rows = {series.key: row for row, series in enumerate(timeline.series)}
    entries: dict[int, Entry] = {}
    columns: dict[int, int] = {}
    has_time = ~np.isnan(timeline.values["time_ns"])
    has_failed = timeline.has_status(*FAILED_STATUSES)
    # By row: whether a later run has a result, and whether it supersedes a time or a timed failure.
    has_result, supersedes_time, supersedes_failure = np.zeros((3, len(rows)), bool)
    last_column = len(timeline.runs) - 1
    for column in (last_column, *(_list_same_commit(timeline.runs) if merge_same_commit else ())):
        is_candidate = ~has_result & (timeline.status[:, column] != ABSENT)
        is_candidate |= has_time[:, column] & ~supersedes_time
        is_candidate |= has_failed[:, column] & ~supersedes_failure
        if column != last_column and not is_candidate.any():
            continue
        run = timeline.runs[column]
        for entry in load_entries(database, run):
            key = SeriesKey.from_entry(run.machine, entry)
            check_integrity(key in rows, f"run {run.id} has a result without a series")
            row = rows[key]
            was_timed = entry.time_ns or entry.reproduce.startswith("kernelgold bench ")
            is_superseded = not is_candidate[row] or (has_result[row] and not was_timed)
            if column != last_column and is_superseded:
                continue
            entries[row], columns[row] = entry, column
            # In a run with --cold, the results without a time have the untimed key.
            untimed_row = rows.get(key.untimed, row)
            has_result[row] = has_result[untimed_row] = True
            if entry.time_ns or entry.status != "pass":
                supersedes_time[row] = True
                supersedes_failure[row] = supersedes_failure[untimed_row] = True
    return entries, columns


def _list_same_commit(runs: list[Run]) -> Iterator[int]:
    """Yields the columns of the earlier runs of the last one's code, latest first."""
    last = runs[-1]
    jobs = {_get_job(last)}
    for column, run in reversed(list(enumerate(runs[:-1] if last.commit else []))):
        if (run.commit, run.branch) != (last.commit, last.branch):
            continue
        has_discarded_edits = run.context.dirty and not last.context.dirty
        # The shards of a retried job may have moved between machines.
        is_retried = run.run_group and _get_job(run) in jobs
        if not (has_discarded_edits or is_retried):
            jobs.add(_get_job(run))
            yield column


def _get_job(run: Run) -> str | None:
    return run.context.shard.job if run.context.shard else None
