import json
import resource
import signal
import subprocess
import sys

import numpy as np
import pytest
from kernelgold_generators.__main__ import main
from kernelgold_generators.lock import read_lock

HEADER = '[defaults]\nop = "conv"\nshape = [1, 4, 9, 9]\nfilters = 3\nwindow = 3\n'
A, B, C = (f"[[cases]]\nname = '{name}'\nseed = {ord(name)}\n" for name in "abc")
LARGE_SUITE = HEADER + f"[[cases]]\neach.seed = {list(range(150))}"
PROGRAM = [sys.executable, "-m", "kernelgold_generators"]
# Runs the command line, and sends itself SIGKILL just before it renames its tenth golden.
KILL_DURING_WRITE = """
import itertools, os, signal, sys
from kernelgold_generators.__main__ import main

renames = itertools.count(1)

def kill_on_tenth_rename(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith(".h5") and next(renames) == 10:
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(kill_on_tenth_rename)
main(sys.argv[1:])
"""


def read_hashes(suite):
    entries = read_lock(suite.with_suffix(".lock")).entries
    return {name: entry.hash for name, entry in entries.items()}


@pytest.fixture
def directory(tmp_path):
    return tmp_path / "golden" / "mine"


def read_goldens(directory):
    return {path.name: path.read_bytes() for path in directory.glob("*.h5")}


def test_thread_counts_give_the_same_hashes(write_suite, generate):
    """A single large case uses BLAS threads. Several large cases use the thread pool."""
    header = '[defaults]\nop = "conv"\nshape = [1, 96, 28, 28]\nfilters = 64\nwindow = 3\n'
    for fills in (["signed"], ["signed", "positive", "subnormal", "infinity"]):
        hashes = []
        for threads in (1, 2, 5):
            suite = write_suite(
                f"{header}[[cases]]\neach.fill = {fills}", f"s{len(fills)}{threads}"
            )
            assert generate(suite, threads=threads)[0] == 0
            hashes.append(read_hashes(suite))
        assert len(hashes[0]) == len(fills)
        assert hashes[0] == hashes[1] == hashes[2]


def test_only_new_missing_or_modified_goldens_are_written(write_suite, generate, directory):
    suite = write_suite(HEADER + B)
    assert generate(suite) == (0, "mine: 1 written, 1 added to the lock\n")
    assert generate(suite) == (0, "mine: up to date\n")
    before = read_hashes(suite)
    assert generate(write_suite(HEADER + A + B + C)) == (
        0,
        "mine: 2 written, 2 added to the lock\n",
    )
    assert read_hashes(suite)["b"] == before["b"]

    contents = read_goldens(directory)
    (directory / "a.h5").unlink()
    (directory / "b.h5").write_bytes(contents["b.h5"][:-1] + b"!")
    assert generate(suite) == (0, "mine: 2 written\n")
    assert read_goldens(directory) == contents


def test_a_changed_case_is_rejected_without_update(write_suite, generate, directory):
    suite = write_suite(HEADER + A + B)
    generate(suite)
    lock, contents = read_lock(suite.with_suffix(".lock")), read_goldens(directory)
    write_suite(HEADER + A + "pads = 1\n" + C)
    diff_lines = "  removed b\n  changed a\n"

    status, output = generate(suite, "check")
    assert (status, "  added   c\n" + diff_lines in output) == (1, True)
    assert (read_lock(suite.with_suffix(".lock")), read_goldens(directory)) == (lock, contents)

    for _ in range(2):
        status, output = generate(suite)
        assert (status, diff_lines in output, "generate --update" in output) == (1, True, True)
        kept = read_lock(suite.with_suffix(".lock"))
        assert (kept.source_hash, kept.entries.keys()) == ("", {"a", "b", "c"})
        assert kept.entries["a"] == lock.entries["a"]
        assert read_goldens(directory).items() > contents.items()

    assert generate(suite, "update") == (0, "mine: 1 written\n" + diff_lines)
    assert read_goldens(directory).keys() == {"a.h5", "c.h5"}
    assert generate(suite, "check") == (0, "mine: 2 recomputed\n")


def test_an_altered_hash_is_a_lock_mismatch(write_suite, generate):
    suite = write_suite(HEADER + A)
    generate(suite)
    lock = suite.with_suffix(".lock")
    lock.write_text(lock.read_text().replace(read_hashes(suite)["a"], "0" * 32))
    assert [generate(suite, mode)[0] for mode in ("check", "write", "update")] == [1, 1, 0]


def test_a_changed_tensor_file_is_a_lock_mismatch(write_suite, generate, tmp_path):
    suite = write_suite("[[cases]]\nop = 'split'\nshape = [2]\nparts = 2\ntensors = 'x.npz'")
    for values, status in (([1, 2], 0), ([1, 2], 0), ([1, 3], 1)):
        np.savez(tmp_path / "x.npz", x=np.float32(values))
        assert generate(suite)[0] == status


def test_metadata_changes_do_not_require_update(write_suite, generate):
    generate(write_suite(HEADER + A))
    suite = write_suite(HEADER + A + "tier = 'optional'\ncount = 3\ntimed = false\n")
    assert generate(suite, "check")[0] == 1
    assert generate(suite) == (0, "mine: up to date\n")
    entry = read_lock(suite.with_suffix(".lock")).entries["a"]
    assert (entry.tier, entry.count, entry.timed) == ("optional", 3, False)


def test_a_selection_writes_its_cases_and_locks_all(write_suite, generate, directory):
    suite = write_suite(HEADER + A + B)
    assert generate(suite, cases=["b"])[0] == 0
    assert (read_goldens(directory).keys(), read_hashes(suite).keys()) == ({"b.h5"}, {"a", "b"})
    assert generate(suite, cases=["z"])[0] == 2


def test_the_index_is_the_lock_without_hashes(write_suite, generate, send_request):
    suite = write_suite(HEADER + A + B)
    generate(suite)
    lock = json.loads(suite.with_suffix(".lock").read_text())
    for entry in lock["cases"]:
        del entry["hash"], entry["recipe"], entry["bits"]
    arguments, connection = send_request("index", suite=str(suite))
    assert main(arguments) == 0
    assert json.loads(json.loads(connection.recv(1 << 16))["result"]) == lock


def test_another_protocol_version_is_rejected(send_request, capsys):
    assert main(send_request("index", version=2)[0]) == 2
    assert "protocol version 2" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("contents", "cause"),
    [('{"format": 2}', "needs a newer"), ("<<<<<<< HEAD", "not a lock"), ("{}", "field `format`")],
)
def test_an_invalid_lock_is_not_overwritten(write_suite, generate, contents, cause):
    suite = write_suite(HEADER + A)
    lock = suite.with_suffix(".lock")
    lock.write_text(contents)
    status, output = generate(suite, "update")
    assert (status, lock.read_text()) == (2, contents)
    assert output.startswith(f"kernelgold: {lock}: ")
    assert cause in output


def test_a_suite_error_is_reported_before_generation(write_suite, generate, directory):
    assert generate(write_suite(HEADER + A + B + "groups = 3"))[0] == 2
    assert not directory.exists()


@pytest.mark.parametrize("limit", [500, 3000, 6000])
def test_a_failed_write_preserves_existing_files(
    write_suite, generate, request_generation, directory, limit
):
    suite = write_suite(HEADER + A)
    generate(suite)
    before = read_hashes(suite), read_goldens(directory)
    result = subprocess.run(
        PROGRAM + request_generation(write_suite(HEADER + A + "pads = 1"), "update")[0],
        close_fds=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stderr) == (
        2,
        f"kernelgold: {directory}/a.h5: File too large\n",
    )
    assert (read_hashes(suite), read_goldens(directory)) == before
    assert not list(directory.glob("*.partial"))


def test_concurrent_runs_recover_from_a_killed_run(write_suite, request_generation, directory):
    suite = write_suite(LARGE_SUITE)
    arguments, _ = request_generation(suite)
    killed = subprocess.run([sys.executable, "-c", KILL_DURING_WRITE, *arguments], close_fds=False)
    completed = read_goldens(directory)
    assert killed.returncode == -signal.SIGKILL
    assert (len(completed), len(list(directory.glob("*.partial")))) == (9, 1)

    commands = [PROGRAM + request_generation(suite)[0] for _ in range(2)]
    options = {"stdout": subprocess.PIPE, "text": True, "close_fds": False}
    processes = [subprocess.Popen(command, **options) for command in commands]
    outputs = [process.communicate()[0] for process in processes]
    assert [process.returncode for process in processes] == [0, 0]
    assert "mine: up to date\n" in outputs
    assert len(read_hashes(suite)) == len(read_goldens(directory)) == 150
    assert read_goldens(directory).items() >= completed.items()
    assert not list(directory.glob("*.partial"))
