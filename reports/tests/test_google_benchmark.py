"""Recording Google Benchmark's JSON."""

import math

import pytest


def make_row(name, time, unit="ns", **fields):
    return {"name": name, "real_time": time, "cpu_time": 1, "time_unit": unit} | fields


def make_aggregate(name, kind, time):
    return make_row(
        f"{name}_{kind}", time, run_name=name, run_type="aggregate", aggregate_name=kind
    )


def make_document(*rows, **context):
    return {"context": {"date": "2018-07-13 06:57:34"} | context, "benchmarks": rows}


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        pytest.param(
            [
                make_row("a", 2),
                make_row("b", 2, "us"),
                make_row("c", 2, "ms"),
                make_row("d", 2, "s"),
            ],
            {"a": 2, "b": 2e3, "c": 2e6, "d": 2e9},
            id="units",
        ),
        pytest.param(
            [
                make_aggregate("a", *pair)
                for pair in (("mean", 9), ("median", 8), ("cv", 0.1), ("min", 7))
            ],
            {"a": 8},
            id="aggregates only",
        ),
        pytest.param(
            [
                make_row("a", 1),
                make_row("a", 9),
                make_row("a", 2),
                make_row("a_mean", 4),
                make_row("a_stddev", 3),
            ],
            {"a": 2},
            id="old repetitions",
        ),
        pytest.param(
            [make_row("a_mean", 4), make_row("a_stddev", 1)], {"a": 4}, id="old aggregates only"
        ),
        pytest.param(
            [make_row("BM", 1), make_row("BM_mean", 4)],
            {"BM": 1, "BM_mean": 4},
            id="named like an aggregate",
        ),
        pytest.param(
            [
                make_row("a/8", 5),
                make_aggregate("a", "BigO", None),
                make_row("b_BigO", 3),
                {"name": "b_RMS"},
            ],
            {"a/8": 5},
            id="complexity",
        ),
        pytest.param(
            [
                make_row("a", 5, items=math.nan),
                make_row("b", math.inf),
                make_row("c", 0),
                make_row("d", 1, skipped=True),
            ],
            {"a": 5, "b": None, "c": None, "d": None},
            id="no time",
        ),
    ],
)
def test_rows_are_converted_to_times(project, rows, expected):
    project.record_results(make_document(*rows))
    assert {point["case"]: point["time_ns"] for point in project.export_points()} == expected


def test_error_row_is_a_failure_without_a_time(project):
    project.record_results(
        make_document(make_row("a", 3, error_occurred=True, error_message="out of memory"))
    )
    assert [(p["status"], p["time_ns"]) for p in project.export_points()] == [("fail", None)]
    assert "out of memory" in project.run_report().summary


def test_options_override_the_context(project):
    file = make_document(make_row("a", 1), commit="original", host_name="host")
    project.record_results(file)
    project.record_results(
        file, "--commit", "override", "--time", "2020-01-01T03:00+02:00", "--machine", "m"
    )
    assert [(p["commit"], p["time"], p["machine"]) for p in project.export_points()] == [
        ("original", "2018-07-13T06:57:34Z", "host"),
        ("override", "2020-01-01T01:00:00Z", "m"),
    ]


def test_programs_of_one_commit_form_one_run(project):
    for name, time in (("a", 1), ("b", 1), ("a", 2)):
        project.record_results(make_document(make_row(name, time)), "--commit", "c")
    assert [point["run"] for point in project.export_points()] == [1, 1, 2]


def test_step_in_a_single_benchmark_is_detected(project):
    for run in range(16):
        time = (100 + run % 3) * (1.2 if run >= 10 else 1)
        project.record_results(
            make_document(make_row("BM_sort<int>/8", time)), "--commit", f"c{run}"
        )
    (change,) = project.run_report().changes
    assert "BM_sort<int>/8" in change["series"]
    assert (change["kind"], change["commit"]) == ("regression", "c10")
