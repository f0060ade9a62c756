"""Times `record`, `report` and the opening of the page on a history with many runs and series.

    python reports/benchmarks/scale.py DIR [--series 5000] [--runs 365]

The history is built in DIR by the first invocation and then reused. In it, some series step every
seven runs, all series step twice, 2% of the series drift, and 5% of the runs are under load.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from kernelgold_reports.__main__ import main as run_cli
from playwright.sync_api import sync_playwright
from synthetic import SyntheticProject


def build_history(directory, series_count, run_count):
    project, file = SyntheticProject(series_count), directory / "results.json"
    for run in range(run_count + 1):
        rng = project.rng
        if run % 7 == 6:
            project.times[rng.choice(series_count, series_count // 50)] *= rng.choice([0.8, 1.1])
            project.errors[rng.choice(series_count, 5)] *= 3
        if run in (run_count // 3, 2 * run_count // 3):
            project.times *= 1.1
        project.times[::50] *= 1.001
        load = 1.5 if rng.random() < 0.05 else 1
        file.write_text(json.dumps(project.make_results(run, load)))
        if run < run_count:
            run_cli(["record", str(file), "--history", str(directory / "building.sqlite")])
    (directory / "building.sqlite").rename(directory / "history.sqlite")


def time_command(*arguments):
    start = time.perf_counter()
    command = [sys.executable, "-m", "kernelgold_reports", *arguments]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0
    print(f"{arguments[0]}: {time.perf_counter() - start:.2f} s, {usage.ru_maxrss / 1024:.0f} MB")


def time_page_load(path):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start = time.perf_counter()
        page.goto(path.resolve().as_uri())
        page.wait_for_selector("#case-table tbody tr", state="attached")
        print(f"page: usable after {time.perf_counter() - start:.2f} s", end="")
        page.locator(".chart:visible").first.scroll_into_view_if_needed()
        page.wait_for_selector(".main-svg", state="attached")
        print(f", first chart after {time.perf_counter() - start:.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path)
    parser.add_argument("--series", type=int, default=5000)
    parser.add_argument("--runs", type=int, default=365)
    arguments = parser.parse_args()
    directory = arguments.directory
    directory.mkdir(parents=True, exist_ok=True)
    if not (directory / "history.sqlite").exists():
        build_history(directory, arguments.series, arguments.runs)

    history = shutil.copy(directory / "history.sqlite", directory / "copy.sqlite")
    os.sync()  # Otherwise `record` would wait for the copy to reach the disk.
    time_command("report", "--history", history, "--out", directory / "report")
    time_command("record", "--history", history, directory / "results.json")
    time_page_load(directory / "report" / "index.html")
    report_bytes = sum(path.stat().st_size for path in (directory / "report").rglob("*"))
    print(f"history {history.stat().st_size / 1e6:.0f} MB, report {report_bytes / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
