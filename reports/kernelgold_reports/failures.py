"""Describes a failed entry: when it started to fail, and its diagnosis."""

from dataclasses import dataclass

import numpy as np

from .history.series import SeriesKey
from .history.timeline import ABSENT, Timeline
from .results import FAILED_STATUSES, STATUSES, Entry, Number

STATUS_LABELS = {
    "pass": "Pass",
    "fail": "Failed",
    "crash": "Crashed",
    "timeout": "Timed out",
    "unsupported": "Declined",
    "known_failure": "Known failure",
}


@dataclass
class FailedCase:
    key: SeriesKey
    entry: Entry
    is_new: bool
    since_text: str


def describe_failure(timeline: Timeline, row: int, column: int, entry: Entry) -> FailedCase:
    """`entry` is the point at `row` and `column`."""
    columns = np.flatnonzero(timeline.status[row, : column + 1] != ABSENT)
    is_failed = np.isin(timeline.status[row, columns], list(map(STATUSES.index, FAILED_STATUSES)))
    start = max(np.flatnonzero(~is_failed) + 1, default=0)
    is_new = start == len(columns) - 1
    text = "New in this run" if is_new else f"Since {timeline.runs[columns[start]].label}"
    if start:
        text += f"; last good at {timeline.runs[columns[start - 1]].label}"
    return FailedCase(timeline.series[row].key, entry, bool(is_new), text)


def format_diagnosis(entry: Entry) -> list[tuple[str, str]]:
    """Returns (label, text) pairs, most informative first."""
    fields = [("What", entry.message)]
    if failure := entry.failure:
        fields += [("Where", failure.pattern), ("Looks like", failure.fault_hypothesis)]
        if failure.mismatch_count and failure.elements and " elements" not in entry.message:
            fields.append(
                ("Extent", f"{failure.mismatch_count:,} of {failure.elements:,} elements")
            )
        if worst := failure.worst:
            text = f"{worst.output}{worst.index} is {_format_value(worst.actual)}"
            text += f", not {_format_value(worst.expected)}"
            if worst.score is not None:
                text += f" (score {_format_value(worst.score, 3)})"
            fields.append(("Worst", text))
        output = failure.output if isinstance(failure.output, str) else "\n".join(failure.output)
        fields += [("Check", failure.check), ("Saved", failure.actual_file), ("Output", output)]
    return [(label, text) for label, text in fields if text]


def _format_value(value: Number | None, digits: int = 8) -> str:
    return f"{value:.{digits}g}" if isinstance(value, float) else str(value)
