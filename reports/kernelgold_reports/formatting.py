"""Number and text formatting shared by the page, the summary and the terminal output."""

import re

from .history.runs import Run

TIME_UNITS = (("s", 1e9), ("ms", 1e6), ("µs", 1e3), ("ns", 1.0))
MAX_LINE_LENGTH = 400


def format_number(value: float) -> str:
    """Uses three significant digits and no exponent."""
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}" if value else "0"


def format_duration(nanoseconds: float) -> str:
    unit, scale = next((pair for pair in TIME_UNITS if nanoseconds >= pair[1]), TIME_UNITS[-1])
    return f"{format_number(nanoseconds / scale)} {unit}"


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_ratio(ratio: float, metric: str) -> str:
    """For example, `5.2% slower`, `2.4× faster` or `3.0× more error`."""
    factor = max(ratio, 1 / ratio)
    text = f"{factor:.1f}×" if factor < 10 else f"{factor:,.0f}×"
    if metric == "accuracy":
        return f"{text} {'more' if ratio > 1 else 'less'} error"
    percent = abs(ratio - 1) * 100
    text = text if factor >= 1.95 else f"{percent:.1f}%" if percent < 9.95 else f"{percent:.0f}%"
    return f"{text} {'slower' if ratio > 1 else 'faster'}"


def format_timestamp(run: Run) -> str:
    return f"{run.timestamp:%Y-%m-%d %H:%M} UTC"


def sanitize_line(text: str, max_length: int = MAX_LINE_LENGTH) -> str:
    """Replaces line breaks and terminal control characters, and truncates to `max_length`."""
    line = re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+", " ", text).strip()
    return line if len(line) <= max_length else line[: max_length - 1] + "…"
