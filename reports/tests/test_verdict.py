"""Runs that prove less than they should must fail the gate, and narrower runs must not."""

import pytest

UNAVAILABLE = {"engine": "gpu", "available": False, "reason": "no driver"}


def set_status(document, status, indices):
    for index in indices:
        entry = document["results"][index]
        entry["status"] = status
        for field in ("time_ns", "timing", "accuracy"):
            entry.pop(field, None)
    return document


def keep_cases(document, start, stop):
    return document | {"results": document["results"][start:stop]}


def accept_commit(project, commit, fields='metric = "support"'):
    text = f'[[accept]]\ncommit = "{commit}"\nreason = "Removed on purpose"\n{fields}'
    (project.directory / "kernelgold-accepted.toml").write_text(text)


@pytest.mark.parametrize("cache", ["warm", "cold"])
def test_declining_cases_that_passed_fails_until_accepted(project, cache):
    first = project.make_results()
    for entry in first["results"]:
        entry["timing"]["cache"] = cache
    project.record_results(first)
    for _ in range(2):
        project.record_results(set_status(project.make_results(), "unsupported", range(10)))
        report = project.run_report()
        assert report.status == 1
        assert "cpu declines 10 cases that passed before c2" in report.summary
    for fields in ("up_to = 1.2", 'metric = "time"', 'series = "case00"'):
        accept_commit(project, "c2", fields)
        assert project.run_report().status == 1
    accept_commit(project, "c2")
    assert project.run_report().status == 0


def test_narrower_changed_or_inherited_cases_are_no_lost_support(project):
    project.record_runs(1)
    project.record_results(keep_cases(project.make_results(), 0, 2))
    assert project.run_report().status == 0
    changed = set_status(project.make_results(), "unsupported", (0, 1))
    changed["results"][0]["golden"] = "g2"
    changed["results"][1]["invalid"] = True
    project.record_results(changed)
    assert project.run_report().status == 0
    for branch, status in (("main", 1), ("feature", 0)):
        project.record_results(set_status(project.make_results(branch=branch), "unsupported", [5]))
        assert project.run_report().status == status


@pytest.mark.parametrize("fields", [{"engine": "gpu"}, {"engine": "gpu", "chain": "gpu+cpu"}])
def test_engine_that_became_unavailable_fails_until_accepted(project, fields):
    project.record_runs(1, engines=[UNAVAILABLE])
    assert project.run_report().status == 0
    available = project.make_results()
    available["results"][0] |= fields
    project.record_results(available)
    project.record_runs(1)  # It is not selected.
    assert project.run_report().status == 0
    project.record_runs(2, engines=[UNAVAILABLE])
    report = project.run_report()
    assert report.status == 1
    assert "gpu passed 1 case, and is unavailable since c4 (no driver)" in report.summary
    accept_commit(project, "c4")
    assert project.run_report().status == 0


def test_rejecting_invalid_problems_verifies_nothing(project):
    document = set_status(project.make_results(), "unsupported", range(1, 12))
    document["results"][0]["invalid"] = True
    project.record_results(document)
    assert project.run_report().status == 1


@pytest.mark.parametrize(("required", "status"), [(["cpu", "gpu"], 0), (["gpu"], 1)])
def test_named_engine_must_verify_a_case_in_some_shard(project, required, status):
    for index in (1, 2):
        shard = {"index": index, "count": 2, "job": "j", "required": [required]}
        document = project.make_results(commit="tip", time="2026-01-01", shard=shard)
        document = keep_cases(document, 2 * index, 2 * index + 2)
        set_status(document, "unsupported", range(index))["results"][0]["engine"] = "gpu"
        project.record_results(document)
    assert project.run_report().status == status


@pytest.mark.parametrize("context", [{}, {"interrupted": True}])
def test_later_file_of_a_commit_does_not_hide_an_earlier_one(project, context):
    first = project.make_results(commit="tip", **context)
    project.record_results(keep_cases(set_status(first, "fail", () if context else [0]), 0, 6))
    second = keep_cases(project.make_results(commit="tip"), 6, 12)
    project.record_results(second)
    assert project.run_report().status == project.run_report("--machine", "box").status == 1
    assert project.run_report("--run", project.write_file(second)).status == 0
    retry = keep_cases(project.make_results(commit="tip"), 0, 6)
    for entry in retry["results"][:1]:
        entry["timing"]["cache"] = "cold" if not context else "warm"
    project.record_results(retry)
    assert project.run_report().status == 0


def test_later_check_hides_neither_a_regression_nor_a_failure_during_timing(project):
    def record_check():
        project.record_results(set_status(project.make_results(commit="tip"), "pass", range(12)))

    project.record_runs(10)
    project.scale_times(1.3, "case03")
    project.record_runs(2, commit="tip")
    record_check()
    assert "1 confirmed regression" in project.run_report().summary
    failed = set_status(project.make_results(commit="tip"), "fail", [0])
    failed["results"][0]["reproduce"] = "kernelgold bench suite"
    project.record_results(failed)
    record_check()
    assert "1 case failed" in project.run_report().summary


def test_failure_with_discarded_edits_does_not_count_for_the_commit(project):
    project.record_results(set_status(project.make_results(commit="tip", dirty=True), "fail", [0]))
    project.record_results(keep_cases(project.make_results(commit="tip"), 6, 12))
    assert project.run_report().status == 0


@pytest.mark.parametrize("arguments", [(), ("--keep", 1)])
def test_run_with_a_future_time_does_not_hide_newer_runs(project, arguments):
    project.record_runs(1)
    project.record_runs(1, time="2999-01-01")
    project.record_results(set_status(project.make_results(), "crash", [0]), *arguments)
    assert project.run_report().status == 1


def test_new_unit_of_worst_case_scores_is_no_accuracy_change(project):
    def record_runs(count, rms_limit):
        for _ in range(count):
            document = project.make_results()
            for index, entry in enumerate(document["results"]):
                entry["accuracy"] |= {"max_limit": 16, "rms_limit": 2 if index else rms_limit}
            project.record_results(document)

    record_runs(4, rms_limit=16)
    project.errors["case00"] *= 20
    record_runs(3, rms_limit=3.5)
    assert project.run_report().changes == []
    project.errors["case00"] *= 2
    record_runs(2, rms_limit=3.5)
    assert project.run_report().kinds == {("regression", "c8")}


def test_acceptance_file_above_the_working_directory_needs_a_checkout(project, monkeypatch):
    project.record_runs(1)
    project.record_results(set_status(project.make_results(), "unsupported", [0]))
    accept_commit(project, "c2")
    (project.directory / "build").mkdir()
    monkeypatch.chdir("build")
    assert project.run_report().status == 1
    (project.directory / ".git").mkdir()
    assert project.run_report().status == 0
