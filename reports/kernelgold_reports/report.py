"""The content of a report, independent of the output format."""

import sqlite3
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from .acceptance import FILE_NAME, Acceptance
from .changes import Change, find_changes
from .commit_results import load_latest_entries
from .detection.arrays import Floats, count_valid
from .detection.timing import BASELINE_RUNS
from .failures import FailedCase, describe_failure
from .findings import Finding, State, group_findings
from .formatting import format_count
from .history.runs import Run, select_trend_runs
from .history.score_units import find_score_unit_changes
from .history.timeline import Timeline, load_timeline
from .results import FAILED_STATUSES, Entry
from .support_losses import SupportLoss, find_declined_cases, find_unavailable_cases, format_losses

# The runs whose results are reported: the selected run's group, or also the other runs of its
# commit and branch, on the group's machines or on all.
Scope = Literal["run", "machine", "commit"]


@dataclass(eq=False)
class MachineReport:
    """One machine's part of a report."""

    timeline: Timeline
    entries: dict[int, Entry]  # By row. Empty unless the machine's last run is being reported.
    columns: dict[int, int]  # By row, the run of its entry.
    changes: list[Change] = field(default_factory=list)
    disturbed_columns: set[int] = field(default_factory=set)
    support_losses: list[SupportLoss] = field(default_factory=list)

    @property
    def run(self) -> Run:
        return self.timeline.runs[-1]

    @property
    def reported_runs(self) -> list[Run]:
        """Latest first."""
        columns = {len(self.timeline.runs) - 1, *self.columns.values()}
        return [self.timeline.runs[column] for column in sorted(columns, reverse=True)]

    def get_reported_values(self, measurement: str) -> Floats:
        """Returns each row's value in the run of its entry, or else in the last run."""
        rows = range(len(self.timeline.series))
        return self.timeline.values[measurement][rows, [self.columns.get(row, -1) for row in rows]]

    @property
    def has_times(self) -> bool:
        return bool(count_valid(self.timeline.values["time_ns"]).any())

    @property
    def has_baseline(self) -> bool:
        """Whether any series with a reported time has enough undisturbed runs to compare."""
        times = self.timeline.values["time_ns"]
        is_timed = ~np.isnan(self.get_reported_values("time_ns"))
        times = np.delete(times[is_timed], list(self.disturbed_columns), 1)
        return bool((count_valid(times) > BASELINE_RUNS).any())


@dataclass
class Report:
    machines: list[MachineReport]  # The first one's timeline ends with the selected run.
    changes: list[Change]

    @property
    def run(self) -> Run:
        return self.machines[0].run

    @property
    def current_machines(self) -> list[MachineReport]:
        return [machine for machine in self.machines if machine.entries]

    @property
    def entries(self) -> list[Entry]:
        return [entry for machine in self.machines for entry in machine.entries.values()]

    @property
    def case_noun(self) -> str:
        return "case" if self.run.shard_count else "benchmark"

    @cached_property
    def status_counts(self) -> Counter[str]:
        return Counter(entry.status for entry in self.entries)

    @cached_property
    def findings(self) -> list[Finding]:
        return group_findings(self.changes)

    def get_findings(self, *states: State) -> list[Finding]:
        return [finding for finding in self.findings if finding.state in states]

    @cached_property
    def failures(self) -> list[FailedCase]:
        """New failures come first."""
        cases = [
            describe_failure(machine.timeline, row, machine.columns[row], entry)
            for machine in self.machines
            for row, entry in machine.entries.items()
            if entry.status in FAILED_STATUSES
        ]
        return sorted(cases, key=lambda case: not case.is_new)

    @cached_property
    def incomplete_reasons(self) -> list[str]:
        reasons = []
        # A peer whose shard has no results is not in `current_machines`.
        runs = [self.run, *self.run.peers]
        runs += [run for machine in self.current_machines for run in machine.reported_runs]
        for run in dict.fromkeys(runs):
            is_first_of_group = not any(peer in runs[: runs.index(run)] for peer in run.peers)
            if is_first_of_group and (missing := run.missing_shards):
                indices = ", ".join(map(str, missing[:20])) + (", …" if missing[20:] else "")
                subject = f"Shards {indices}" if missing[1:] else f"Shard {indices}"
                machines = " or ".join(each.machine for each in (run, *run.peers))
                reasons.append(f"{subject} of {run.shard_count} not recorded for {machines}.")
            if run.is_interrupted:
                reasons.append(f"The run on {run.machine} was interrupted.")
            errors = (error for context in run.contexts.values() for error in context.errors)
            reasons += (f"On {run.machine}, {error}." for error in errors)
        return reasons or self._list_unverified_reasons(runs)

    def _list_unverified_reasons(self, runs: list[Run]) -> list[str]:
        """Decides for a run group what the harness decides for a run without shards."""
        counted = [entry for entry in self.entries if not entry.invalid] or self.entries
        verified = {e.chain or e.engine_label for e in counted if e.status != "unsupported"}
        if not verified:
            return [f"Every {self.case_noun} was declined, so no output was verified."]
        shards = (context.shard for run in runs for context in run.contexts.values())
        required = (labels for shard in shards if shard for labels in shard.required if labels)
        engines = dict.fromkeys(labels[0] for labels in required if verified.isdisjoint(labels))
        return [f"{engine} declined every case of every shard." for engine in engines]

    def _format_losses(self, is_accepted: bool) -> list[str]:
        losses = (loss for machine in self.machines for loss in machine.support_losses)
        return format_losses([each for each in losses if bool(each.accepted_reason) == is_accepted])

    @cached_property
    def lost_support_reasons(self) -> list[str]:
        return self._format_losses(is_accepted=False)

    @property
    def error_reasons(self) -> list[str]:
        """What fails the gate, apart from failures and findings."""
        return self.incomplete_reasons + self.lost_support_reasons

    @property
    def severity(self) -> Literal["success", "warning", "error"]:
        if self.failures or self.error_reasons or self.get_findings("confirmed"):
            return "error"
        return "warning" if self.get_findings("provisional") else "success"

    @property
    def headline(self) -> str:
        confirmed, provisional = self.get_findings("confirmed"), self.get_findings("provisional")
        problems = [
            text
            for items, text in (
                (self.incomplete_reasons, "incomplete run"),
                (self.lost_support_reasons, "lost support"),
                (self.failures, f"{format_count(len(self.failures), self.case_noun)} failed"),
                (confirmed, format_count(len(confirmed), "confirmed regression")),
                (provisional, format_count(len(provisional), "possible regression")),
            )
            if items
        ]
        if problems:
            return ", ".join(problems).capitalize()
        if not self.has_baseline:
            return f"{format_count(self.status_counts['pass'], self.case_noun)} passed, none failed"
        return "All good: no failures, no regressions"

    @cached_property
    def has_baseline(self) -> bool:
        return any(machine.has_baseline for machine in self.current_machines)

    @cached_property
    def notes(self) -> list[str]:
        """Caveats that do not affect `severity`."""
        notes = []
        if not any(entry.time_ns for entry in self.entries):
            notes.append("Nothing was timed in this run.")
        elif not self.has_baseline:
            notes.append(
                f"Too few runs to compare times: {BASELINE_RUNS + 1} undisturbed runs are required."
            )
        for machine in self.current_machines:
            if any(c.kind == "machine" and c.run is machine.run for c in machine.changes):
                notes.append(
                    f"The calibration times of {machine.run.machine} changed in this run. "
                    "Times that changed with them are attributed to the machine."
                )
        if self.lost_support_reasons:
            notes.append(
                f"If the lost support is intended, accept its commit in {FILE_NAME}, "
                'with metric = "support".'
            )
        notes += self._format_losses(is_accepted=True)
        return notes


def load_machines(
    database: sqlite3.Connection, runs: list[Run], selected: Run, scope: Scope
) -> list[MachineReport]:
    """Loads the timeline that ends with `selected`, followed by that of every other machine."""

    def load_machine(run: Run, is_reported: bool = True) -> MachineReport:
        trend_runs = select_trend_runs(runs, run.machine, run.branch)
        timeline = load_timeline(database, trend_runs[: trend_runs.index(run) + 1])
        timeline.score_unit_changes = find_score_unit_changes(database, timeline)
        if not is_reported:
            return MachineReport(timeline, {}, {})
        return MachineReport(timeline, *load_latest_entries(database, timeline, scope != "run"))

    run_group, commit, branch = (selected, *selected.peers), selected.commit, selected.branch
    machines = list(map(load_machine, run_group))
    for name in sorted({run.machine for run in runs} - {run.machine for run in run_group}):
        if others := select_trend_runs(runs, name, branch) or select_trend_runs(runs, name, ""):
            last = others[-1]
            is_same_commit = bool(commit) and (last.commit, last.branch) == (commit, branch)
            machines.append(load_machine(last, is_same_commit and scope == "commit"))
    return machines


def _find_support_losses(
    machine: MachineReport, acceptances: list[Acceptance]
) -> list[SupportLoss]:
    """Omits those that a branch inherited from the main branch."""
    losses = [
        *find_declined_cases(machine.timeline, machine.entries, machine.columns),
        *find_unavailable_cases(machine.timeline),
    ]
    for loss in losses:
        loss.accepted_reason = next((e.reason for e in acceptances if e.matches_loss(loss)), "")
    return [loss for loss in losses if loss.runs[-1].branch == machine.run.branch]


def build_report(
    machines: list[MachineReport], acceptances: list[Acceptance], threshold_percent: float
) -> Report:
    """Fills in `changes`, `disturbed_columns` and `support_losses` of each of `machines`."""
    for machine in machines:
        timeline = machine.timeline
        machine.changes, machine.disturbed_columns = find_changes(timeline, threshold_percent)
        for change in machine.changes:
            row = change.point.row
            value = timeline.values[change.measurement][row, machine.columns.get(row, -1)]
            is_measured = not np.isnan(value)
            is_same_branch = change.end_run.branch == machine.run.branch
            change.is_in_scope = bool(machine.entries) and is_measured and is_same_branch
            if change.is_regression:
                reasons = (entry.reason for entry in acceptances if entry.matches_change(change))
                change.accepted_reason = next(reasons, "")
        if machine.entries:
            machine.support_losses = _find_support_losses(machine, acceptances)
    return Report(machines, [change for machine in machines for change in machine.changes])
