"""Assigns shards to run groups. A run group contains each shard of one job once, on any machine."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from uuid import uuid4

from .result_file import ResultFile

# Shards may queue for hours, but the next nightly run of the same commit is a separate run.
SAME_RUN_SECONDS = 12 * 3600

JobKey = tuple[str, str, int, str]


def _get_job_key(file: ResultFile) -> JobKey | None:
    context, shard = file.context, file.context.shard
    if not shard or shard.count == 1:
        return None
    return context.branch, context.commit, shard.count, shard.job


class RunGroups:
    """A group's ID is stored in the column `runs.night`."""

    def __init__(self, database: sqlite3.Connection, new_files: Iterable[ResultFile]) -> None:
        self._database = database
        self._created_groups: set[str] = set()
        self._new_shards: dict[JobKey | None, set[int]] = defaultdict(set)
        for file in new_files:
            if file.context.shard:
                self._new_shards[_get_job_key(file)].add(file.context.shard.index)

    def assign_group(self, file: ResultFile) -> str:
        """Returns the closest group in time without this shard, a new one, or "" if unsharded."""
        shard, job_key = file.context.shard, _get_job_key(file)
        if not (shard and job_key):
            return ""
        # A complete set of shards recorded together never joins an earlier, incomplete group.
        is_complete = len(self._new_shards[job_key]) == shard.count
        for (group,) in self._database.execute(
            """SELECT night FROM runs JOIN files ON run = runs.id
               WHERE (branch, "commit", shards, job) = (?1, ?2, ?3, ?4)
               GROUP BY night
               HAVING min(abs(runs.time - ?5)) <= ?6
                  AND NOT max(shard = ?7 AND json_extract(context, '$.interrupted') IS NOT 1)
               ORDER BY max(machine = ?8) DESC, min(abs(runs.time - ?5)), min(runs.id)""",
            (*job_key, file.time, SAME_RUN_SECONDS, shard.index, file.context.machine.name),
        ).fetchall():
            if group in self._created_groups or not is_complete:
                self._delete_interrupted_shard(group, shard.index)
                return str(group)
        self._created_groups.add(group := uuid4().hex)
        return group

    def _delete_interrupted_shard(self, group: str, shard_index: int) -> None:
        self._database.execute(
            "DELETE FROM files WHERE shard = ? AND run IN (SELECT id FROM runs WHERE night = ?)",
            (shard_index, group),
        )
        self._database.execute(
            "DELETE FROM runs WHERE night = ? AND id NOT IN (SELECT run FROM files)", (group,)
        )
