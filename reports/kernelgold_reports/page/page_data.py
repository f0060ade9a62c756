"""Builds the data for the page's scripts: an embedded index, and trends loaded on demand."""

import base64
import math
import zlib
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from ..changes import Change
from ..detection.arrays import Floats, compact_rows, get_median, get_quantile
from ..failures import STATUS_LABELS, format_diagnosis
from ..findings import STATE_LABELS, format_levels, get_sort_rank, get_state
from ..formatting import format_duration, format_timestamp
from ..history.timeline import MEASUREMENTS, Timeline
from ..report import MachineReport, Report
from ..results import STATUSES, Entry

SERIES_PER_CHUNK = 50  # About 250 KB with a year of runs.
SPARKLINE_RUNS = 30
PLANES = (*MEASUREMENTS, "status", "new_golden")


def build_index(report: Report) -> dict[str, object]:
    indices = {machine.timeline: index for index, machine in enumerate(report.machines)}
    # The offset of each machine's rows in the page's list of all series.
    offsets = [0, *accumulate(len(machine.timeline.series) for machine in report.machines)]
    return {
        "seriesPerChunk": SERIES_PER_CHUNK,
        "planes": PLANES,
        "statuses": STATUSES,
        "statusLabels": STATUS_LABELS,
        "machines": [_describe_machine(machine) for machine in report.machines],
        "failures": [(case.key.name, case.since_text) for case in report.failures],
        "findings": [
            {
                "machineIndex": indices[finding.primary.timeline],
                "run": finding.primary.point.first_after,
                "state": finding.state,
                "text": f"{finding.label}: {finding.headline}",
                "members": [offsets[indices[c.timeline]] + c.point.row for c in finding.changes],
            }
            for finding in report.findings
        ],
    }


def _describe_machine(machine: MachineReport) -> dict[str, object]:
    timeline, disturbed = machine.timeline, machine.disturbed_columns
    # Each series shows its latest change among those of the highest priority.
    changes = [change for change in machine.changes if change.kind != "machine"]
    changes.sort(key=lambda change: (-get_sort_rank(get_state(change)), change.point.first_after))
    change_by_row = {change.point.row: change for change in changes}
    times, errors = (
        _round_values(machine.get_reported_values(n)) for n in ("time_ns", "error_rms")
    )
    columns = [column for column in reversed(range(len(timeline.runs))) if column not in disturbed]
    recent_times = compact_rows(timeline.values["time_ns"][:, columns])[:, :SPARKLINE_RUNS]
    sparklines = _encode_sparklines(recent_times[:, ::-1])

    all_series = []
    for row, series in enumerate(timeline.series):
        entry, key = machine.entries.get(row), series.key
        fields: dict[str, object] = {
            "name": key.name,
            "title": key.title,
            "settings": key.settings,
            "engine": key.engine,
            "op": series.op,
            "status": entry and entry.status,
            "time": times[row],
            "error": errors[row],
            "sparkline": sparklines[row],
        }
        if entry and times[row] and entry.operations > 0 and entry.bytes >= 1:
            ratios = entry.operations / np.array([entry.time_ns, entry.bytes])
            fields["gflops"], fields["intensity"] = _round_values(ratios)
        if row in change_by_row:
            fields["change"] = _summarize_change(change_by_row[row])
        all_series.append({name: value for name, value in fields.items() if value is not None})
    return {
        "name": machine.run.machine,
        "runs": [
            {"label": run.label, "timestamp": format_timestamp(run), "branch": run.branch}
            | {"tick": run.label[:12] if run.commit else f"{run.timestamp:%H:%M:%S}"}
            | {"disturbed": column in disturbed}
            for column, run in enumerate(timeline.runs)
        ],
        "series": all_series,
        "overall": _compute_overall_trends(timeline),
        "probes": machine.run.context.probes if machine.entries else [],
    }


def _round_values(values: Floats) -> list[float | None]:
    return [float(f"{value:.5g}") if math.isfinite(value) else None for value in values.tolist()]


def _encode_sparklines(times: Floats) -> list[str]:
    """Encodes each time as `a` to `z`. The range is at least 20%, so that noise appears flat."""
    logs = np.log(times)
    low, high = get_quantile(logs, 0), get_quantile(logs, 1)
    heights = (logs - ((low + high) / 2)[:, None]) / np.maximum(high - low, 0.2)[:, None]
    letters = np.nan_to_num(heights * 25 + ord("a") + 13).astype(np.uint8)
    return [row.tobytes().strip(b"\0").decode() for row in letters]


def _compute_overall_trends(timeline: Timeline) -> dict[str, list[float | None]]:
    """Returns each engine's geometric mean time and the calibration, in percent of the median."""
    engine_rows: dict[str, list[int]] = defaultdict(list)
    for row, series in enumerate(timeline.series):
        engine_rows[series.key.engine or "all benchmarks"].append(row)
    times = timeline.values["time_ns"]
    trends = {name: _compute_chained_index(times[rows]) for name, rows in engine_rows.items()}
    threads = max((series.key.threads for series in timeline.series), default=0)
    trends["calibration"] = np.log([run.get_calibration(threads)[0] for run in timeline.runs])
    return {
        name: _round_values(100 * np.exp(trend - get_median(trend)))
        for name, trend in sorted(trends.items(), key=lambda item: item[0] == "calibration")
        if not np.isnan(trend).all()
    }


def _compute_chained_index(times: Floats) -> Floats:
    """Compares each series with its previous value, so adding or removing one has no effect."""
    trend = np.full(times.shape[1], np.nan)
    offsets = np.full(len(times), np.nan)
    level = 0.0
    for run, logs in enumerate(np.log(times.T)):
        is_measured = ~np.isnan(logs)
        if (has_previous := is_measured & ~np.isnan(offsets)).any():
            level = float(np.mean(logs[has_previous] - offsets[has_previous]))
        if is_measured.any():
            offsets[is_measured] = logs[is_measured] - level
            trend[run] = level
    return trend


def build_chunks(machine: MachineReport) -> Iterator[dict[str, object]]:
    """Yields deflated float32 points, indexed [series][plane][run], and each series' details."""
    timeline = machine.timeline
    planes: list[NDArray[np.generic]] = [*timeline.values.values()]
    planes += [timeline.status, timeline.find_trait_changes("golden")]
    changes: dict[int, list[dict[str, object]]] = defaultdict(list)
    for change in machine.changes:
        changes[change.point.row].append(_describe_change(change))
    for start in range(0, len(timeline.series), SERIES_PER_CHUNK):
        rows = range(start, min(start + SERIES_PER_CHUNK, len(timeline.series)))
        points = np.stack([plane[start : rows.stop] for plane in planes], axis=1).astype("<f4")
        # Five digits exceed a chart's resolution, and the zeroed low byte compresses well.
        rounded = (points.view("<u4") + 0x80) & 0xFFFFFF00
        yield {
            "points": base64.b64encode(zlib.compress(rounded.astype("<u4").tobytes(), 1)).decode(),
            "series": [
                {"changes": changes[row], "reproduce": timeline.series[row].reproduce}
                | (_describe_entry(machine.entries[row]) if row in machine.entries else {})
                for row in rows
            ],
        }


def _summarize_change(change: Change) -> dict[str, object]:
    state = get_state(change)
    return {
        "ratio": round(change.ratio, 4),
        "ratioText": change.ratio_text,
        "state": state,
        "label": STATE_LABELS[state],
    }


def _describe_change(change: Change) -> dict[str, object]:
    point = change.point
    return _summarize_change(change) | {
        "measurement": change.measurement,
        "runs": (point.last_before, point.first_after, point.end, point.earliest, point.latest),
        "levelsText": format_levels(change),
    }


def _describe_entry(entry: Entry) -> dict[str, object]:
    fields = [(name.replace("_", " "), _format_value(value)) for name, value in entry.plan.items()]
    fields += [(f"declined by {each.engine}", each.reason) for each in entry.skipped_engines]
    if entry.chain:
        fields.append(("ran on", entry.engine_label))
    if timing := entry.timing:
        phases = {
            "preparation": timing.prepare_ns,
            "first run": timing.first_run_ns,
            "transfers": timing.transfer_ns,
        }
        fields += [(name, format_duration(time)) for name, time in phases.items() if time]
        if timing.roofline_fraction:
            fields.append(("share of the machine's limit", f"{timing.roofline_fraction:.0%}"))
    if entry.golden:
        fields.append(("golden", entry.golden))
    details: dict[str, object] = {"fields": fields, "accuracy": entry.accuracy}
    if entry.reproduce:
        details["reproduce"] = entry.reproduce
    if entry.status != "pass":
        details["diagnosis"] = format_diagnosis(entry)
        details["heatMap"] = entry.failure and entry.failure.heat_map
    return details


def _format_value(value: object) -> str:
    return ("yes" if value else "no") if isinstance(value, bool) else str(value)
