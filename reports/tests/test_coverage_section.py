"""`report --coverage`."""

GAP = {"context": {"grouping": "depthwise"}, "factor": "activation", "classes": ["relu", "clamp"]}
COVERAGE = {
    "op": "conv",
    "engine": "<mine>",
    "case_count": 7,
    "counts": {"pairs": {"covered": 12, "total": 3456}},
    "gaps": [GAP] * 32,
}


def test_the_page_shows_the_counts_and_the_first_gaps(project):
    project.record_runs(1)
    project.run_report()
    assert 'id="coverage"' not in (project.out / "index.html").read_text()
    path = project.write_file({"format": 1, "coverage": [COVERAGE]}, "coverage.json")
    project.run_report("--coverage", path)
    html = (project.out / "index.html").read_text()
    assert "conv on &lt;mine&gt;" in html and "12 of 3,456 pairs" in html
    assert html.count("grouping = depthwise, activation =") == html.count("relu | clamp") == 30
    assert "2 more rows" in html


def test_a_file_of_another_kind_is_an_error(project, capsys):
    project.record_runs(1)
    assert project.run_command("report", "--coverage", project.directory / "0.json") == 2
    assert "0.json: not a coverage file" in capsys.readouterr().err
