import errno
import subprocess

import pytest
from kernelgold_generators.importers import install

TABLE = "name,c,w,k,kw\na,2,8,2,3\nb,2,8,4,3\n"
CHANGED_TABLE = "name,c,w,k,kw\na,2,9,2,3\nc,2,8,4,3\n"


@pytest.fixture
def imported(importer):
    importer.import_text("shapes.csv", TABLE)
    with (importer.golden_root / "mine.toml").open("a") as file:
        file.write("# My comment.\n")
    return importer


def test_the_executable_imports_and_rejects_a_bundled_name(importer):
    (importer.directory / "mine.csv").write_text(TABLE)
    assert importer.run_program("import", "mine.csv").returncode == 0
    assert importer.check_all_pass() == {"a", "b"}
    rejected = importer.run_program("import", "mine.csv", "--name", "models")
    assert rejected.returncode == 2 and "bundled suite" in rejected.stderr


@pytest.mark.parametrize("name", ["", "../up", ".hidden", "a b", "mine.toml"])
def test_an_invalid_suite_name_is_rejected(importer, name):
    assert "invalid suite name" in importer.import_text(
        "shapes.csv", TABLE, "--name", name, status=2
    )


def test_reimport_is_idempotent_and_restores_goldens(importer):
    importer.import_text("shapes.csv", TABLE)
    before = importer.read_files()
    assert "as before" in importer.import_text("renamed.csv", TABLE)
    assert importer.read_files() == before
    (importer.golden_root / "mine/a.h5").unlink()
    importer.import_text("shapes.csv", TABLE)
    assert (importer.golden_root / "mine/a.h5").exists()


def test_new_cases_are_appended(imported):
    assert "added   c" in imported.import_text("shapes.csv", TABLE + "c,1,8,1,1\n")
    assert "My comment" in (imported.golden_root / "mine.toml").read_text()
    assert imported.check_all_pass() == {"a", "b", "c"}


def test_changed_cases_require_update_which_writes_a_backup(imported):
    before = imported.read_files()
    for options, status in (([], 2), (["--update"], 0)):
        assert imported.read_files() == before
        output = imported.import_text("shapes.csv", CHANGED_TABLE, *options, status=status)
        assert "  added   c\n  removed b\n  changed a\n" in output
    assert imported.check_all_pass() == {"a", "c"}
    assert not (imported.golden_root / "mine/b.h5").exists()
    imported.import_text("shapes.csv", TABLE, "--update")
    backup = imported.golden_root / "mine.toml.1.old"
    assert backup.read_bytes() == before[imported.golden_root / "mine.toml"]


def test_a_full_disk_preserves_existing_files(imported, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = imported.read_files()
    monkeypatch.setattr(install, "write_golden", raise_disk_full)
    assert "No space" in imported.import_text("shapes.csv", CHANGED_TABLE, "--update", status=2)
    assert imported.read_files() == before


def test_insufficient_disk_space_is_detected_before_generation(importer):
    rows = "".join(f"1,{10**8 + number},1,1\n" for number in range(3000))
    assert "the goldens need" in importer.import_text("shapes.csv", "c,w,k,kw\n" + rows, status=2)


@pytest.mark.parametrize("file", ["mine.toml", "mine.lock"])
def test_an_unrelated_file_is_not_overwritten(importer, file):
    importer.golden_root.mkdir()
    (importer.golden_root / file).write_text("[project]\n")
    assert file in importer.import_text("shapes.csv", TABLE, "--update", status=2)
    assert importer.read_files() == {importer.golden_root / file: b"[project]\n"}


def test_a_stale_staging_directory_is_removed(importer):
    (importer.golden_root / ".import-killed").mkdir(parents=True)
    importer.import_text("shapes.csv", TABLE, "--filter", "b*")
    assert {path.name for path in importer.golden_root.iterdir()} == {
        "mine",
        "mine.toml",
        "mine.lock",
    }
    assert list(importer.cases) == ["b"]


def test_exactly_one_of_two_concurrent_imports_is_installed(importer):
    processes = []
    for name, table in (("one.csv", TABLE), ("two.csv", CHANGED_TABLE)):
        (importer.directory / name).write_text(table)
        command = [importer.program, "import", name, "--name", "mine", "--golden", "golden"]
        processes.append(subprocess.Popen(command, cwd=importer.directory))
    statuses = [process.wait() for process in processes]
    assert sorted(statuses) == [0, 2]
    assert importer.check_all_pass() == {"a", "bc"[statuses.index(0)]}
