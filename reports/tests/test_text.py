"""The summary, the annotations and the CSV, especially with names that contain markup."""

import csv
import html

import pytest
from markdown_it import MarkdownIt

MARKUP = [
    "<img src=x onerror=alert(1)>",
    "a | b ` [link](https://example.com) *x* _y_ ~~z~~ &amp;",
    "=1+1 @octocat #12 **bold**",
    "\n# heading\n::error::100%",
]


def record_failure_and_regression(project, text):
    for run in range(12):
        document = project.make_results(commit=f"{text}{run}", machine={"name": text})
        slow, failing = document["results"][:2]
        slow |= {"case": text, "reproduce": text, "time_ns": 1000 + 500 * (run > 8)}
        del slow["timing"]
        failing |= {"case": f"{text}!", "status": "fail", "message": text, "reproduce": text}
        project.record_results(document)


@pytest.mark.parametrize("text", MARKUP)
def test_markup_is_escaped(project, monkeypatch, capsys, text):
    record_failure_and_regression(project, text)
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    tokens = MarkdownIt("js-default", {"html": True}).parse(project.run_report().summary)
    inline = [child for token in tokens for child in token.children or []]
    assert {child.type for child in inline} <= {
        *("text", "code_inline", "html_inline", "strong_open", "strong_close")
    }
    assert {c.content for c in inline if c.type == "html_inline"} <= {"<code>", "</code>"}
    count = [token.type for token in tokens].count
    assert (count("heading_open"), count("td_open"), count("html_block")) == (3, 3, 0)
    assert sum(child.type == "strong_open" for child in inline) == 1
    assert " ".join(text.split()) in "".join(child.content for child in inline)

    commands = [line for line in capsys.readouterr().out.splitlines() if line.strip()[:2] == "::"]
    assert [line.split("=")[0] for line in commands] == ["::error title"] * 2

    assert project.run_command("report", "--export", project.directory / "export.csv") == 0
    with (project.directory / "export.csv").open(newline="") as file:
        first, *_ = csv.DictReader(file)
    assert first["case"] == (f"'{text}" if text[0] == "=" else text)


def test_summary_disables_mentions(project):
    document = project.make_results()
    document["results"][0] |= {"status": "fail", "message": "ask @octocat about #12"}
    project.record_results(document)
    rendered = html.unescape(project.run_report().summary)
    assert "octocat" in rendered
    assert "@octocat" not in rendered
    assert "#12" not in rendered


def test_many_failures_fit_in_a_comment_and_ten_annotations(project, monkeypatch, capsys):
    document = project.make_results()
    failing = document["results"][0] | {"status": "fail", "message": "<" * 9000}
    failing["reproduce"] = "|é" * 9000
    document["results"] = [failing | {"case": f"case{index}"} for index in range(300)]
    project.record_results(document)
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    summary = project.run_report().summary
    assert len(summary.encode()) <= 60_000
    assert "300 cases failed" in summary.splitlines()[0]
    assert "does not fit" in summary.splitlines()[-1]
    *lines, last = capsys.readouterr().out.splitlines()
    assert sum(line.startswith("::error") for line in lines) == 10
    assert last == str(project.out / "index.html")
