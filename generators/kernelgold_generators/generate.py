"""Brings a suite's goldens and lock up to date. A changed hash needs the "update" mode."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from .case import Case
from .errors import InputError, prefix_errors
from .files import create_directory, lock_directory, remove_partial_files, write_text
from .golden import make_golden
from .golden_directory import GoldenDirectory
from .keys import make_unknown_name_error
from .lock import Lock, LockEntry, make_lock_entry, read_lock
from .scheduling import check_memory, process_cases
from .suite import Suite, SuiteDiff

Mode = Literal["write", "check", "update"]


@dataclass(frozen=True)
class GenerationResult:
    diff: SuiteDiff
    computed_count: int
    written_count: int
    has_lock_mismatch: bool  # The suite still differs from its lock after this run.


class _SuiteGenerator:
    """Unless `mode` is "check", the caller must lock the suite's and the goldens' directories."""

    def __init__(
        self, suite: Suite, goldens: GoldenDirectory, mode: Mode, selection: Collection[str] | None
    ) -> None:
        self.suite, self.goldens, self.mode = suite, goldens, mode
        self.selection = None if selection is None else set(selection)
        self.lock = read_lock(suite.lock_path)
        self.entries: dict[str, LockEntry] = {}  # An entry without a hash is pending.
        self.written_names: list[str] = []

    def iter_cases(self) -> Iterator[Case]:
        return map(self.lock.pin_data, self.suite.iter_cases())

    def is_selected(self, name: str) -> bool:
        return self.selection is None or name in self.selection

    def needs_computing(self, case: Case) -> bool:
        entry = self.lock.entries.get(case.name)
        # The lock covers the entire suite, so an edited case is hashed even if it is not selected.
        if entry is None or entry.spec_hash != case.spec_hash:
            return True
        if not self.is_selected(case.name):
            return False
        return self.mode != "write" or not self.goldens.is_current(case.file_name, entry.hash)

    def scan_cases(self) -> int:
        """Fills `entries`, and returns the number of pending cases."""
        for case in self.iter_cases():
            if is_pending := self.needs_computing(case):
                check_memory(case)
            digest = "" if is_pending else self.lock.entries[case.name].hash
            self.entries[case.name] = make_lock_entry(case, digest)
        for name in (self.selection or set()) - self.entries.keys() - self.lock.entries.keys():
            raise make_unknown_name_error("case", name, self.entries)
        return sum(not entry.hash for entry in self.entries.values())

    def generate_case(self, case: Case) -> None:
        from .golden_file import write_golden  # h5py is slow to import, and often not needed.

        with prefix_errors(f"{self.suite.path}: case '{case.name}'"):
            try:
                golden = make_golden(case)
            except MemoryError:
                raise InputError("out of memory") from None
        entry = self.entries[case.name]
        entry.hash = golden.hash
        if self.mode == "check" or not self.is_selected(case.name):
            return
        is_accepted = self.mode == "update" or not self.has_changed(case.name)
        if is_accepted and not self.goldens.is_current(case.file_name, golden.hash):
            write_golden(self.goldens.path / case.file_name, golden, self.suite.name, case)
            self.goldens.record_file(case.file_name, golden.hash)
            self.written_names.append(entry.name)

    def has_changed(self, name: str) -> bool:
        return name in self.lock.entries and self.entries[name].hash != self.lock.entries[name].hash

    def finalize_lock(self, computed_count: int) -> GenerationResult:
        old, new = self.lock.entries, self.entries
        diff = SuiteDiff(
            added=[name for name in new if name not in old],
            changed=[name for name in new if self.has_changed(name)],
            removed=[name for name in old if name not in new],
        )
        lock = Lock(self.suite.source_hash, new)
        has_mismatch = self.mode != "update" and not diff.is_append_only
        if self.mode == "check":
            has_mismatch = lock != self.lock
        elif has_mismatch:
            # With added cases the lock matches no suite file. An empty hash tells the harness so.
            source_hash = "" if diff.added else self.lock.source_hash
            lock = Lock(source_hash, new | {key: old[key] for key in diff.changed + diff.removed})
        # Only an update rewrites a committed lock just to add its case count.
        counts = (len(lock.entries),) if self.mode == "update" else (len(lock.entries), None)
        is_current = self.lock.stored_count in counts and list(lock.entries) == list(old)
        if self.mode != "check" and not (is_current and lock == self.lock):
            write_text(self.suite.lock_path, lock.to_json())
        if self.mode == "update":
            for name in diff.removed:
                self.goldens.remove_file(old[name].file_name)
        return GenerationResult(diff, computed_count, len(self.written_names), has_mismatch)


def generate_suite(
    suite: Suite,
    golden_root: Path,
    mode: Mode,
    threads: int | None,
    case_names: Collection[str] | None = None,
) -> GenerationResult:
    """Generates `case_names`, or all cases, into `golden_root`/SUITE."""
    directory = golden_root / suite.name
    with ExitStack() as stack:
        if mode != "check":
            create_directory(directory)
            # The suite's directory is locked too, because all golden roots share its lock file.
            for path in sorted({directory.resolve(), suite.path.parent.resolve()}):
                stack.enter_context(lock_directory(path))
            remove_partial_files(directory)
            remove_partial_files(suite.path.parent, "*.lock")
        goldens = GoldenDirectory(directory)
        stack.callback(goldens.save_stamps)
        generator = _SuiteGenerator(suite, goldens, mode, case_names)
        with prefix_errors(suite.path):
            pending_count = generator.scan_cases()
        if pending_count:
            cases = generator.iter_cases()
            pending = (case for case in cases if not generator.entries[case.name].hash)
            process_cases(suite.name, pending, pending_count, generator.generate_case, threads)
        return generator.finalize_lock(pending_count)
