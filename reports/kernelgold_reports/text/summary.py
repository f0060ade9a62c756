"""Renders `summary.md`, for a pull request comment or a job summary."""

import re
from collections.abc import Iterator

from ..failures import STATUS_LABELS, FailedCase, format_diagnosis
from ..findings import Finding, format_levels
from ..formatting import MAX_LINE_LENGTH, format_count, format_timestamp, sanitize_line
from ..report import Report

# A GitHub comment is limited to 65,536 characters. A limit in bytes is safe for any encoding, and
# the remainder is reserved for text that a job adds.
MAX_BYTES = 60_000
MAX_FAILURES, MAX_FINDINGS, MAX_ROWS = 20, 10, 8
MAX_COMMAND_LENGTH = 2000
SEVERITY_ICONS = {"success": "✅", "warning": "⚠️", "error": "❌"}
TRUNCATION_NOTE = "The rest does not fit here; see `index.html`.\n"


def render_summary(report: Report) -> str:
    """Blocks are in order of importance, so truncation removes the least important."""
    text = ""
    for block in _format_blocks(report):
        if len((text + block + TRUNCATION_NOTE).encode()) + 2 > MAX_BYTES:
            return text + TRUNCATION_NOTE
        text += block + "\n\n"
    return text.rstrip() + "\n"


def _escape_text(text: str) -> str:
    """Escapes Markdown as character references. U+2060 disables mentions and autolinks."""
    escaped = re.sub(r"[\\`*_\[\]<>&|~$]", lambda m: f"&#{ord(m[0])};", sanitize_line(text, 2000))
    return re.sub(r"(@|(?<!&)#|www|:(?=//))", "\\1&#8288;", escaped)


def _format_code(text: str, max_length: int = MAX_LINE_LENGTH) -> str:
    line = sanitize_line(text, max_length)
    if line and not re.search(r"[`|<\[]", line):
        return f"`{line}`"
    # These characters can break a code span in a table, and <code> content is parsed as Markdown.
    return "<code>" + re.sub(r"[^\w ,./=-]|_", lambda m: f"&#{ord(m[0])};", line) + "</code>"


def _format_blocks(report: Report) -> Iterator[str]:
    run = report.run
    yield f"## {SEVERITY_ICONS[report.severity]} kernelgold: {report.headline}"
    counts = (f"{n:,} {STATUS_LABELS[name].lower()}" for name, n in report.status_counts.items())
    names = [_format_code(n) for n in (run.commit and run.label, run.branch, run.machine) if n]
    if run.commit and run.context.dirty:
        names[0] += " with local edits"
    yield " · ".join((*names, format_timestamp(run), ", ".join(counts)))
    for note in (*report.error_reasons, *report.notes):
        yield f"> {_escape_text(note)}"

    # Fewer failures are listed if there are regressions, so that truncation cannot remove those.
    open_findings = report.get_findings("confirmed", "provisional")
    if failures := report.failures[: 5 if open_findings else MAX_FAILURES]:
        yield "### Failures"
        yield from map(_format_failure, failures)
        if omitted_count := len(report.failures) - len(failures):
            yield f"And {omitted_count:,} more in `index.html`."
    yield from map(_format_finding, open_findings[:MAX_FINDINGS])
    if others := open_findings[MAX_FINDINGS:] + report.findings[len(open_findings) :]:
        yield "### Other changes\n\n" + "\n".join(
            f"- {each.label}: {_escape_text(each.headline)}, {_escape_text(each.location)}"
            for each in others[:MAX_FINDINGS]
        )
    if omitted := others[MAX_FINDINGS:]:
        yield f"And {format_count(len(omitted), 'more finding')} in `index.html`."


def _format_failure(case: FailedCase) -> str:
    entry, name = case.entry, _format_code(case.key.name)
    lines = [f"- **{STATUS_LABELS[entry.status]}** {name}. {_escape_text(case.since_text)}."]
    for label, text in format_diagnosis(entry)[:3]:
        lines.append(f"  - {label}: {_escape_text(sanitize_line(text))}")
    if entry.reproduce:
        lines.append(f"  - Reproduce: {_format_code(entry.reproduce, MAX_COMMAND_LENGTH)}")
    return "\n".join(lines)


def _format_finding(finding: Finding) -> str:
    lines = [
        f"### {finding.label}: {_escape_text(finding.headline)}",
        "",
        _escape_text(" ".join((f"Seen {finding.location}.", *finding.notes))),
        "",
        "| series | change | before → after |",
        "| --- | --- | --- |",
    ]
    for change in finding.changes[:MAX_ROWS]:
        name = _format_code(change.series.key.name)
        lines.append(f"| {name} | {change.ratio_text} | {format_levels(change)} |")
    if omitted := finding.changes[MAX_ROWS:]:
        lines.append(f"| and {len(omitted):,} more | | |")
    if command := finding.primary.series.reproduce:
        lines += ["", f"Reproduce: {_format_code(command, MAX_COMMAND_LENGTH)}"]
    return "\n".join(lines)
