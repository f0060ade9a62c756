"""Full disks, unwritable directories and concurrent jobs, for the commands written in C++."""

import os
import resource
import subprocess

import pytest

COMMANDS = [
    ["check", "--engine", "reference"],
    ["bench", "--engine", "reference", "--budget", "0.1"],
    ["compare", "--base", "reference", "--new", "reference", "--budget", "0.1"],
]


def run_with_file_size_limit(kilobytes, project, *arguments):
    def set_limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (kilobytes << 10, resource.RLIM_INFINITY))

    call = [project.program, *arguments]
    options = {"cwd": project.directory, "capture_output": True, "text": True}
    return subprocess.run(call, preexec_fn=set_limit, **options)


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_a_full_disk_is_named_and_leaves_no_partial_file(project, command):
    process = run_with_file_size_limit(0, project, *command, "three.toml")
    assert process.returncode == 2
    assert "kernelgold-out/" in process.stderr
    assert "File too large" in process.stderr
    assert list((project.directory / "kernelgold-out").iterdir()) == []


def test_a_failure_is_reported_though_its_output_cannot_be_saved(project):
    (project.directory / "kernelgold-out").mkdir()
    (project.directory / "kernelgold-out/actual").write_text("not a directory")
    output = project.run_scripted("check", "one-element", status=1)
    assert output.count("no more outputs are saved") == 1
    assert set(project.read_statuses().values()) == {"fail"}


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_a_directory_that_cannot_be_made_is_named(project, command):
    assert "three.toml/out" in project(*command, "three.toml", "--out", "three.toml/out", status=2)


def test_a_second_job_waits_for_the_directory(project):
    def start_check(engine):
        call = [project.program, "check", "three.toml", "--engine", engine, "--verbose"]
        return subprocess.Popen(call, cwd=project.directory, stderr=subprocess.PIPE, text=True)

    with start_check(f"{project.scripted}:hang@60") as first:
        first.stderr.readline()
        with start_check("reference") as second:
            waiting = second.stderr.readline()
            first.terminate()
    assert "Waiting for another kernelgold" in waiting
    assert second.returncode == 0
    assert {entry["engine"] for entry in project.read_json()["results"]} == {"reference"}


def test_reproducing_a_failure_leaves_the_other_saved_outputs(project):
    project.run_scripted("check", "one-element", status=1)
    out = project.directory / "kernelgold-out"
    names = [entry["failure"]["actual_file"] for entry in project.read_json()["results"]]
    saved = [(out / name).read_bytes() for name in names[:2]]
    for index in range(60):
        (out / f"actual/{index:012}.h5").touch()
        os.utime(out / f"actual/{index:012}.h5", (index, index))
    project.run_scripted("check", "one-element", "--filter", "split", status=1)
    assert [(out / name).read_bytes() for name in names[:2]] == saved
    assert len(list(out.glob("actual/*"))) == 50
