"""Converts Google Benchmark's JSON, version 1.0 and later, to kernelgold results."""

import re
import shlex
import statistics
from collections import defaultdict
from typing import Literal

from msgspec import field

from ..results import MAX_VALUE, Context, Entry, Machine, Record, Results, Timing

NANOSECONDS_PER_UNIT = {"ns": 1.0, "us": 1e3, "ms": 1e6, "s": 1e9}
# Before version 1.5 only a suffix of the name marked an aggregate.
AGGREGATE_SUFFIX = re.compile(r"(.*)_(mean|median|stddev|BigO|RMS)", re.DOTALL)


class Row(Record):
    name: str
    run_name: str = ""
    run_type: str = ""
    aggregate_name: str = ""
    real_time: float | None = None
    time_unit: Literal["ns", "us", "ms", "s"] = "ns"
    error_occurred: bool = False
    error_message: str = ""
    skipped: bool = False
    skip_message: str = ""


class Header(Record):
    date: str = ""
    commit: str = ""
    branch: str = ""
    host_name: str = "unnamed"
    executable: str = ""
    num_cpus: int = 0


class Document(Record):
    benchmarks: list[Row]
    context: Header = field(default_factory=Header)


def convert_document(document: Document) -> Results:
    header = document.context
    names = {row.name for row in document.benchmarks}
    benchmarks: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in document.benchmarks:
        name, aggregate = _parse_row_name(row, names)
        # A complexity fit describes a family, and its values are not times.
        if aggregate not in ("BigO", "RMS"):
            benchmarks[name][aggregate].append(row)
    context = Context(
        time=header.date,
        command=header.executable,
        commit=header.commit,
        branch=header.branch,
        machine=Machine(name=header.host_name, cores=header.num_cpus),
    )
    entries = [_build_entry(name, rows, header.executable) for name, rows in benchmarks.items()]
    return Results(context, entries)


def _parse_row_name(row: Row, names: set[str]) -> tuple[str, str]:
    """Returns the names of `row`'s benchmark and of its aggregate ("" for a repetition)."""
    if row.run_type == "aggregate" and row.aggregate_name:
        return row.run_name or row.name.removesuffix(f"_{row.aggregate_name}"), row.aggregate_name
    if row.run_type != "iteration" and (match := AGGREGATE_SUFFIX.fullmatch(row.name)):
        # Aggregates come in sets, which distinguishes them from a benchmark named `BM_mean`.
        name, suffix = match.groups()
        if {f"{name}_mean", f"{name}_stddev"} <= names or {f"{name}_BigO", f"{name}_RMS"} <= names:
            return name, suffix
    return row.name, ""


def _get_valid_times(rows: list[Row]) -> list[float]:
    return sorted(
        row.real_time * NANOSECONDS_PER_UNIT[row.time_unit]
        for row in rows
        if row.real_time and 0 < row.real_time * NANOSECONDS_PER_UNIT[row.time_unit] < MAX_VALUE
        if not (row.error_occurred or row.skipped)
    )


def _build_entry(name: str, rows: dict[str, list[Row]], executable: str) -> Entry:
    entry = Entry(case=name, status="pass")
    if executable:
        pattern = re.sub(r"[][.^$*+?(){}|\\]", r"\\\g<0>", name)
        entry.reproduce = shlex.join([executable, f"--benchmark_filter=^{pattern}$"])
    if errors := [row for row in rows[""] if row.error_occurred]:
        entry.status, entry.message = "fail", errors[0].error_message
    elif repetitions := _get_valid_times(rows[""]):
        entry.time_ns = statistics.median(repetitions)
        if len(repetitions) > 1:
            entry.timing = Timing(low_ns=repetitions[0], high_ns=repetitions[-1])
    elif averages := _get_valid_times(rows["median"]) or _get_valid_times(rows["mean"]):
        entry.time_ns = statistics.median(averages)
        if stddev := max(_get_valid_times(rows["stddev"]), default=0):
            entry.timing = Timing(low_ns=entry.time_ns - stddev, high_ns=entry.time_ns + stddev)
    else:
        entry.status = "unsupported"
        entry.message = next(
            (row.skip_message for row in rows[""] if row.skip_message), "no time was reported"
        )
    return entry
