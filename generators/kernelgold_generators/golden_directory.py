"""One suite's directory of goldens, and a cache of which files in it are current."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from .files import write_text

STAMPS_FILE = ".stamps.json"


class GoldenDirectory:
    """A stamp is a file's hash, size and ctime. A file without a matching stamp is regenerated."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._stamps: dict[str, Any] = {}
        self._is_dirty = False
        with suppress(OSError, ValueError, TypeError):
            self._stamps = dict(json.loads((path / STAMPS_FILE).read_bytes()))

    def _make_stamp(self, file_name: str, digest: str) -> list[Any]:
        status = (self.path / file_name).stat()
        return [digest, status.st_size, status.st_ctime_ns]  # Unlike mtime, no copy preserves it.

    def is_current(self, file_name: str, digest: str) -> bool:
        try:
            return bool(self._stamps.get(file_name) == self._make_stamp(file_name, digest))
        except FileNotFoundError:
            return False

    def record_file(self, file_name: str, digest: str) -> None:
        self._stamps[file_name] = self._make_stamp(file_name, digest)
        self._is_dirty = True

    def remove_file(self, file_name: str) -> None:
        """Deletes a golden, but only if it has a stamp and is directly in this directory."""
        if self._stamps.pop(file_name, None) and Path(file_name).name == file_name:
            (self.path / file_name).unlink(missing_ok=True)
            self._is_dirty = True

    def save_stamps(self) -> None:
        if self._is_dirty:
            write_text(self.path / STAMPS_FILE, json.dumps(self._stamps))
            self._is_dirty = False
