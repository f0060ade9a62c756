"""Deletes old runs."""

import sqlite3

from .runs import SORT_TIME


def prune_runs(database: sqlite3.Connection, max_runs: int | None, min_time: float | None) -> int:
    """Keeps the latest `max_runs` of each machine and branch, and none from before `min_time`.

    Returns the number of runs deleted.
    """
    deleted_count = database.execute(
        f"""DELETE FROM runs WHERE id IN (
             SELECT id FROM (
               SELECT id, time, row_number() OVER (
                 PARTITION BY machine, branch ORDER BY {SORT_TIME} DESC, id DESC) AS age FROM runs)
             WHERE age > ? OR time < ?)""",
        (max_runs, min_time),
    ).rowcount
    if deleted_count:
        database.execute("DELETE FROM series WHERE id NOT IN (SELECT series FROM points)")
        database.execute("DELETE FROM traits WHERE id NOT IN (SELECT traits FROM points)")
    return deleted_count
