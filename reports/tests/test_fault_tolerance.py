"""A full disk, a kill or a concurrent process causes no data loss."""

import fcntl
import os
import resource
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from kernelgold_reports.history.database import open_transaction
from kernelgold_reports.history.result_file import MAX_FILE_BYTES
from kernelgold_reports.staging import STAGING_DIRECTORY, stage_outputs


def start_command(project, *arguments, limit=None):
    command = [sys.executable, "-m", "kernelgold_reports", *arguments, "--history", project.history]
    set_limit = limit and (lambda: resource.setrlimit(limit[0], (limit[1], limit[1])))
    return subprocess.Popen(command, preexec_fn=set_limit, stderr=subprocess.PIPE, text=True)


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("arguments", "expected_path"),
    [
        (["record", "results.json"], "history.sqlite"),
        (["report", "--out", "report"], "report"),
        (["report", "--export", "report/points.csv"], "report"),
    ],
)
def test_failed_write_preserves_existing_files(project, arguments, expected_path):
    project.record_runs(3)
    project.run_report()
    assert project.run_command("report", "--export", "report/points.csv") == 0
    project.record_runs(1)
    project.write_file(project.make_results())
    before = read_files(project.directory)
    process = start_command(project, *arguments, limit=(resource.RLIMIT_FSIZE, 3000))
    assert f"{expected_path}: " in process.communicate()[1]
    assert process.returncode == 2
    assert read_files(project.directory) == before


def test_concurrent_reports_replace_leftovers_of_a_killed_report(project):
    project.record_runs(3)
    project.run_report()
    expected = read_files(project.out)
    (project.out / STAGING_DIRECTORY / "new").mkdir(parents=True)
    (project.out / STAGING_DIRECTORY / "new/summary.md").write_text("trunca")
    (project.out / "index-files/trends-0-9.js").write_text("of a larger history")
    processes = [start_command(project, "report", "--out", project.out) for _ in range(2)]
    assert [process.communicate()[1] for process in processes] == ["", ""]
    assert read_files(project.out) == expected


def test_output_directory_is_locked_while_staging(tmp_path):
    """The processes of the previous test need not overlap, so they do not prove this."""
    descriptor = os.open(tmp_path, os.O_RDONLY)
    with stage_outputs(tmp_path), pytest.raises(BlockingIOError):
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    os.close(descriptor)


def test_write_transaction_locks_out_other_writers(project):
    project.record_runs(1)
    with (
        open_transaction(project.history, write=True) as database,
        closing(sqlite3.connect(project.history, timeout=0)) as other,
    ):
        with pytest.raises(sqlite3.OperationalError, match="locked"):
            other.execute("BEGIN IMMEDIATE")
        # A second `record` must wait for at least the duration of a large export.
        assert database.execute("PRAGMA busy_timeout").fetchone()[0] >= 60_000


def test_oversized_file_is_rejected_without_reading_it(project):
    with (project.directory / "huge.json").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    process = start_command(project, "record", "huge.json", limit=(resource.RLIMIT_DATA, 200 << 20))
    expected = "kernelgold: huge.json: size of 1073741825 bytes exceeds the limit of 1 GiB\n"
    assert process.communicate()[1] == expected


def test_export_cannot_overwrite_the_history(project):
    project.history = project.directory / "history.json"
    project.record_runs(1)
    assert project.run_command("report", "--export", "history.json") == 2
    assert len(project.export_points()) == 12
