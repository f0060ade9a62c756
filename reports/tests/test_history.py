"""Recording, merging and pruning runs."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest


def list_commits(points):
    return list({point["run"]: point["commit"] for point in points}.values())


def split_shards(document, count):
    return [
        document
        | {
            "context": document["context"] | {"shard": {"index": index + 1, "count": count}},
            "results": document["results"][index::count],
        }
        for index in range(count)
    ]


def test_point_survives_a_round_trip(project):
    document = project.make_results()
    project.record_results(document)
    entry, point = document["results"][0], project.export_points()[0]
    assert (point["time_ns"], point["low_ns"]) == (entry["time_ns"], entry["timing"]["low_ns"])
    assert (point["error_rms"], point["time"]) == (0.12, "2026-01-02T00:00:00Z")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_recording_is_idempotent(project, encoding):
    document = project.make_results()
    project.record_results(document)
    before = project.history.read_bytes()
    copy = project.directory / "copy.json"
    copy.write_text(json.dumps(document, indent=2), encoding)
    assert project.run_command("record", copy) == 0
    assert project.history.read_bytes() == before


def test_runs_are_ordered_by_time_then_insertion(project):
    project.record_results(project.make_results(time="2026-05-01T03:00:00+03:00"))
    project.record_results(project.make_results(time="2026-04-01T00:00:00Z"))
    project.record_results(project.make_results(time="2026-05-01T00:00:00Z"))
    assert list_commits(project.export_points()) == ["c2", "c1", "c3"]


def test_two_runs_of_one_commit_stay_separate(project):
    project.record_runs(2, commit="same", time="2026-01-01T00:00:00Z")
    assert list_commits(project.export_points()) == ["same", "same"]


def test_shards_merge_in_any_order_and_gate_until_complete(project):
    first, second, third = split_shards(project.make_results(), 3)
    project.record_results(third, "--time", "2026-01-02T01:00:00Z")
    project.record_results(first)
    report = project.run_report()
    assert report.status == 1
    assert "Shard 2 of 3 not recorded" in report.summary
    project.record_results(second)
    assert project.run_report().status == 0
    assert (len(project.export_points()), list_commits(project.export_points())) == (12, ["c1"])


def test_later_run_of_the_same_commit_does_not_supply_a_missing_shard(project):
    project.record_results(split_shards(project.make_results(commit="same"), 2)[0])
    project.record_results(split_shards(project.make_results(commit="same"), 2)[1])
    report = project.run_report()
    assert report.status == 1 and "Shard 1 of 2 not recorded" in report.summary


def test_concurrent_processes_record_all_shards(project):
    shards = split_shards(project.make_results(), 4)
    command = [sys.executable, "-m", "kernelgold_reports", "record", "--history", project.history]
    processes = [
        subprocess.Popen([*command, project.write_file(shard, f"{index}.json")])
        for index, shard in enumerate(shards)
    ]
    assert [process.wait() for process in processes] == [0] * 4
    assert (len(project.export_points()), list_commits(project.export_points())) == (12, ["c1"])


@pytest.mark.parametrize(
    ("corrupt", "cause"),
    [
        (lambda text: text[:200], "truncated JSON"),
        (lambda text: "", "invalid or truncated JSON"),
        (lambda text: "[1]", "neither"),
        (lambda text: "[" * 100_000, "recursion"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "newer"),
        (lambda text: text.replace('"pass"', '"fine"'), "$.results[0].status"),
        (lambda text: text.replace("2026-01-04T", "4 Jan "), "ISO 8601"),
        (lambda text: text.replace("case01", "case00"), "two results for suite/case00"),
    ],
)
def test_invalid_file_is_named_and_nothing_is_recorded(project, capsys, corrupt, cause):
    project.record_runs(1)
    before = project.history.read_bytes()
    valid, invalid = project.write_file(project.make_results()), project.directory / "invalid.json"
    invalid.write_text(corrupt(json.dumps(project.make_results())))
    assert project.run_command("record", valid, invalid) == 2
    error = capsys.readouterr().err
    assert error.startswith(f"kernelgold: {invalid}: ")
    assert cause in error
    assert project.history.read_bytes() == before


@pytest.mark.parametrize(
    ("statement", "cause"),
    [("PRAGMA user_version = 2", "newer"), ("PRAGMA application_id = 7", "not a kernelgold")],
)
def test_unsupported_database_is_not_modified(project, capsys, statement, cause):
    project.record_runs(1)
    with closing(sqlite3.connect(project.history)) as database:
        database.execute(statement)
    before = project.history.read_bytes()
    assert project.run_command("record", project.write_file(project.make_results())) == 2
    assert project.run_command("report", "--out", project.out) == 2
    assert capsys.readouterr().err.count(cause) == 2
    assert project.history.read_bytes() == before


def test_missing_inputs_are_named(project, capsys):
    assert project.run_command("report") == 2
    assert project.run_command("record", "absent.json") == 2
    project.record_runs(1)
    assert project.run_command("report", "--branch", "nowhere") == 2
    error = capsys.readouterr().err
    assert all(text in error for text in ("no history", "absent.json: No such", "'nowhere'"))


@pytest.mark.parametrize(
    ("command", "option", "value"),
    [("record", "--keep", "1.5"), ("record", "--commit", "\udcff"), ("report", "--threshold", "0")],
)
def test_invalid_option_is_named_with_its_value(project, capsys, command, option, value):
    with pytest.raises(SystemExit, match="2"):
        project.run_command(command, option, value)
    assert f"{option}: {value!r} is not" in capsys.readouterr().err


def test_pruning_keeps_the_latest_runs_of_each_branch(project):
    project.record_runs(5)
    project.record_runs(1, branch="feature")
    assert project.run_command("record", "--keep", "2") == 0
    assert list_commits(project.export_points()) == ["c4", "c5", "c6"]
    assert project.run_command("record", "--keep-since", "2026-01-06") == 0
    assert list_commits(project.export_points()) == ["c5", "c6"]
    assert project.run_report().status == 0


def set_machine(shard, name):
    return shard | {"context": shard["context"] | {"machine": {"name": name}}}


def test_shards_on_different_machines_form_one_run_group(project):
    first, second, third = split_shards(project.make_results(commit=""), 3)
    project.record_results(set_machine(first, "a"))
    project.record_results(set_machine(third, "b"))
    assert project.run_report().summary.count("Shard 2 of 3 not recorded") == 1
    second["results"][0]["status"] = "fail"
    project.record_results(set_machine(second, "c"))
    summary = project.run_report("--machine", "a").summary
    assert "1 case failed" in summary and "not recorded" not in summary


def test_shard_of_another_job_does_not_supply_a_missing_shard(project):
    first, second = split_shards(project.make_results(), 2)
    second["context"]["shard"]["job"] = "other cases"
    project.record_results(first)
    project.record_results(second)
    report = project.run_report()
    assert report.status == 1 and "Shard 1 of 2 not recorded" in report.summary


def test_complete_rerun_does_not_join_an_incomplete_group(project):
    context = {"commit": "same", "time": "2026-01-01T01:00:00Z"}
    project.record_results(split_shards(project.make_results(**context), 2)[1])
    rerun = split_shards(project.make_results(**context | {"time": "2026-01-01T02:00:00Z"}), 2)
    files = [project.write_file(shard, f"{index}.json") for index, shard in enumerate(rerun)]
    assert project.run_command("record", *files) == 0
    assert project.run_report().status == 0


@pytest.mark.parametrize("machine", ["box", "another"])
def test_interrupted_shard_fails_the_gate_until_retried(project, machine):
    first, second = split_shards(project.make_results(), 2)
    project.record_results(first)
    killed = {"context": second["context"] | {"interrupted": True}, "results": []}
    project.record_results(set_machine(second | killed, machine))
    report = project.run_report()
    assert report.status == 1 and "was interrupted" in report.summary
    project.record_results(second)
    assert project.run_report().status == 0


def test_empty_shard_counts_as_recorded(project):
    first, second = split_shards(project.make_results(), 2)
    project.record_results(first)
    project.record_results(set_machine(second | {"results": []}, "idle"))
    assert project.run_report().status == 0
