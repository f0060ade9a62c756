"""Installs a SuiteBuilder's cases as a suite, a lock and goldens, without losing existing data.

Every step that can fail because of the input runs in the staging directory. Only then is each file
moved to its destination, by a single rename.
"""

import itertools
import shutil
from pathlib import Path

from ..case import Case
from ..errors import InputError, prefix_errors
from ..files import lock_directory, write_text
from ..generate import generate_suite
from ..golden import make_golden
from ..golden_directory import GoldenDirectory
from ..golden_file import write_golden
from ..lock import Lock, LockEntry, make_lock_entry, read_lock
from ..scheduling import check_memory, estimate_memory, process_cases
from ..suite import SuiteDiff, read_suite
from ..suite_writer import format_suite_entry
from .suite_builder import SuiteBuilder


def _is_same_layer(old: Case, new: Case) -> bool:
    """Compares cases of the same name. Renaming the source file does not change a case."""
    ignored = dict.fromkeys(("source", "name", "label"))
    return old.settings | ignored == new.settings | ignored


class _Installer:
    """The caller must lock the golden root directory."""

    def __init__(self, builder: SuiteBuilder, keep_existing: bool) -> None:
        self.builder, self.keep_existing = builder, keep_existing
        self.path = builder.golden_root / f"{builder.name}.toml"
        self.lock_path = self.path.with_suffix(".lock")
        self.lock = read_lock(self.lock_path)
        self.old_cases: dict[str, Case] = {}
        self.staged_entries: dict[str, LockEntry] = {}
        if self.path.exists():
            self.old_cases = {case.name: case for case in read_suite(self.path).cases}
        elif self.lock_path.exists():
            raise InputError(f"{self.lock_path} has no suite; delete it, or choose another name")

    def compute_diff(self) -> SuiteDiff:
        old, new = self.old_cases, self.builder.cases
        return SuiteDiff(
            [name for name in new if name not in old],
            [name for name in new if name in old and not _is_same_layer(old[name], new[name])],
            [] if self.keep_existing else [name for name in old if name not in new],
        )

    def format_suite(self, diff: SuiteDiff) -> str:
        """Appends to the existing file if possible, which preserves its comments and edits."""
        old, new = self.old_cases, self.builder.cases
        if old and diff.is_append_only:
            prefix, cases = [self.path.read_text("utf-8-sig")], [new[name] for name in diff.added]
        else:
            prefix, cases = [], list((old | new if self.keep_existing else new).values())
        return "\n".join(prefix + [format_suite_entry(case.settings) for case in cases])

    def check_round_trip(self, diff: SuiteDiff) -> None:
        staged_path = self.builder.staging_directory / self.path.name
        write_text(staged_path, self.format_suite(diff))
        try:
            data_keys = {case.name: case.data_key for case in read_suite(staged_path).iter_cases()}
        except InputError as error:
            raise InputError(str(error).replace(str(staged_path), str(self.path))) from None
        for name in diff.added:
            if data_keys.get(name) != self.builder.cases[name].data_key:
                raise InputError(f"{self.path}: [defaults] would alter the new case '{name}'")

    def stage_goldens(self, cases: list[Case], threads: int | None) -> None:
        builder, error_messages = self.builder, []
        required = sum(map(estimate_memory, cases))
        if required > (available := shutil.disk_usage(builder.golden_root).free):
            raise InputError(
                f"{builder.golden_root}: the goldens need {required / 1e6:,.0f} MB, and "
                f"{available / 1e6:,.0f} MB are free; import fewer cases, or a smaller batch"
            )

        def stage_golden(case: Case) -> None:
            try:
                golden = make_golden(case)
            except (InputError, MemoryError) as error:
                cause = error if isinstance(error, InputError) else "out of memory"
                if case.has_provided_inputs:
                    error_messages.append(f"{case.settings['source']}: case '{case.name}': {cause}")
                else:
                    builder.drop_case(case.name, cause)
                return
            write_golden(builder.staging_directory / case.file_name, golden, builder.name, case)
            self.staged_entries[case.name] = make_lock_entry(case, golden.hash)

        process_cases(builder.name, cases, len(cases), stage_golden, threads)
        if error_messages:
            raise InputError("\nkernelgold: ".join(sorted(error_messages)))

    def back_up_suite(self) -> Path:
        candidates = (Path(f"{self.path}.{number}.old") for number in itertools.count(1))
        backup_path = next(path for path in candidates if not path.exists())
        write_text(backup_path, self.path.read_text("utf-8"))
        return backup_path

    def commit_files(self, diff: SuiteDiff) -> Path | None:
        """Returns the path of the previous suite's backup, if one was needed."""
        staging_directory, golden_root = self.builder.staging_directory, self.builder.golden_root
        goldens = GoldenDirectory(golden_root / self.builder.name)
        goldens.path.mkdir(exist_ok=True)
        for file in staging_directory.glob("*.tensors/*"):
            target = golden_root / file.relative_to(staging_directory)
            target.parent.mkdir(exist_ok=True)
            if not target.exists():
                shutil.move(file, target)
        backup_path = None if diff.is_append_only else self.back_up_suite()
        entries = self.lock.entries | self.staged_entries
        for name in diff.removed:
            entries.pop(name, None)
            goldens.remove_file(self.old_cases[name].file_name)
        for entry in self.staged_entries.values():
            shutil.move(staging_directory / entry.file_name, goldens.path / entry.file_name)
            goldens.record_file(entry.file_name, entry.hash)
        goldens.save_stamps()
        if diff.format_lines():
            write_text(self.path, self.format_suite(diff))
            # The source hash stays empty until `generate_suite` has checked the entire suite.
            write_text(self.lock_path, Lock("", entries).to_json())
        return backup_path


def install_suite(
    builder: SuiteBuilder, threads: int | None, update: bool, keep_existing: bool = False
) -> tuple[SuiteDiff | None, Path | None]:
    """Adds the builder's cases to its suite. Changing or removing a case requires `update`.

    Returns the differences from the previous suite and the path of its backup, where they exist.
    """
    for case in list(builder.cases.values()):
        try:
            check_memory(case)
        except InputError as error:
            if case.has_provided_inputs:
                raise
            builder.drop_case(case.name, error)
    golden_root = builder.golden_root
    with lock_directory(golden_root):
        installer = _Installer(builder, keep_existing)
        diff = installer.compute_diff()
        if not (diff.is_append_only or update):
            option = "update=True" if keep_existing else "--update"
            summary = f"this would alter the suite; choose another name, or accept with {option}"
            raise InputError("\n".join([f"{installer.path}: {summary}", *diff.format_lines()]))
        if builder.cases:
            installer.check_round_trip(diff)
            pending = [builder.cases[name] for name in diff.added + diff.changed]
            installer.stage_goldens(list(map(installer.lock.pin_data, pending)), threads)
        if not builder.cases:
            raise InputError(f"{builder.name}: no case to import")
        diff = installer.compute_diff()  # `stage_goldens` may have dropped cases.
        with prefix_errors(golden_root):
            backup_path = installer.commit_files(diff)
    # This also restores missing goldens, and detects edits that the lock has not accepted.
    if generate_suite(read_suite(installer.path), golden_root, "write", threads).has_lock_mismatch:
        raise InputError(
            f"{installer.path}: the suite was edited and differs from its lock; if that is "
            f"intended, run: kernelgold generate --update {builder.name} --golden {golden_root}"
        )
    return diff if installer.old_cases else None, backup_path
