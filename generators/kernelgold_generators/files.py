"""File access that is safe against a killed process, a full disk and concurrent jobs."""

import fcntl
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .errors import InputError, prefix_errors

PARTIAL_SUFFIX = ".partial"
MAX_TEXT_BYTES = 16 << 20  # oneDNN's largest batch file has 3.5 MB.


def read_input_file(path: Path) -> bytes:
    """Reads a suite, a table or a batch file."""
    with path.open("rb") as file:
        contents = file.read(MAX_TEXT_BYTES + 1)
    if len(contents) > MAX_TEXT_BYTES:
        raise InputError(f"the file size exceeds {MAX_TEXT_BYTES >> 20} MB, the limit for text")
    return contents


def decode_utf8(contents: bytes) -> str:
    try:
        return contents.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"not UTF-8 (byte {error.start}); save it as UTF-8 text") from None


def create_directory(path: Path) -> None:
    with prefix_errors(path):
        path.mkdir(parents=True, exist_ok=True)


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yields a temporary path, and renames it to `path` unless the block raises."""
    temporary_path = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL_SUFFIX}")
    try:
        yield temporary_path
        temporary_path.replace(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None
    finally:
        with suppress(OSError):  # Already renamed, or never created.
            temporary_path.unlink()


def remove_partial_files(directory: Path, name_pattern: str = "*") -> None:
    """Deletes the temporary files of killed writers. The caller must lock `directory`."""
    for path in directory.glob(f".{name_pattern}.*{PARTIAL_SUFFIX}"):
        path.unlink()


def write_text(path: Path, text: str) -> None:
    with replace_atomically(path) as temporary, temporary.open("w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def lock_directory(path: Path) -> Iterator[None]:
    """Holds an exclusive flock on `path`. The kernel releases it if the process is killed."""
    with prefix_errors(path):
        descriptor = os.open(path, os.O_RDONLY)
    try:
        with prefix_errors(path):
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                print(f"Waiting for another job in {path}", file=sys.stderr)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
