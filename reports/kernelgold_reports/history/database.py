"""Opens the history database for one transaction."""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib import resources
from pathlib import Path

import msgspec

from ..errors import InputError

FORMAT = 1
APPLICATION_ID = int.from_bytes(b"kgld")
# A writer waits for readers and other writers. The slowest is an export, at about a minute.
LOCK_TIMEOUT_SECONDS = 600
CACHE_KILOBYTES = 64_000


@contextmanager
def open_transaction(path: Path, *, write: bool) -> Iterator[sqlite3.Connection]:
    """Commits when the block ends, and rolls back if it raises.

    It uses a rollback journal rather than a write-ahead log, so that between commands the history
    is a single file, which a CI cache or a network file system can store.
    """
    if write:
        path.parent.mkdir(parents=True, exist_ok=True)
    elif not (path.exists() and path.stat().st_size):
        raise InputError(path, "no history here yet; `kernelgold run` or `record` creates one")
    with _open_connection(path) as database:
        database.execute("PRAGMA foreign_keys = ON")
        if write:
            # The file is not modified while the changes fit in the cache, so even a copy made after
            # a kill, without the journal, is valid.
            database.execute(f"PRAGMA cache_size = -{CACHE_KILOBYTES}")
        database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        if write and not database.execute("SELECT 1 FROM sqlite_schema").fetchone():
            _create_schema(database)
        _check_format(database, path)
        yield database
        database.execute("COMMIT")


def vacuum_database(path: Path) -> None:
    """Returns the space of deleted rows to the file system."""
    with _open_connection(path) as database:
        database.execute("VACUUM")


@contextmanager
def _open_connection(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(path, LOCK_TIMEOUT_SECONDS, isolation_level=None)) as database:
            yield database
    except sqlite3.OperationalError as error:  # For example, a full disk.
        raise InputError(path, error) from None
    except (sqlite3.Error, UnicodeDecodeError, zlib.error, msgspec.DecodeError) as error:
        cause = f"corrupt, or not a history ({error}); restore it, or rename it to start a new one"
        raise InputError(path, cause) from None


def check_integrity(condition: object, message: str) -> None:
    """Checks an invariant that `record` guarantees. The open transaction reports the corruption."""
    if not condition:
        raise sqlite3.IntegrityError(message)


def _create_schema(database: sqlite3.Connection) -> None:
    # `executescript` would commit first, which races with another process creating the schema.
    schema = resources.files(__package__).joinpath("schema.sql").read_text()
    for statement in schema.split(";\n"):
        database.execute(statement)
    database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    database.execute(f"PRAGMA user_version = {FORMAT}")


def _check_format(database: sqlite3.Connection, path: Path) -> None:
    (application_id,) = database.execute("PRAGMA application_id").fetchone()
    if application_id != APPLICATION_ID:
        raise InputError(path, f"not a kernelgold history (application_id is {application_id})")
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > FORMAT:
        raise InputError(path, f"format {version} is newer than the supported format {FORMAT}")
