import shlex
import shutil

import pytest

KNOWN = '[[known_failure]]\nreason = "ticket 7"\ncases = "three/conv"\n'


def run_check(project, action, entries, *arguments, status):
    (project.directory / "expect.toml").write_text(f'engine = "scripted"\n{entries}')
    options = ["--expectations", "expect.toml", *arguments]
    return project.run_scripted("check", action, *options, status=status)


@pytest.mark.parametrize(
    ("action", "keys"), [("one-element@96", ""), ("abort@96", "check = 'crash'")]
)
def test_a_known_failure_does_not_fail_the_run(project, action, keys):
    run_check(project, action, KNOWN + keys, status=0)
    assert project.read_statuses() == {"conv": "known_failure", "pool": "pass", "split": "pass"}
    assert "ticket 7" in project.read_by_case()["conv"]["message"]


def test_a_known_failure_that_now_crashes_or_hangs_is_new(project):
    run_check(project, "abort@96", KNOWN, status=1)
    run_check(project, "hang@96", KNOWN, "--filter", "conv", "--timeout", "0.1", status=1)
    assert project.read_statuses() == {"conv": "timeout"}


def test_a_known_failure_covers_only_what_it_names(project):
    run_check(project, "one-element", KNOWN, status=1)
    assert project.read_statuses()["pool"] == "fail"
    run_check(project, "abort@96", KNOWN + 'check = "values"', status=1)
    assert project.read_statuses()["conv"] == "crash"
    run_check(project, "one-element@96", KNOWN + 'layout = "nhwc"', status=1)


def test_a_known_failure_that_passes_fails_the_run(project):
    assert "expect.toml:2 is out of date" in run_check(project, "plain", KNOWN, status=1)
    project(*shlex.split(project.read_by_case()["conv"]["reproduce"])[1:], status=1)
    run_check(project, "plain", KNOWN + "always = false", status=0)


def test_a_supported_case_that_is_rejected_fails_the_run(project):
    supported = '[[supported]]\nop = "conv"\nvariant = "*"'
    assert "scripted rejection" in run_check(project, "decline@96", supported, status=1)
    run_check(project, "decline@128", supported, status=0)
    # The next engine of a chain must not hide it.
    run_check(project, "decline@96+reference", supported, status=1)
    assert project.read_statuses()["conv"] == "fail"


def test_a_case_that_was_removed_fails_the_run_but_one_filtered_out_does_not(project):
    run_check(project, "plain", '[[supported]]\ncases = "three/conv"', "--filter", "pool", status=0)
    run_check(project, "plain", '[[supported]]\ncases = "three/old-*"', status=1)
    assert project.read_statuses()["old-*"] == "fail"


def test_the_file_beside_a_plugin_applies_by_default(project):
    shutil.copy(project.scripted, project.directory / "mine.so")
    text = f'\ufeffengine = "scripted"\n{KNOWN}'
    (project.directory / "mine.expectations.toml").write_text(text, newline="\r\n")
    arguments = ["check", "three.toml", "--engine", "mine.so:one-element@96"]
    project(*arguments)
    project(*arguments, "--no-expectations", status=1)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        (KNOWN + 'layuot = "nhwc"', "expect.toml:5: there is no key 'layuot'; did you mean"),
        (KNOWN + 'dtype = "fp32"', "no type 'fp32'"),
        (KNOWN + "op = 3", "must be a string"),
        ('[[known_failure]]\nop = "conv"', "needs a `reason`"),
        ('[[known_failure]]\nreason = "all"', "needs a key that selects"),
        ('[[supported]]\ncases = "conv"', "as SUITE/CASE"),
        ("[supported]", "[[supported]]"),
        ("format = 2", "only format 1"),
        ("cases = ", "expect.toml:2: "),
    ],
)
def test_an_error_names_its_line(project, entries, message):
    assert message in run_check(project, "plain", entries, status=2)


def test_a_file_for_another_engine_is_rejected(project):
    (project.directory / "other.toml").write_text('engine = "other"')
    output = project.run_scripted("check", "plain", "--expectations", "other.toml", status=2)
    assert "other.toml: it is for the engine 'other'" in output


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a." * 500_000 + "a = 1", "1000 dots"),
        ("#" * (17 << 20), "16 MiB"),
        ("a = " + "[" * 99_999, "256"),
    ],
    ids=["dotted", "large", "nested"],
)
def test_a_file_past_a_limit_is_rejected(project, text, message):
    (project.directory / "known.toml").write_text(text)
    output = project("check", "three.toml", "--expectations", "known.toml", status=2)
    assert "known.toml" in output
    assert message in output
