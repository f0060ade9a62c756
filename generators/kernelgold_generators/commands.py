"""The handlers of the `index` and `generate` requests (server.py)."""

import sys
from pathlib import Path
from typing import Any

from .generate import GenerationResult, Mode, generate_suite
from .lock import Lock, make_index_entry
from .server import QueryFunction
from .suite import Suite, read_suite


def handle_index(_: QueryFunction, suite: str) -> str:
    """Returns the text of the suite's lock, without hashes."""
    parsed = read_suite(Path(suite))
    entries = {case.name: make_index_entry(case) for case in parsed.iter_cases()}
    return Lock(parsed.source_hash, entries).to_json()


def _print_result(suite: Suite, result: GenerationResult, mode: Mode) -> None:
    diff = result.diff
    if mode == "check":
        summary = f"{result.computed_count} recomputed"
    else:
        summary = f"{result.written_count} written" if result.computed_count else "up to date"
    if diff.added:
        summary += f", {len(diff.added)} {'not in' if mode == 'check' else 'added to'} the lock"
    lines = diff.format_lines(include_added=mode != "write")
    print(f"{suite.name}: {summary}", *lines, sep="\n", flush=True)
    if result.has_lock_mismatch:
        option = "" if diff.is_append_only else " --update"
        print(
            f"kernelgold: {suite.lock_path}: the suite differs from this lock; "
            f"if that is intended, run: kernelgold generate{option} {suite.path}",
            file=sys.stderr,
        )


def handle_generate(
    _: QueryFunction, golden: str, mode: Mode, threads: int, suites: list[dict[str, Any]]
) -> bool:
    """Each suite has a "file", and its "cases" or null. Returns whether a lock mismatches."""
    # Read all suites first, so that an error in the last one is reported before any generation.
    parsed = [(read_suite(Path(item["file"])), item["cases"]) for item in suites]
    has_lock_mismatch = False
    for suite, case_names in parsed:
        result = generate_suite(suite, Path(golden), mode, threads, case_names)
        _print_result(suite, result, mode)
        has_lock_mismatch |= result.has_lock_mismatch
    return has_lock_mismatch
