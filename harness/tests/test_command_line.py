from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["chek"], "did you mean 'check'?"),
        (["check", "arm-pol"], "did you mean 'arm-pool'?"),
        (["check", "nowhere.toml"], "nowhere.toml"),
        (["check", "three.toml", "--engine", "refrence"], "did you mean 'reference'?"),
        (["check", "three.toml", "--engine", "reference:fast"], "reference:fast"),
        (["check", "three.toml", "--engine", "./three.lock"], "three.lock"),
        (["check", "three.toml", "--filter", "zzz*"], "no case matches three.toml --filter 'zzz*'"),
        (["check", "three.toml", "--tier", "smoke"], "no case matches"),
        (["check", "three.toml", "--tier", "weekly"], "'weekly'"),
        (["check", "three.toml", "--layout", "nhcw"], "'nhcw'"),
        (["check", "three.toml", "--shard", "5/4"], "'5/4'"),
        (["check", "three.toml", "--shard", "1/2x"], "'1/2x'"),
        (
            ["check", "three.toml", "--threads", "0"],
            "--threads: '0' is not an integer",
        ),
        (["check", "three.toml", "--jobs", "1", "--jobs", "2"], "--jobs"),
        (["generate", "three.toml", "--check", "--update"], "excludes --check"),
        (["compare", "three.toml", "--new", "reference"], "--base is required"),
        (["check", "three.toml", "--out", "three.lock/out"], "three.lock/out"),
        (["check", "three.toml", "--fast"], "--fast"),
        (["check", "three"], "did you mean 'three.toml'?"),
        (["check", "three.lock"], "`kernelgold import three.lock`"),
        (["bench", "three.toml", "--budget", "0,5"], "'0,5' is not a positive number"),
        (["report", "--histroy", "x"], "--histroy x; see --help"),
    ],
)
def test_an_invalid_call_is_status_2_and_is_quoted(project, arguments, message):
    assert message in project(*arguments, status=2)


def test_every_command_has_an_example(project):
    listing = project("--help").split("Subcommands:\n")[1].split("\n\n")[0]
    commands = [line.split()[0] for line in listing.splitlines()]
    assert {"run", "check", "compare", "report"} <= set(commands)
    for command in commands:
        assert f"kernelgold {command} " in project(command, "--help").lower().split("example")[1]


def test_the_option_reference_is_current(project):
    page = (Path(__file__).parents[2] / "docs/options.md").read_text()
    assert page[page.index("| option |") :] == project("option-reference")


def test_the_reproduce_command_has_the_options_that_affect_a_result(project):
    options = "--threads 3 --no-expectations --device 2 --timeout 90.5"
    selection = "three.toml --filter split --engine reference --layout nhwc"
    project("bench", *f"{selection} {options} --cold --all-checks --jobs 1 --budget 0.01".split())
    expected = f"kernelgold bench {selection} {options} --cold"
    assert project.read_by_case()["split"]["reproduce"] == expected


def test_each_case_layout_engine_and_thread_count_has_one_entry(project):
    engines = f"reference,{project.scripted}:*"
    project(
        "check", "three.toml", "--engine", engines, "--threads", "1,2", "--filter", "three/[cp]*"
    )
    keys = ["case", "layout", "engine", "variant", "threads"]
    entries = [tuple(entry[key] for key in keys) for entry in project.read_json()["results"]]
    assert len(entries) == len(set(entries)) == 2 * 2 * 3 * 2
    assert ("pool", "nhwc", "scripted", "plain", 2) in entries


def test_a_run_that_verified_nothing_does_not_succeed(project):
    assert "nothing was verified" in project.run_scripted("check", "decline", status=2)
    assert set(project.read_statuses().values()) == {"unsupported"}


def test_an_unavailable_engine_is_an_error_when_named(project):
    assert "no such card" in project.run_scripted("check", "absent", status=2)


def test_a_chain_selects_the_first_engine_that_supports_a_case(project):
    chain = f"{project.scripted}:absent+{project.scripted}:decline@128+reference"
    project("check", "three.toml", "--engine", chain)
    results = project.read_by_case()
    assert [results[name]["engine"] for name in results] == ["scripted", "reference", "scripted"]
    reasons = [rejection["reason"] for rejection in results["pool"]["declined"]]
    assert reasons == ["unavailable: no such card", "scripted rejection"]
    assert results["pool"]["chain"] == "scripted:absent+scripted:decline@128+reference"


def test_a_chain_does_not_fall_back_from_a_failure(project):
    chain = f"{project.scripted}:one-element@96+reference"
    project("check", "three.toml", "--engine", chain, status=1)
    assert project.read_statuses()["conv"] == "fail"


def test_the_main_job_generates_checks_times_records_and_reports(project):
    output = project(
        "run", "published-vectors", "--engine", "reference", "--golden", "g", "--budget", "0.1"
    )
    assert output.rstrip().endswith("index.html")
    assert all("time_ns" in entry for entry in project.read_json()["results"])
    for name in [
        "kernelgold-out/junit.xml",
        "kernelgold-out/report/index.html",
        ".kernelgold/history.sqlite",
    ]:
        assert (project.directory / name).stat().st_size > 0


def test_the_main_job_still_reports_when_a_kernel_fails(project):
    project.run_scripted("run", "one-element@96", "--budget", "0.1", status=1)
    assert "conv" in (project.directory / "kernelgold-out/report/summary.md").read_text()


def test_coverage_counts_only_the_cases_that_an_engine_accepts(project):
    output = project("coverage", "three.toml", "--engine", f"{project.scripted}:decline@96")
    assert "conv: 1 case;" in output
    assert "conv on scripted:decline@96: no cases" in output
    assert "pool on scripted:decline@96: 1 case;" in output
    assert "dtype = f16 | bf16" in output
    assert " on " not in project("coverage", "three.toml")
