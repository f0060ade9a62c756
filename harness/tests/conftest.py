import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PROGRAM = Path(sys.executable).with_name("kernelgold")

# The inputs have 96, 128 and 60 elements, by which the scripted engine selects them.
SUITE = """
[[cases]]
name = "conv"
op = "conv"
shape = [1, 4, 4, 6]
filters = 8
window = 3

[[cases]]
name = "pool"
op = "pool"
kind = "average"
shape = [1, 2, 8, 8]
window = 2

[[cases]]
name = "split"
op = "split"
shape = [2, 6, 5]
axis = 1
parts = 2
"""


class Project:
    """A user's directory with the generated suite `three.toml`. Calling it runs the program."""

    program = PROGRAM
    scripted = ROOT / "build/release/harness/tests/scripted.so"
    faulty = PROGRAM.parents[1] / "lib/kernelgold/faulty.so"

    def __init__(self, directory):
        self.directory = directory

    def __call__(self, *arguments, status=0):
        return self.run_command(PROGRAM, *arguments, status=status)

    def run_command(self, *command, status=0):
        process = subprocess.run(
            list(map(str, command)),
            cwd=self.directory,
            capture_output=True,
            text=True,
            errors="replace",
        )
        assert process.returncode == status, process.stdout + process.stderr
        return process.stdout + process.stderr

    def read_json(self, name="results.json"):
        return json.loads((self.directory / "kernelgold-out" / name).read_text())

    def read_by_case(self, name="results.json"):
        return {entry["case"]: entry for entry in self.read_json(name)["results"]}

    def read_statuses(self):
        return {name: entry["status"] for name, entry in self.read_by_case().items()}

    def run_scripted(self, command, action, *arguments, status=0):
        engine = f"{self.scripted}:{action}"
        options = ["--engine", engine, "--layout", "nchw", *arguments]
        return self(command, "three.toml", *options, status=status)


@pytest.fixture(scope="session")
def generated_project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("generated"))
    (project.directory / "three.toml").write_text(SUITE)
    project("generate", "three.toml")
    return project.directory


@pytest.fixture
def project(generated_project, tmp_path):
    return Project(shutil.copytree(generated_project, tmp_path / "my prøject"))


@pytest.fixture
def wait_for_exit():
    """Waits for a process that is not a child. A zombie has no command line."""

    def wait(process_id):
        for _ in range(1200):
            try:
                if not Path(f"/proc/{process_id}/cmdline").read_bytes():
                    return
            except OSError:
                return
            time.sleep(0.05)
        pytest.fail(f"process {process_id} outlived the harness")

    return wait
