"""The short tables that ci/gpu writes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import geometric_mean
from typing import Any

from .jobs import Job, is_failure

Result = dict[str, Any]
OUTCOMES_WORST_FIRST = ["failed", "timed out", "not started", "passed"]
MAX_FAILURES_SHOWN = 10


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    lines = [header, ["---"] * len(header), *rows]
    return ["| " + " | ".join(map(str, line)) + " |" for line in lines] + [""]


def make_step_row(step: str, jobs: Sequence[Job]) -> list[object]:
    results = [result for job in jobs for result in job.read_results()]
    outcomes = {job.outcome for job in jobs}
    if outcomes == {"passed", "not started"}:
        outcomes = {"timed out"}
    outcome = min(outcomes, key=OUTCOMES_WORST_FIRST.index)
    return [
        step if jobs[0].required else f"{step}, as time allows",
        outcome,
        sum(result["status"] == "pass" for result in results),
        sum(map(is_failure, results)),
        sum(result["status"] == "unsupported" for result in results),
    ]


def format_ratios(ratios: Sequence[float]) -> str:
    return f"{geometric_mean(ratios):.2f}, min {min(ratios):.2f} ({len(ratios)})" if ratios else "-"


def make_speed_rows(results: Sequence[Result], engine: str) -> list[list[object]]:
    """Each ratio is over the problems that both sides timed."""
    timed = [result for result in results if "time_ns" in result]

    def get_key(result: Result) -> tuple[str, ...]:
        return result["suite"], result["case"], result["layout"]

    def get_rate(result: Result, field: str) -> float:
        return float(result[field] / result["time_ns"])

    cudnn = {get_key(result): result["time_ns"] for result in timed if result["engine"] == "cudnn"}
    copy_rates = [get_rate(result, "bytes") for result in timed if result["variant"] == "copy"]
    groups = defaultdict(list)
    for result in timed:
        if (result["engine"], result["variant"]) == (engine, ""):
            groups[result["suite"], result["op"], result["dtype"], result["layout"]].append(result)

    rows: list[list[object]] = []
    for (suite, op, dtype, layout), group in sorted(groups.items()):
        field, unit = ("operations", "GFLOP/s") if op == "conv" else ("bytes", "GB/s")
        rates = [get_rate(result, field) for result in group]
        has_copy = suite == "bandwidth" and copy_rates
        copy_ratios = [rate / geometric_mean(copy_rates) for rate in rates if has_copy]
        speedups = [
            cudnn[key] / result["time_ns"] for result in group if (key := get_key(result)) in cudnn
        ]
        rate_text = f"{geometric_mean(rates):,.1f} {unit}"
        rows.append(
            [
                suite,
                f"{op} {dtype} {layout}",
                rate_text,
                *map(format_ratios, (copy_ratios, speedups)),
            ]
        )
    return rows


def format_failures(jobs: Sequence[Job]) -> list[str]:
    lines = []
    for job in jobs:
        failures = list(filter(is_failure, job.read_results()))
        for result in failures:
            engine = ":".join(filter(None, [result["engine"], result["variant"]]))
            lines.append(f"- {engine} {result['case']} {result['layout']}: {result['message']}")
        if job.outcome == "failed" and not failures:
            last_lines = job.log.read_text(errors="replace").strip().splitlines()[-2:]
            lines.append(f"- {job.step}: {' '.join(last_lines)}")
    if len(lines) > MAX_FAILURES_SHOWN:
        lines[MAX_FAILURES_SHOWN:] = [f"- and {len(lines) - MAX_FAILURES_SHOWN} more"]
    return [line[:300] for line in lines]


def format_summary(jobs: Sequence[Job], engine: str) -> list[str]:
    steps = defaultdict(list)
    for job in jobs:
        steps[job.step].append(job)
    results = [result for job in jobs for result in job.read_results()]
    return [
        *format_table(
            ["step", "outcome", "passed", "failed", "unsupported"],
            (make_step_row(step, members) for step, members in steps.items()),
        ),
        *format_table(
            ["suite", "cases", engine, "speed over a copy's", "speed over cuDNN's"],
            make_speed_rows(results, engine),
        ),
        *format_failures(jobs),
    ]
