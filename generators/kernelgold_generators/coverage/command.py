"""The handler of the `coverage` request (server.py)."""

import dataclasses
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..files import create_directory, read_input_file, write_text
from ..keys import make_unknown_name_error
from ..lock import read_lock
from ..operators import OPERATORS
from ..operators.factors import Classes
from ..server import QueryFunction
from ..suite import hash_source, read_suite
from .combinations import classify_case
from .measurement import LEVELS, CoverageMeter, Gap, OperatorCoverage

FORMAT_VERSION = 1
MAX_GAPS = (12, 8, 4)  # The number of lines to print for each level.
MAX_CLASSES_PER_GAP = 8


def _iter_classes(path: Path, case_names: list[str] | None) -> Iterator[tuple[str, str, Classes]]:
    """Yields the operator, the SUITE/CASE name and the classes of each selected valid case."""
    try:
        cases = {case.name: case for case in read_suite(path).iter_cases()}
    except InputError:
        source_hash = read_lock(path.with_suffix(".lock")).source_hash
        if not source_hash or source_hash != hash_source(read_input_file(path)):
            raise
        # Another tool wrote the lock and the goldens (docs/golden-format.md).
        print(f"kernelgold: {path}: describes no cases; left out of the coverage", file=sys.stderr)
        return
    for name in cases if case_names is None else case_names:
        if name not in cases:
            raise make_unknown_name_error("case", name, cases)
        if not cases[name].violated_rule:
            yield cases[name].problem.op, f"{path.stem}/{name}", classify_case(cases[name])


def _format_gap(gap: Gap) -> str:
    context = "".join(f"{name} = {value}, " for name, value in gap.context.items())
    classes = " | ".join(map(str, gap.classes[:MAX_CLASSES_PER_GAP]))
    hidden_count = len(gap.classes) - MAX_CLASSES_PER_GAP
    return f"{context}{gap.factor} = {classes}" + f" | {hidden_count} more" * (hidden_count > 0)


def _iter_lines(coverage: OperatorCoverage) -> Iterator[str]:
    title = coverage.op + (f" on {coverage.engine}" if coverage.engine else "")
    if not coverage.case_count:
        yield f"{title}: no cases"
        return
    counts = (f"{n.covered:,} of {n.total:,} {level}" for level, n in coverage.counts.items())
    cases = f"{coverage.case_count:,} case{'s' * (coverage.case_count > 1)}"
    yield f"{title}: {cases}; {', '.join(counts)}"
    for context_size, (level, max_count) in enumerate(zip(LEVELS, MAX_GAPS, strict=True)):
        if gaps := [gap for gap in coverage.gaps if len(gap.context) == context_size]:
            yield f"  missing {level}:"
            yield from (f"    {_format_gap(gap)}" for gap in gaps[:max_count])
            if hidden_count := sum(len(gap.classes) for gap in gaps[max_count:]):
                yield f"    and {hidden_count:,} more"


def handle_coverage(
    _: QueryFunction,
    suites: list[dict[str, Any]],
    engines: dict[str, list[str]] | None = None,
    output: str | None = None,
    quiet: bool = False,
) -> None:
    """Each suite has a "file", and its "cases" or null, as in the `generate` request.

    `engines` maps a label to the SUITE/CASE names that the engine accepted. Unless `quiet`, the
    coverage of the selection and of each engine is printed. `output` is a file for it as JSON.
    """
    classified: dict[str, dict[str, Classes]] = {op: {} for op in OPERATORS}
    for item in suites:
        for op, name, classes in _iter_classes(Path(item["file"]), item["cases"]):
            classified[op][name] = classes
    results = []
    for op, cases in classified.items():
        if cases and OPERATORS[op].factor_model.factors:
            meter = CoverageMeter(OPERATORS[op])
            results.append(meter.measure_cases(list(cases.values()), None))
            for label, names in (engines or {}).items():
                accepted = [cases[name] for name in cases.keys() & names]
                results.append(meter.measure_cases(accepted, label))
    if not quiet:
        sections = ("\n".join(_iter_lines(result)) for result in results)
        print("\n\n".join(sections) or "The selection has no valid cases.", flush=True)
    if output:
        create_directory(Path(output).parent)
        document = {"format": FORMAT_VERSION, "coverage": list(map(dataclasses.asdict, results))}
        write_text(Path(output), json.dumps(document) + "\n")
