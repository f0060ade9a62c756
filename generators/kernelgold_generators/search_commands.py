"""The handlers of the `random` and `shrink` requests (server.py)."""

import os
from collections.abc import Iterable
from pathlib import Path

from threadpoolctl import threadpool_limits

from .case import Case
from .files import create_directory, write_text
from .golden import Golden, make_golden
from .golden_file import write_golden
from .keys import make_unknown_name_error
from .lock import Lock, make_lock_entry, read_lock
from .random_cases import make_random_case
from .server import QueryFunction
from .shrinking import shrink_case
from .suite import hash_source, read_suite
from .suite_writer import format_suite_entry


def _write_suite(path: Path, goldens: Iterable[tuple[Case, Golden]]) -> None:
    """Writes the suite NAME.toml, its lock NAME.lock, and its goldens into NAME/."""
    directory = path.with_suffix("")
    create_directory(directory)
    suite_entries, lock_entries = [], {}
    for case, golden in goldens:
        write_golden(directory / case.file_name, golden, path.stem, case)
        suite_entries.append(format_suite_entry(case.settings))
        lock_entries[case.name] = make_lock_entry(case, golden.hash)
    text = "\n".join(suite_entries)
    write_text(path, text)
    write_text(path.with_suffix(".lock"), Lock(hash_source(text.encode()), lock_entries).to_json())


def handle_random(_: QueryFunction, suite: str, seed: int, first: int, count: int) -> None:
    """Writes a suite of `count` random problems from index `first`, with its lock and goldens."""
    indices = range(first, first + count)
    with threadpool_limits(1):  # The harness runs one such process per core.
        _write_suite(Path(suite), (make_random_case(seed, index) for index in indices))


def handle_shrink(query: QueryFunction, suite: str, case_name: str, directory: str) -> str | None:
    """Writes the suite of the smallest failing case into `directory`, and returns its path.

    Each query has a candidate's "name", "file" and "hash". It is answered by "fails", "passes"
    or "stop".
    """
    parsed = read_suite(Path(suite))
    cases = {case.name: case for case in parsed.cases}
    if case_name not in cases:
        raise make_unknown_name_error("case", case_name, cases)
    create_directory(Path(directory))
    candidate_path = Path(directory, f"candidate-{os.getpid()}.h5")

    def query_harness(case: Case, golden: Golden) -> bool:
        write_golden(candidate_path, golden, "candidate", case)
        try:
            answer = query({"name": case.name, "file": str(candidate_path), "hash": golden.hash})
        finally:
            candidate_path.unlink()
        if answer == "stop":
            raise TimeoutError
        return bool(answer == "fails")

    smallest = shrink_case(read_lock(parsed.lock_path).pin_data(cases[case_name]), query_harness)
    if smallest is None:
        return None
    path = Path(directory, f"shrunk-{smallest.spec_hash[:8]}.toml")
    _write_suite(path, [(smallest, make_golden(smallest))])
    return str(path)
