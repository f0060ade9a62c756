"""Groups the changes at one commit into a finding."""

import math
import statistics
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Literal

from .changes import Change
from .formatting import format_count, format_duration, format_number, format_ratio

# The values of `state` in changes.json, highest priority first.
State = Literal["confirmed", "provisional", "elsewhere", "accepted", "undone", "better", "machine"]
STATE_LABELS: dict[State, str] = {
    "confirmed": "Confirmed",
    "provisional": "Provisional",
    "elsewhere": "Not this run's",
    "accepted": "Accepted",
    "undone": "Since undone",
    "better": "Improvement",
    "machine": "Machine",
}
STATE_RANKS = {state: rank for rank, state in enumerate(STATE_LABELS)}
SERIES_ATTRIBUTES = {
    "engine": attrgetter("key.engine"),
    "operator": attrgetter("op"),
    "type": attrgetter("key.dtype"),
    "layout": attrgetter("key.layout"),
}


def get_state(change: Change) -> State:
    if not change.is_regression:
        return "machine" if change.kind == "machine" else "better"
    if change.reverted_at:
        return "undone"
    if change.accepted_reason:
        return "accepted"
    if not change.is_in_scope:
        return "elsewhere"
    return "provisional" if change.point.is_provisional else "confirmed"


def get_sort_rank(state: State) -> int:
    """Returns 0 for confirmed, 1 for provisional, and 2 for every state that needs no action."""
    return min(STATE_RANKS[state], 2)


def format_levels(change: Change) -> str:
    """For example, `12.0 µs → 12.6 µs`."""
    formatter = format_duration if change.metric == "time" else format_number
    return f"{formatter(math.exp(change.point.before))} → {formatter(math.exp(change.point.after))}"


@dataclass
class Finding:
    changes: list[Change]  # Sorted by state, then by decreasing magnitude.

    @property
    def primary(self) -> Change:
        return self.changes[0]

    @property
    def state(self) -> State:
        return get_state(self.primary)

    @property
    def label(self) -> str:
        return STATE_LABELS[self.state]

    @cached_property
    def headline(self) -> str:
        """One phrase per metric and direction, such as `3 cases 12% slower`."""
        groups: dict[Hashable, list[Change]] = defaultdict(list)
        for change in self.changes:
            groups[change.metric, change.point.is_increase].append(change)
        text = "; ".join(map(_summarize_changes, groups.values()))
        if self.state == "machine":
            return f"The machine changed: {text}"
        if any(change.kind == "whole_run" for change in self.changes):
            return f"Most series changed: {text}"
        return f"Slow drift: {text}" if self.primary.point.is_drift else text

    @property
    def location(self) -> str:
        """For example, `at commit 3f2a91c07b`."""
        change, label = self.primary, self.primary.run.label
        if change.point.is_drift:
            return f"from {label} to {change.end_run.label}"
        if change.previous_run.label == label:
            return f"between two runs of {label}"
        return f"at commit {label}" if change.run.commit else f"at {label}"

    @property
    def regressions(self) -> list[Change]:
        return [change for change in self.changes if change.is_regression]

    @cached_property
    def notes(self) -> list[str]:
        """The commit range, the attributes that the series share, and any coincident changes."""
        primary, notes = self.primary, []
        timeline, point = primary.timeline, primary.point
        first, last = timeline.runs[point.earliest].label, timeline.runs[point.latest].label
        if first != last and not point.is_drift:
            notes.append(f"It may have begun at any run from {first} to {last}.")
        elif primary.previous_run.label != primary.run.label:
            notes.append(f"The last run without it was {primary.previous_run.label}.")
        same_state = [change for change in self.changes if get_state(change) == self.state]
        if len(same_state) > 2 and (attributes := _format_shared_attributes(same_state)):
            notes.append(f"All {len(same_state):,} have {attributes}.")
        if primary.kind == "whole_run":
            notes.append("Without calibration, the cause may be the code or the machine.")
        if self.state == "machine":
            notes.append("The calibration times, which no commit can affect, changed too.")
        if self.state == "provisional":
            notes.append("A further run will confirm or clear it; until then it fails nothing.")
        if self.state == "elsewhere":
            notes.append("It is on another machine or branch, or in cases that this run omitted.")
        if primary.accepted_reason:
            notes.append(f"Accepted: {primary.accepted_reason}")
        indices = timeline.trait_indices[point.row, [point.last_before, point.end]]
        old, new = (timeline.traits[index] for index in indices)
        if old.algorithm != new.algorithm:
            notes.append(f"The algorithm changed from “{old.algorithm}” to “{new.algorithm}”.")
        if old.golden != new.golden:
            notes.append("The golden changed too, though the amount of work did not.")
        if primary.previous_run.context.compiler != primary.run.context.compiler:
            notes.append(f"The compiler changed to {primary.run.context.compiler}.")
        return notes


def group_findings(changes: list[Change]) -> list[Finding]:
    """Returns the findings, sorted by `get_sort_rank` and then newest first."""
    steps: dict[Hashable, list[Change]] = defaultdict(list)
    drifts: dict[Hashable, list[Change]] = defaultdict(list)
    for change in changes:
        is_machine = change.kind == "machine"
        if change.point.is_drift:
            drifts[change.timeline, is_machine, change.point.is_increase].append(change)
        else:
            is_new_commit = change.run.commit != change.previous_run.commit and not is_machine
            steps[is_machine, (is_new_commit and change.run.commit) or change.run].append(change)
    drift_groups = (group for each in drifts.values() for group in _group_overlapping(each))
    findings = [
        Finding(sorted(group, key=lambda c: (STATE_RANKS[get_state(c)], -abs(c.point.log_ratio))))
        for group in (*steps.values(), *drift_groups)
    ]
    findings.sort(key=lambda f: (get_sort_rank(f.state), -f.primary.run.time, -f.primary.run.id))
    return findings


def _group_overlapping(drifts: list[Change]) -> list[list[Change]]:
    """A drift has no single commit, so drifts whose ranges overlap form one finding."""
    groups: list[list[Change]] = []
    for drift in sorted(drifts, key=lambda change: change.point.end):
        if not groups or drift.point.first_after > groups[-1][0].point.end:
            groups.append([])
        groups[-1].append(drift)
    return groups


def _summarize_changes(changes: list[Change]) -> str:
    key, metric = changes[0].series.key, changes[0].metric
    ratios = [change.ratio for change in changes]
    text = format_ratio(statistics.median(ratios), metric)
    if len(changes) == 1:
        subject = f"{key.case} on {key.engine}" if key.engine else key.case
    else:
        subject = format_count(len(changes), "case" if key.engine else "benchmark")
        text = f"about {text}" if max(ratios) > 1.01 * min(ratios) else text
        largest = max(changes, key=lambda change: abs(change.point.log_ratio))
        if abs(largest.point.log_ratio) > 3 * abs(math.log(statistics.median(ratios))):
            text += f" (one {largest.ratio_text})"
    return f"{subject} {'with ' if metric == 'accuracy' else ''}{text}"


def _format_shared_attributes(changes: list[Change]) -> str:
    """Lists the attribute values common to the series of `changes`, but not to all series."""
    all_series = changes[0].timeline.series
    shared = []
    for name, get_attribute in SERIES_ATTRIBUTES.items():
        value, *others = {get_attribute(change.series) for change in changes}
        if value and not others and any(get_attribute(series) != value for series in all_series):
            shared.append(f"{name} {value}")
    return ", ".join(shared)
