"""Builds the support matrix and the per-engine totals from the entries of the reported run."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..formatting import format_count
from ..report import Report
from ..results import FAILED_STATUSES, Entry

MODELS_SUITE = "models"


def _iterate_entries(report: Report) -> Iterator[tuple[str, Entry]]:
    """Yields the column name and the entry of each valid problem."""
    for machine in report.current_machines:
        suffix = f" @{machine.run.machine}" if len(report.current_machines) > 1 else ""
        for entry in machine.entries.values():
            if entry.engine and not entry.invalid:
                yield (entry.chain or entry.engine_label) + suffix, entry


@dataclass
class SupportCell:
    status_counts: Counter[str] = field(default_factory=Counter)
    reasons: Counter[str] = field(default_factory=Counter)

    @property
    def failure_count(self) -> int:
        return sum(self.status_counts[status] for status in FAILED_STATUSES)

    @property
    def support_level(self) -> str:
        if self.failure_count:
            return "failing"
        passed = self.status_counts["pass"]
        return "full" if passed == self.status_counts.total() else "partial" if passed else "none"


@dataclass
class SupportMatrix:
    columns: dict[str, list[str]]  # Each engine's layouts.
    rows: dict[tuple[str, str], dict[tuple[str, str], SupportCell]]  # By operator and type.
    reasons: dict[str, Counter[str]]  # By engine.


def build_support_matrix(report: Report) -> SupportMatrix:
    layouts: dict[str, set[str]] = defaultdict(set)
    rows: dict[tuple[str, str], dict[tuple[str, str], SupportCell]] = defaultdict(dict)
    reasons: dict[str, Counter[str]] = defaultdict(Counter)
    for engine, entry in _iterate_entries(report):
        layouts[engine].add(entry.layout)
        cell = rows[entry.op, entry.dtype].setdefault((engine, entry.layout), SupportCell())
        cell.status_counts[entry.status] += 1
        if entry.status == "unsupported":
            cell.reasons[entry.message] += 1
            reasons[engine][entry.message] += 1
    columns = {engine: sorted(layouts[engine]) for engine in sorted(layouts)}
    return SupportMatrix(columns, dict(sorted(rows.items())), dict(sorted(reasons.items())))


@dataclass
class Total:
    time_ns: float
    case_count: int
    ratio: float | None  # Relative to the row's baseline, on the cases that both timed.


@dataclass
class TotalsRow:
    name: str
    settings: str
    case_count: int
    baseline: str  # The fastest of the engines that timed the most cases.
    totals: dict[str, Total]


def compute_totals(report: Report) -> list[TotalsRow]:
    """Returns one row per model or suite, with the sum of its cases' times weighted by `count`."""
    groups: dict[tuple[str, str], dict[str, dict[str, float]]] = defaultdict(dict)
    cases: dict[tuple[str, str], set[str]] = defaultdict(set)
    for engine, entry in _iterate_entries(report):
        name, settings = entry.suite, f"{entry.layout}, {format_count(entry.threads, 'thread')}"
        if entry.suite == MODELS_SUITE:
            name, settings = re.split(r"[-/.]", entry.case)[0], f"{entry.dtype} {settings}"
        cases[name, settings].add(entry.case)
        if entry.time_ns and entry.time_ns > 0:
            groups[name, settings].setdefault(engine, {})[entry.case] = entry.time_ns * entry.count

    rows = []
    for (name, settings), engines in sorted(groups.items()):
        baseline, base_times = min(engines.items(), key=lambda e: (-len(e[1]), sum(e[1].values())))
        row = TotalsRow(name, settings, len(cases[name, settings]), baseline, {})
        for engine, times in engines.items():
            common_cases = times.keys() & base_times.keys()
            total, base_total = (
                sum(each[case] for case in common_cases) for each in (times, base_times)
            )
            ratio = total / base_total if base_total else None
            row.totals[engine] = Total(sum(times.values()), len(times), ratio)
        rows.append(row)
    return rows
