import os
import shutil

import pytest

SETTINGS = """
suites = ["three.toml"]
engines = ["engines/scripted.so:decline@128+reference"]
layouts = "nchw"
threads = 1
"""


def write_settings(project, text=SETTINGS, encoding="utf-8"):
    """Writes kernelgold.toml, and returns a project in a subdirectory two levels down."""
    (project.directory / "kernelgold.toml").write_text(text, encoding)
    (project.directory / ".git").mkdir(exist_ok=True)
    subproject = project.directory / "engines/build"
    subproject.mkdir(parents=True, exist_ok=True)
    shutil.copy(project.scripted, subproject.parent)
    return type(project)(subproject)


def test_a_subdirectory_shares_the_projects_files_and_series(project):
    subproject = write_settings(project, SETTINGS.replace("\n", "\r\n"), "utf-8-sig")
    project("check")
    from_root = project.read_by_case()["pool"]
    subproject("check")
    from_subdirectory = project.read_by_case()["pool"]
    assert from_subdirectory["chain"] == from_root["chain"]
    assert "../../three.toml" in from_subdirectory["reproduce"]
    assert len(project.read_json()["results"]) == 3 and not list(subproject.directory.iterdir())


def test_the_command_line_overrides_a_commands_table_which_overrides_the_rest(project):
    subproject = write_settings(project, SETTINGS + "[check]\nthreads = [2]\nlayouts = ['nhwc']\n")
    subproject("check", "--engine", "reference", "--layout", "nchw")
    configurations = {
        (entry["engine"], entry["layout"], entry["threads"])
        for entry in project.read_json()["results"]
    }
    assert configurations == {("reference", "nchw", 2)}


def test_naming_a_suite_discards_the_projects_selection(project):
    write_settings(project, SETTINGS + "filters = 'pool'\n")
    assert "conv" not in project("list")
    assert "conv" in project("list", "three.toml")


def test_expectations_of_an_engine_that_was_not_asked_for_are_ignored(project):
    subproject = write_settings(project, SETTINGS + "expectations = ['known.toml']\n")
    known = "engine = 'scripted'\n[[supported]]\nop = 'pool'\nvariant = '*'\n"
    (project.directory / "known.toml").write_text(known)
    assert "lists as supported" in subproject("check", status=1)
    subproject("check", "--engine", "reference")


def test_run_and_pythons_commands_follow_the_file(project):
    subproject = write_settings(
        project, SETTINGS + "history = 'runs.db'\nbudget = 0.01\nkeep = 1\n"
    )
    assert "Pruned 0 runs" in subproject("run", "--filter", "split")
    assert "Already recorded" in subproject("record", "../../kernelgold-out/results.json")
    assert "no history here yet" in subproject("report", "--history", "other.db", status=2)
    assert "no history here yet" in subproject("report", "--no-settings", status=2)
    assert (project.directory / "runs.db").exists() and not list(subproject.directory.iterdir())


def test_the_search_ends_at_a_checkouts_root(project):
    subproject = write_settings(project)
    (subproject.directory / ".git").mkdir()
    assert "three" not in subproject("list")
    assert "three" in subproject("list", "--settings", "../../kernelgold.toml")


def test_outside_a_checkout_only_the_working_directorys_file_applies(project):
    subproject = write_settings(project)
    (project.directory / ".git").rmdir()
    assert "three" in project("list")
    output = subproject("list")
    assert "three" not in output
    assert "../../kernelgold.toml is ignored" in output


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can change a file's owner")
def test_another_users_file_in_a_shared_directory_is_ignored(project):
    subproject = write_settings(project)
    project.directory.chmod(0o1777)
    os.chown(project.directory / "kernelgold.toml", 12345, -1)
    assert "three" not in subproject("list")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nengine = 'cpu'", ":2: there is no key 'engine'; did you mean 'engines'?"),
        ("memory-limit = 2", "did you mean 'memory_limit'?"),
        ("[chek]", "did you mean 'check'?"),
        ("[report]\ntier = 'smoke'", ":2: `tier` does not apply to report"),
        ("tier = 'smok'", ":1: there is no tier 'smok'"),
        ("threads = '2'", "`threads` must be a non-negative integer"),
        ("threads = 0", ":1: --threads"),
        ("out = ['a', 'b']", "`out` must be a string"),
        ("tier = smoke", "kernelgold.toml:1: "),
    ],
)
def test_an_error_names_its_line(project, text, message):
    (project.directory / "kernelgold.toml").write_text(text)
    assert message in project("check", status=2)
