import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PROJECT_SCRIPT = f"""
PATH={Path(sys.executable).parent}:$PATH
install_kernelgold() {{ :; }}
build_engines() {{ :; }}
compared_engine=engine.py
pull_request_cases=()
nightly_cases=()
regenerate_goldens() {{ kernelgold generate "$1"; }}
"""


class Repository:
    """A user's git repository, with the CI templates copied in as docs/ci.md describes."""

    def __init__(self, directory):
        self.directory = directory
        self.summary_file = directory.parent / "summary.md"
        self.environment = {"GITHUB_STEP_SUMMARY": str(self.summary_file)}
        shutil.copytree(ROOT / "ci/kernelgold", directory / "ci/kernelgold")
        self.run("git", "init", "-q", "-b", "main")
        self.write_file("ci/kernelgold/project.sh", PROJECT_SCRIPT)
        self.write_file(".gitignore", ".kernelgold/\nkernelgold-out/\n")

    def run(self, *command, status=0):
        self.summary_file.write_text("")
        process = subprocess.run(
            list(map(str, command)),
            cwd=self.directory,
            env=os.environ | self.environment,
            capture_output=True,
            text=True,
        )
        assert process.returncode == status, process.stdout + process.stderr
        return process.stdout + process.stderr

    def run_job(self, script, *arguments, status=0):
        """Runs a script of ci/kernelgold, and returns the job summary that it wrote."""
        self.run(f"ci/kernelgold/{script}", *arguments, status=status)
        return self.summary_file.read_text()

    def run_kernelgold(self, *arguments, status=0):
        return self.run(Path(sys.executable).with_name("kernelgold"), *arguments, status=status)

    def write_file(self, name, text):
        (self.directory / name).write_text(text)

    def commit_all(self):
        self.run("git", "add", "--all")
        author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
        self.run("git", *author, "commit", "-q", "--allow-empty", "-m", "Change")
        return self.run("git", "rev-parse", "HEAD")[:10]


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "user project")
