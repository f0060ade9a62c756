"""Samples of each released format. Later releases must read them, so they are never regenerated."""

import json
import shutil
from pathlib import Path

import pytest

SAMPLES = Path(__file__).parent / "samples"


def test_results_format_1_is_readable(project):
    assert project.run_command("record", SAMPLES / "results-1.json") == 0
    points = project.export_points()
    assert [point["status"] for point in points] == ["pass", "fail", "pass", "unsupported"]
    assert (points[2]["case"], points[2]["engine"], points[2]["threads"]) == ("stem", "cpu", 2)
    values = [points[2][name] for name in ("time_ns", "low_ns", "high_ns", "error_rms")]
    assert values == pytest.approx([236.5955, 234.9676, 556.9863, 0.1080503])
    report = project.run_report()
    assert (report.status, "Looks like: padding counted" in report.summary) == (1, True)


def test_history_format_1_is_readable(project):
    """Eight runs, the last in two shards. One case fails, and one slows down in the sixth."""
    shutil.copy(SAMPLES / "history-1.sqlite", project.history)
    report = project.run_report()
    (change,) = report.changes
    assert (change["series"], change["commit"]) == ("layers/stem cpu f32 nhwc 2t @builder", "c6")
    assert change["ratio"] == pytest.approx(1.5, abs=0.01)
    assert "1 case failed, 1 confirmed regression" in report.summary
    assert "Looks like: padding counted" in report.summary

    project.record_results(
        json.loads((SAMPLES / "results-1.json").read_text()), "--time", "2026-01-09"
    )
    assert len(project.export_points()) == 9 * 4
    assert "Since c1" in project.run_report().summary
