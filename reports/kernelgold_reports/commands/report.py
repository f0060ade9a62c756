"""`kernelgold report`."""

import os
import sqlite3
from argparse import Namespace
from pathlib import Path

from .. import acceptance
from ..changes import DEFAULT_THRESHOLD_PERCENT
from ..errors import InputError
from ..history.database import open_transaction
from ..history.export import export_points
from ..history.result_file import Overrides, read_result_file
from ..history.runs import Run, find_run_id, get_main_branches, load_runs
from ..page.coverage_file import read_coverage_file
from ..page.page import write_page
from ..report import Scope, build_report, load_machines
from ..staging import stage_outputs
from ..text.changes_json import render_changes
from ..text.console import format_annotations, format_terminal_lines
from ..text.summary import render_summary


def run_command(arguments: Namespace) -> int:
    coverage = read_coverage_file(arguments.coverage) if arguments.coverage else []
    with open_transaction(arguments.history, write=False) as database:
        if arguments.export:
            if arguments.export.resolve() == arguments.history.resolve():
                raise InputError(arguments.export, "--export is the same file as --history")
            export_points(database, arguments.export)
            print(arguments.export)
            return 0
        accepted_path = arguments.accepted or acceptance.find_file(Path.cwd())
        acceptances = acceptance.read_file(accepted_path) if accepted_path else []
        runs = load_runs(database, arguments.main_branch)
        selected = _select_run(database, runs, arguments)
        scope: Scope = "run" if arguments.run else "machine" if arguments.machine else "commit"
        machines = load_machines(database, runs, selected, scope)
    report = build_report(machines, acceptances, arguments.threshold or DEFAULT_THRESHOLD_PERCENT)

    with stage_outputs(arguments.out) as directory:
        (directory / "changes.json").write_bytes(render_changes(report.changes))
        (directory / "summary.md").write_text(render_summary(report), "utf-8")
        page_path = arguments.out / write_page(report, directory, coverage).name
    annotations = format_annotations(report) if os.environ.get("GITHUB_ACTIONS") == "true" else []
    print(*annotations, *format_terminal_lines(report), page_path, sep="\n")
    return int(arguments.gate and report.severity == "error")


def _select_run(database: sqlite3.Connection, runs: list[Run], arguments: Namespace) -> Run:
    filters = []
    if arguments.run:
        run_id = find_run_id(database, read_result_file(arguments.run, Overrides()).digest)
        runs = [run for run in runs if run.id == run_id]
        filters.append(f"--run {arguments.run}")
    if arguments.machine:
        runs = [run for run in runs if run.machine == arguments.machine]
        filters.append(f"--machine {arguments.machine!r}")
    if arguments.branch:
        is_main = arguments.branch in get_main_branches(arguments.main_branch)
        runs = [run for run in runs if run.branch == ("" if is_main else arguments.branch)]
        filters.append(f"--branch {arguments.branch!r}")
    if not runs:
        cause = f"no run matches {' '.join(filters)}" if filters else "contains no runs"
        raise InputError(arguments.history, cause)
    return runs[-1]
