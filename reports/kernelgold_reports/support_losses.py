"""Finds the cases that an engine once passed, and now declines or is unavailable for."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .formatting import format_count
from .history.runs import Run
from .history.series import SeriesKey
from .history.timeline import Timeline
from .results import Entry


@dataclass
class SupportLoss:
    key: SeriesKey
    runs: list[Run]  # From the one after the last pass to the first that shows the loss.
    unavailable_engine: str  # Empty if the case was declined.
    reason: str
    accepted_reason: str = ""


def find_declined_cases(
    timeline: Timeline, entries: dict[int, Entry], columns: dict[int, int]
) -> Iterator[SupportLoss]:
    """`entries` and `columns` are the reported results, by row."""
    has_passed, is_declined = timeline.has_status("pass"), timeline.has_status("unsupported")
    passing_rows = defaultdict(list)
    for row in np.flatnonzero(has_passed.any(axis=1)).tolist():
        passing_rows[timeline.series[row].key.untimed].append(row)
    for row, entry in entries.items():
        key = timeline.series[row].key
        rows = passing_rows[key]
        if entry.status != "unsupported" or entry.invalid or not rows:
            continue
        passes = np.argwhere(has_passed[rows, : columns[row]].T)
        if not len(passes):
            continue
        last_pass, index = passes[-1].tolist()
        # A case with a new golden may be a different problem.
        if timeline.traits[timeline.trait_indices[rows[index], last_pass]].golden == entry.golden:
            start = last_pass + 1
            stop = start + int(is_declined[row, start:].argmax()) + 1
            yield SupportLoss(key, timeline.runs[start:stop], "", entry.message)


def find_unavailable_cases(timeline: Timeline) -> Iterator[SupportLoss]:
    """An engine that the last run does not list was not selected, which is no loss."""
    for engine, reason in timeline.runs[-1].unavailable_engines.items():
        is_unavailable = np.array([engine in run.unavailable_engines for run in timeline.runs])
        rows = [r for r, each in enumerate(timeline.series) if engine in each.key.engine.split("+")]
        has_passed = timeline.has_status("pass")[rows] & ~is_unavailable
        if has_passed.any():
            start = int(np.flatnonzero(has_passed.any(axis=0))[-1]) + 1
            runs = timeline.runs[start : start + int(is_unavailable[start:].argmax()) + 1]
            for index in np.flatnonzero(has_passed[:, start - 1]).tolist():
                yield SupportLoss(timeline.series[rows[index]].key, runs, engine, reason)


def format_losses(losses: list[SupportLoss]) -> list[str]:
    """Returns one sentence for each engine, commit and reason of acceptance."""
    groups = defaultdict(list)
    for loss in losses:
        engine = loss.unavailable_engine or loss.key.engine
        groups[engine, bool(loss.unavailable_engine), loss.runs[-1], loss.accepted_reason].append(
            loss
        )
    return list(map(_format_group, groups.values()))


def _format_group(losses: list[SupportLoss]) -> str:
    first = losses[0]
    cases, label = format_count(len(losses), "case"), first.runs[-1].label
    if first.unavailable_engine:
        text = f"{first.unavailable_engine} passed {cases}, and is unavailable since {label}"
    else:
        text = f"{first.key.engine or 'The benchmark'} declines {cases} that passed before {label}"
        text += f", such as {first.key.title}"
    text += f" ({first.reason})." if first.reason else "."
    return f"{text} Accepted: {first.accepted_reason}" if first.accepted_reason else text
