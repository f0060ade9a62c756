import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

GOLDEN = ".kernelgold/golden/three/conv.h5"


def run_check(project, status):
    return project("check", "three.toml", "--engine", "reference", status=status)


def replace_dataset(file, name, **dataset):
    old = file[name][...]
    del file[name]
    file.create_dataset(name, **{"data": old, **dataset})


def set_element(file):
    file["expected/y"][0, 0, 0, 0] += 1e-9


def edit_problem(file, edit):
    case = json.loads(file.attrs["case"])
    edit(case["problem"])
    file.attrs["case"] = np.bytes_(json.dumps(case))


def replace_with_link(file, link):
    del file["inputs/x"]
    file["inputs/x"] = link


def make_virtual(file):
    shape = file["inputs/x"].shape
    layout = h5py.VirtualLayout(shape, "f4")
    layout[...] = h5py.VirtualSource("other.h5", "x", shape)
    del file["inputs/x"]
    file.create_virtual_dataset("inputs/x", layout)


def store_externally(file):
    external_files = [(file.filename + ".raw", 0, h5py.h5f.UNLIMITED)]
    replace_dataset(file, "inputs/x", external=external_files)


def set_huge_batch(file):
    def edit(problem):
        problem["inputs"][0]["shape"][0] = problem["outputs"][0]["shape"][0] = 2**30

    edit_problem(file, edit)
    replace_dataset(
        file, "inputs/x", data=None, shape=(2**30, 4, 4, 6), dtype="f4", chunks=(1, 4, 4, 6)
    )


@pytest.mark.parametrize(
    ("alter", "cause"),
    [
        (set_element, "differ from three.lock"),
        (lambda file: file.attrs.modify("format", 2), "format 2"),
        (lambda file: file.attrs.pop("case"), "attribute 'case'"),
        (lambda file: file.attrs.create("case", np.bytes_("[" * 100_000)), "nested"),
        (lambda file: file.attrs.create("case", file.attrs["case"].decode()), "fixed length"),
        (lambda file: edit_problem(file, lambda it: it.update(op="fold")), "unknown operator"),
        (lambda file: file.pop("inputs/bias"), "no 'inputs/bias'"),
        (
            lambda file: replace_dataset(file, "inputs/x", data=np.zeros((4, 24), "f4")),
            "shape 4x24",
        ),
        (lambda file: replace_dataset(file, "inputs/x", dtype=">f4"), "incorrect type"),
        (lambda file: replace_dataset(file, "inputs/x", compression="gzip"), "filtered"),
        (lambda file: replace_with_link(file, h5py.ExternalLink("other.h5", "x")), "is a link"),
        (lambda file: replace_with_link(file, h5py.SoftLink("/expected/y")), "is a link"),
        (make_virtual, "virtual"),
        (store_externally, "another file"),
        (set_huge_batch, "larger than the file"),
    ],
)
def test_an_altered_golden_is_rejected_by_name(project, alter, cause):
    with h5py.File(project.directory / GOLDEN, "r+", libver=("v108", "v110")) as file:
        alter(file)
    output = run_check(project, status=2)
    assert GOLDEN in output
    assert cause in output


@pytest.mark.parametrize("fraction", [0, 0.01, 0.5, 0.999])
def test_a_truncated_golden_is_rejected_by_name(project, fraction):
    path = project.directory / GOLDEN
    contents = path.read_bytes()
    path.write_bytes(contents[: int(len(contents) * fraction)])
    assert GOLDEN in run_check(project, status=2)


def test_a_golden_without_checksums_is_rejected(project):
    h5py.File(project.directory / GOLDEN, "w", libver="earliest").close()
    assert "HDF5 1.8 or later" in run_check(project, status=2)


def test_a_missing_golden_is_named_with_the_generate_command(project):
    (project.directory / GOLDEN).unlink()
    output = run_check(project, status=2)
    assert GOLDEN in output
    assert "kernelgold generate three.toml" in output


def test_the_hash_is_of_the_contents_and_not_of_their_storage(project):
    with h5py.File(project.directory / GOLDEN, "r+", libver=("v108", "v110")) as file:
        replace_dataset(file, "expected/y", chunks=(1, 3, 1, 2))
    run_check(project, status=0)


def test_an_edited_suite_is_listed_but_not_verified_by_its_old_lock(project):
    suite = project.directory / "three.toml"
    suite.write_text(suite.read_text().replace('name = "pool"', 'name = "mean"'))
    assert "edited" in run_check(project, status=2)
    assert "three/mean" in project("list", "three.toml")


def test_line_ends_do_not_make_a_lock_stale(project):
    for path in project.directory.glob("three.*"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    run_check(project, status=0)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [('"format": 1', '"format": 9', "format 9"), ("]}", "", "not a lock"), ("f32", "f8", "f8")],
)
def test_a_damaged_lock_is_rejected_by_name(project, old, new, cause):
    lock = project.directory / "three.lock"
    lock.write_text(lock.read_text().replace(old, new))
    output = run_check(project, status=2)
    assert "three.lock" in output
    assert cause in output


def test_the_committed_smoke_goldens_need_no_python(project, monkeypatch):
    monkeypatch.setenv("KERNELGOLD_PYTHON", "/nonexistent")
    project("check", "published-vectors", "--engine", "reference")
    assert set(project.read_statuses().values()) == {"pass"}
    assert "/nonexistent" in project("generate", "published-vectors", status=2)


def test_what_version_1_stored_still_opens_and_generates_the_same_hashes(project):
    shutil.copytree(Path(__file__).with_name("version_1"), project.directory / "old")
    project("check", "old/sample.toml", "--golden", "old", "--engine", "reference")
    assert list(project.read_statuses().values()) == ["pass"] * 5
    project("generate", "old/sample.toml", "--check")
