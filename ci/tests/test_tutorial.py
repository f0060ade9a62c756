"""Follows docs/tutorial.md from top to bottom, and compares the output with what the page shows."""

import os
import re
import subprocess
import sys
from pathlib import Path

TUTORIAL = Path(__file__).parents[2] / "docs/tutorial.md"
SAVED_FILES = {"toml": "layers.toml", "python": "my_pool.py"}


def test_the_tutorial_goes_from_a_failure_to_a_report(tmp_path):
    environment = os.environ | {
        "HOME": str(tmp_path),
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    }
    install, *blocks = re.findall(r"```(\w+)\n(.*?)```", TUTORIAL.read_text(), re.S)
    assert install[1].startswith("ci/setup\n")  # The tests run in its result.

    directory = tmp_path / "pool-tutorial"
    statuses = []
    for language, text in blocks:
        if language == "sh":
            process = subprocess.run(
                ["bash", "-ec", text],
                cwd=directory if directory.exists() else tmp_path,
                env=environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            assert process.returncode == int("# exits with status 1" in text), process.stdout
            statuses.append(process.returncode)
        elif language == "text":
            expected_lines = [line for line in text.splitlines() if line.strip() != "…"]
            actual_lines = process.stdout.splitlines()
            assert [line for line in actual_lines if line in expected_lines] == expected_lines
        else:
            (directory / SAVED_FILES[language]).write_text(text)

    assert 1 in statuses
    assert (directory / "kernelgold-out/report/index.html").is_file()
