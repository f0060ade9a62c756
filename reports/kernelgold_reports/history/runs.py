"""Loads the recorded runs, and selects those of one trend."""

import math
import sqlite3
import zlib
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime

import msgspec

from ..results import MAX_SHARDS, Context, Entry
from .database import check_integrity

# CI services make detached checkouts, whose branch is reported as HEAD.
NO_BRANCH = ("", "HEAD")
DEFAULT_MAIN_BRANCHES = ("main", "master")
MAX_TIME = datetime(9999, 1, 1, tzinfo=UTC).timestamp()
# The SQL expression by which runs are sorted, before their IDs. A time in the future is from an
# incorrect clock and would hide every newer run, so such a run follows those recorded before it.
SORT_TIME = """iif(time <= {now}, time, (
    SELECT coalesce(max(earlier.time), 0) FROM runs AS earlier
    WHERE earlier.id < runs.id AND earlier.time <= {now}))""".format(
    now="(julianday('now') - julianday('1970-01-01')) * 86400"
)


@dataclass(eq=False)
class Run:
    id: int
    machine: str
    branch: str  # "" for the main branch, whatever its name.
    commit: str
    time: float
    shard_count: int  # 0 for Google Benchmark results.
    run_group: str = ""
    contexts: dict[int, Context] = field(default_factory=dict)  # By file ID.
    peers: list["Run"] = field(default_factory=list, repr=False)  # The run group's other runs.

    @property
    def context(self) -> Context:
        return next(iter(self.contexts.values()))

    @property
    def timestamp(self) -> datetime:
        return datetime.fromtimestamp(self.time, UTC)

    @property
    def label(self) -> str:
        """The abbreviated commit, or the timestamp if there is no commit."""
        is_hash = len(self.commit) > 12 and is_hex(self.commit)
        return self.commit[:10] if is_hash else self.commit or f"{self.timestamp:%Y-%m-%d %H:%M:%S}"

    @property
    def missing_shards(self) -> list[int]:
        contexts = (context for run in (self, *self.peers) for context in run.contexts.values())
        recorded = {context.shard.index if context.shard else 1 for context in contexts}
        return [index for index in range(1, self.shard_count + 1) if index not in recorded]

    @property
    def is_interrupted(self) -> bool:
        return any(context.interrupted for context in self.contexts.values())

    @property
    def unavailable_engines(self) -> dict[str, str]:
        """The reason for each engine label."""
        engines = (engine for context in self.contexts.values() for engine in context.engines)
        return {engine.label: engine.reason for engine in engines if not engine.available}

    def get_calibration(self, threads: int) -> list[float]:
        """Returns each workload's maximum time over the shards, or NaN if none measured it."""
        shard_times = [
            (probe.arithmetic_ns, probe.core_to_core_ns, probe.cache_ns)
            for context in self.contexts.values()
            for probe in context.probes
            if probe.threads == threads
        ]
        return [
            max((time for time in times if time and 0 < time < math.inf), default=math.nan)
            for times in zip((None, None, None), *shard_times, strict=True)
        ]


def is_hex(text: str) -> bool:
    return not text.strip("0123456789abcdef")


def get_main_branches(main_branch: str | None) -> tuple[str, ...]:
    return NO_BRANCH + ((main_branch,) if main_branch else DEFAULT_MAIN_BRANCHES)


def load_runs(database: sqlite3.Connection, main_branch: str | None = None) -> list[Run]:
    """Returns all runs, sorted by `SORT_TIME` and then by insertion order."""
    main_branches = get_main_branches(main_branch)
    runs = {
        run_id: Run(run_id, machine, "" if branch in main_branches else branch, *rest)
        for run_id, machine, branch, *rest in database.execute(
            f"""SELECT id, machine, branch, "commit", time, shards, night FROM runs
                ORDER BY {SORT_TIME}, id"""
        )
    }
    files = database.execute("SELECT id, run, context FROM files ORDER BY shard")
    for file_id, run_id, context in files:
        check_integrity(run_id in runs, f"file {file_id} refers to missing run {run_id}")
        runs[run_id].contexts[file_id] = msgspec.json.decode(context, type=Context)
    groups = defaultdict(list)
    for run in runs.values():
        check_integrity(run.contexts, f"run {run.id} has no files")
        is_valid = 0 <= run.time < MAX_TIME and run.shard_count <= MAX_SHARDS
        check_integrity(is_valid, f"run {run.id} has time {run.time} and {run.shard_count} shards")
        groups[run.run_group or run.id].append(run)
    for run in runs.values():
        run.peers = [other for other in groups[run.run_group or run.id] if other is not run]
    return list(runs.values())


def load_entries(database: sqlite3.Connection, run: Run) -> list[Entry]:
    rows = database.execute("SELECT entries FROM files WHERE run = ? ORDER BY shard, id", (run.id,))
    return [
        entry
        for (blob,) in rows
        for entry in msgspec.json.decode(zlib.decompress(blob), type=list[Entry])
    ]


def find_run_id(database: sqlite3.Connection, file_digest: str) -> int | None:
    query = "SELECT run FROM files WHERE digest = ? ORDER BY id DESC"
    row = database.execute(query, (file_digest,)).fetchone()
    return int(row[0]) if row else None


def select_trend_runs(runs: list[Run], machine: str, branch: str) -> list[Run]:
    """Returns `machine`'s runs of `branch`, preceded by its main-branch runs before the first."""
    branch_runs = [run for run in runs if run.machine == machine and run.branch == branch]
    if not (branch and branch_runs):
        return branch_runs
    earlier = runs[: runs.index(branch_runs[0])]
    return [run for run in earlier if run.machine == machine and not run.branch] + branch_runs
