"""Formats the standard output of `report`: terminal lines and GitHub workflow commands."""

from collections.abc import Iterator

from ..findings import Finding
from ..formatting import sanitize_line
from ..report import Report

MAX_FINDINGS = 5
MAX_ANNOTATIONS = 10  # Per level; GitHub discards any more from one step.


def format_terminal_lines(report: Report) -> Iterator[str]:
    yield report.headline
    for note in (*report.error_reasons, *report.notes):
        yield f"  - {_escape_line(note)}"
    for finding in report.get_findings("confirmed", "provisional")[:MAX_FINDINGS]:
        _, description, command = _describe_finding(finding)
        yield f"  - {finding.label}: {_escape_line(description)}"
        if command:
            yield f"    $ {_escape_line(command)}"


def format_annotations(report: Report) -> Iterator[str]:
    incomplete = [("Incomplete run", reason) for reason in report.incomplete_reasons]
    lost_support = [("Lost support", reason) for reason in report.lost_support_reasons]
    confirmed = map(_describe_finding, report.get_findings("confirmed"))
    failures = [
        (case.key.name, case.entry.message or case.entry.status, case.entry.reproduce)
        for case in report.failures[:MAX_ANNOTATIONS]
    ]
    errors = [*incomplete, *lost_support, *failures[:5], *confirmed, *failures[5:]]
    warnings = list(map(_describe_finding, report.get_findings("provisional")))
    for level, annotations in (("error", errors), ("warning", warnings)):
        for title, *lines in annotations[:MAX_ANNOTATIONS]:
            title = _escape_line(title).replace("%", "%25").replace(":", "%3A").replace(",", "%2C")
            body = "%0A".join(_escape_line(line).replace("%", "%25") for line in lines if line)
            yield f"::{level} title={title}::{body}"


def _describe_finding(finding: Finding) -> tuple[str, ...]:
    """Returns the title, the description and the command that reproduces it."""
    description = f"{finding.headline} {finding.location}"
    return f"{finding.label} regression", description, finding.primary.series.reproduce


def _escape_line(text: str) -> str:
    """GitHub's runner executes `##[command]` anywhere in a line."""
    return sanitize_line(text, 2000).replace("##[", "## [")
