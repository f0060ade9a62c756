"""Adds result files to the history."""

import sqlite3
import zlib

import msgspec

from ..errors import InputError
from ..results import MAX_VALUE, MIN_VALUE, STATUSES, Accuracy, Entry, Shard, Timing
from .result_file import ResultFile
from .run_groups import SAME_RUN_SECONDS
from .series import KEY_COLUMNS, SeriesKey


def is_recorded(database: sqlite3.Connection, file: ResultFile) -> bool:
    query = """SELECT 1 FROM files JOIN runs ON runs.id = run
               WHERE digest = ? AND files.time = ? AND (machine, branch, "commit") = (?, ?, ?)"""
    return bool(database.execute(query, (file.digest, file.time, *_get_run_key(file))).fetchone())


def _get_run_key(file: ResultFile) -> tuple[str, str, str]:
    return file.context.machine.name, file.context.branch, file.context.commit


def insert_file(database: sqlite3.Connection, file: ResultFile, run_group: str) -> None:
    context = file.context
    series_ids = _upsert_series(database, file)
    shard = context.shard or Shard(index=1, count=1)
    shard_count = 0 if file.is_google_benchmark else shard.count
    run_id = _find_existing_run(database, file, run_group, set(series_ids))
    if run_id is None:
        run_id = database.execute(
            "INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            (*_get_run_key(file), file.time, shard_count, shard.job, run_group),
        ).lastrowid
    else:
        database.execute("UPDATE runs SET time = min(time, ?) WHERE id = ?", (file.time, run_id))
    file_id = database.execute(
        "INSERT INTO files VALUES (NULL, ?, ?, ?, ?, ?, ?)",
        (
            run_id,
            file.digest,
            file.time,
            shard.index,
            msgspec.json.encode(context).decode(),
            zlib.compress(msgspec.json.encode(file.entries), 3),
        ),
    ).lastrowid
    database.executemany(
        "INSERT INTO points VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            (file_id, series_id, traits_id, STATUSES.index(entry.status), *_get_measurements(entry))
            for series_id, traits_id, entry in zip(
                series_ids, _upsert_traits(database, file.entries), file.entries, strict=True
            )
        ),
    )


def _find_existing_run(
    database: sqlite3.Connection, file: ResultFile, run_group: str, series_ids: set[int]
) -> int | None:
    """Returns the ID of the existing run that `file` is a part of, if any."""
    if run_group:
        row = database.execute(
            "SELECT id FROM runs WHERE (night, machine) = (?, ?)",
            (run_group, file.context.machine.name),
        ).fetchone()
        return int(row[0]) if row else None
    if not (file.is_google_benchmark and file.context.commit):
        return None
    for (run_id,) in database.execute(
        """SELECT id FROM runs WHERE (machine, branch, "commit", shards) = (?1, ?2, ?3, 0)
           AND abs(time - ?4) <= ?5 ORDER BY abs(time - ?4), id""",
        (*_get_run_key(file), file.time, SAME_RUN_SECONDS),
    ).fetchall():
        recorded = database.execute(
            "SELECT series FROM files JOIN points ON file = files.id WHERE run = ?", (run_id,)
        )
        if not any(series_id in series_ids for (series_id,) in recorded):
            return int(run_id)
    return None


def _upsert_series(database: sqlite3.Connection, file: ResultFile) -> list[int]:
    ids: dict[SeriesKey, int] = {}
    for entry in file.entries:
        key = SeriesKey.from_entry(file.context.machine.name, entry)
        if key in ids:
            raise InputError(file.path, f"contains two results for {key.name}")
        # An entry without a time does not specify its series' clock.
        (ids[key],) = database.execute(
            f"""INSERT INTO series ({KEY_COLUMNS}, op, clock, reproduce)
                VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
                ON CONFLICT DO UPDATE SET
                  clock = iif(excluded.clock = '', clock, excluded.clock),
                  reproduce = iif(excluded.clock = '' AND clock != '', reproduce,
                                  excluded.reproduce)
                RETURNING id""",
            (*key, entry.op, _get_clock(entry), entry.reproduce),
        ).fetchone()
    return list(ids.values())


def _get_clock(entry: Entry) -> str:
    return (entry.timing or Timing()).clock if entry.time_ns else ""


def _upsert_traits(database: sqlite3.Connection, entries: list[Entry]) -> list[int]:
    traits = [
        (entry.golden, str(entry.plan.get("algorithm", "")), entry.operations, entry.bytes)
        for entry in entries
    ]
    ids = {
        each: database.execute(
            """INSERT INTO traits VALUES (NULL, ?, ?, ?, ?)
               ON CONFLICT DO UPDATE SET bytes = bytes RETURNING id""",
            each,
        ).fetchone()[0]
        for each in dict.fromkeys(traits)
    }
    return [ids[each] for each in traits]


def _get_measurements(entry: Entry) -> list[float | None]:
    timing, accuracy = entry.timing or Timing(), entry.accuracy or Accuracy()
    scores = (0 if score == 0 else _filter_value(score) for score in (accuracy.rms, accuracy.max))
    return [*map(_filter_value, (entry.time_ns, timing.low_ns, timing.high_ns)), *scores]


def _filter_value(value: object) -> float | None:
    return value if isinstance(value, float) and MIN_VALUE < value < MAX_VALUE else None
