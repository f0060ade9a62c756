"""End-to-end tests from recorded runs to changes.json and the exit status of `--gate`."""

import pytest


def test_regression_is_provisional_until_the_next_run_confirms_it(project):
    project.record_runs(10)
    assert project.run_report().changes == []
    project.scale_times(1.2, "case03")
    for provisional in (True, False):
        project.record_runs(1)
        report = project.run_report()
        (change,) = report.changes
        assert change["series"] == "suite/case03 cpu f32 nchw 2t @box"
        assert (change["metric"], change["kind"], change["commit"]) == ("time", "regression", "c11")
        assert change["ratio"] == pytest.approx(1.2, abs=0.03)
        assert (change["provisional"], report.status) == (provisional, int(not provisional))
    assert "kernelgold run --filter case03" in report.summary
    assert project.run_command("report", "--out", project.out) == 0


def test_single_slow_run_is_not_a_change(project):
    project.record_runs(10)
    project.scale_times(1.5)
    project.record_runs(1)
    project.scale_times(1 / 1.5)
    project.record_runs(1)
    assert project.run_report().changes == []


@pytest.mark.parametrize("cases", [(), ("case03",)])
def test_run_that_reverts_a_regression_passes(project, cases):
    project.record_runs(10)
    project.scale_times(1.08, *cases)
    project.record_runs(5)
    assert project.run_report().status == 1
    project.scale_times(1 / 1.08, *cases)
    project.record_runs(1)
    assert project.run_report().status == 0


@pytest.mark.parametrize(("probes", "kind"), [(True, "regression"), (False, "whole_run")])
def test_commit_that_slows_all_cases_is_one_finding(project, probes, kind):
    project.record_runs(10, probes=probes)
    project.scale_times(1.1)
    project.record_runs(2, probes=probes)
    report = project.run_report()
    assert (report.status, report.kinds, len(report.changes)) == (1, {(kind, "c11")}, 12)
    assert report.summary.count("###") == 1


@pytest.mark.parametrize("loaded_runs", [1, 2, 6])
def test_machine_load_is_not_a_regression(project, loaded_runs):
    project.record_runs(10)
    for load, run_count in ((1.6, loaded_runs), (1, 1), (1, 3)):
        project.record_runs(run_count, load=load)
        report = project.run_report()
        assert report.status == 0
        assert {change["kind"] for change in report.changes} <= {"machine"}


@pytest.mark.parametrize("loaded_runs", [1, 2, 6])
def test_machine_load_does_not_mask_a_simultaneous_regression(project, loaded_runs):
    project.record_runs(10)
    project.scale_times(1.1)
    project.record_runs(loaded_runs, load=1.6)
    project.record_runs(3)
    report = project.run_report()
    assert report.status == 1
    assert sum(change["kind"] == "regression" for change in report.changes) == 12


def test_accuracy_loss_is_a_regression_although_the_case_passes(project):
    project.record_runs(4)
    project.errors["case01"] *= 3
    project.errors["case02"] *= 1.2
    project.record_runs(2)
    report = project.run_report()
    (change,) = report.changes
    assert (report.status, change["metric"], change["commit"]) == (1, "accuracy", "c5")
    assert change["ratio"] == pytest.approx(3)


@pytest.mark.parametrize(("operations", "metrics"), [(2e5, []), (1e5, ["time"])])
def test_new_golden_restarts_accuracy_and_new_operation_count_restarts_time(
    project, operations, metrics
):
    project.record_runs(8)
    project.scale_times(2, "case00")
    project.errors["case00"] *= 3
    for _ in range(4):
        document = project.make_results()
        document["results"][0] |= {"golden": "g2", "operations": operations}
        project.record_results(document)
    assert [change["metric"] for change in project.run_report().changes] == metrics


def test_branch_is_compared_with_main_without_affecting_it(project):
    project.record_runs(5, branch="")
    project.record_runs(5)
    project.scale_times(1.3, "case03")
    project.record_runs(3, branch="feature")
    report = project.run_report()
    assert (report.status, [change["branch"] for change in report.changes]) == (1, ["feature"])
    assert project.run_report("--branch", "main").changes == []
    project.scale_times(1 / 1.3, "case03")
    project.record_runs(1)
    assert project.run_report().changes == []


def test_unmeasured_or_inherited_regression_passes_the_gate(project):
    project.record_runs(10)
    project.scale_times(1.3, "case03")
    project.record_runs(3)
    partial = project.make_results()
    del partial["results"][3]
    for document in (partial, project.make_results(branch="feature")):
        project.record_results(document)
        report = project.run_report()
        assert (report.status, report.kinds) == (0, {("regression", "c11")})


def test_machines_have_separate_trends_and_share_the_verdict_of_a_commit(project):
    project.record_runs(10)
    project.scale_times(2)
    # More than one run, or a trend shared with "box" would discard them as a spike.
    project.record_runs(3, machine={"name": "other"})
    failing = project.make_results(machine={"name": "other"}, commit="tip")
    failing["results"][0]["status"] = "crash"
    project.record_results(failing)
    project.scale_times(0.5)
    project.record_results(project.make_results(commit="tip"))
    assert (project.run_report().status, project.run_report().changes) == (1, [])
    assert project.run_report("--machine", "box").status == 0
    assert project.run_report("--run", project.write_file(failing)).status == 1


def test_interrupted_or_entirely_unsupported_run_fails(project):
    project.record_runs(1, interrupted=True)
    assert project.run_report().status == 1
    unsupported = project.make_results()
    unsupported["results"] = [{"case": "a", "engine": "cpu", "status": "unsupported"}]
    project.record_results(unsupported)
    assert project.run_report().status == 1


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ('commit = "c11"', 0),
        ('commit = "c11"\nseries = "suite/case0*"\nmetric = "time"\nup_to = 1.4', 0),
        ('commit = "c12"', 1),
        ('commit = "c11"\nseries = "*onednn*"', 1),
        ('commit = "c11"\nmetric = "accuracy"', 1),
        ('commit = "c11"\nup_to = 1.1', 1),
    ],
)
def test_acceptance_applies_only_to_matching_changes(project, fields, status):
    project.record_runs(10)
    project.scale_times(1.3, "case03")
    project.record_runs(3)
    accepted = project.directory / "kernelgold-accepted.toml"
    accepted.write_text(f'[[accept]]\n{fields}\nreason = "Checks bounds now"')
    report = project.run_report()
    assert report.status == status
    assert report.changes[0].get("accepted") == (None if status else "Checks bounds now")


@pytest.mark.parametrize("rest", ['reason = " "', 'reason = "x"\nserie = "a"', "reason = x"])
def test_invalid_acceptance_file_is_rejected(project, capsys, rest):
    project.record_runs(1)
    (project.directory / "kernelgold-accepted.toml").write_text(
        f'[[accept]]\ncommit = "c1"\n{rest}'
    )
    assert project.run_command("report", "--out", project.out) == 2
    assert "kernelgold-accepted.toml: " in capsys.readouterr().err


def test_runs_without_a_commit_are_labelled_and_accepted_by_time(project):
    project.record_runs(10, commit="", branch="")
    project.scale_times(1.3, "case03")
    project.record_runs(3, commit="", branch="")
    assert "at 2026-01-12 00:00:00" in project.run_report().summary
    accepted = project.directory / "accepted.toml"
    accepted.write_text('[[accept]]\ncommit = "2026-01-12 00:00:00"\nreason = "x"')
    assert project.run_report("--accepted", accepted).status == 0


def test_widened_interval_is_a_regression_only_if_it_persists(project):
    project.record_runs(10)
    for run in range(1, 9):
        document = project.make_results()
        entry = document["results"][0]
        entry["time_ns"] *= 1.3
        entry["timing"]["high_ns"] = entry["time_ns"] * 1.01
        project.record_results(document)
        if run == 2:
            assert project.run_report().changes == []
    assert project.run_report().kinds == {("regression", "c11")}
