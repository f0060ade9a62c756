import json
import subprocess
import sys
from pathlib import Path

import pytest
from kernelgold_generators.__main__ import main
from kernelgold_generators.suite import read_suite


class Importer:
    """Imports into one golden directory, with the suite name `mine`."""

    program = Path(sys.executable).with_name("kernelgold")

    def __init__(self, directory, bundled_directory, capsys):
        self.directory, self.golden_root = directory, directory / "golden"
        self._bundled_directory, self._capsys = bundled_directory, capsys

    def __call__(self, path, *options, status=0):
        """Returns stdout and stderr combined."""
        defaults = [
            "--golden",
            self.golden_root,
            "--bundled",
            self._bundled_directory,
            "--name",
            "mine",
        ]
        actual_status = main(["import", *map(str, [*defaults, path, *options])])
        output = "".join(self._capsys.readouterr())
        assert actual_status == status, output
        return output

    def import_text(self, file_name, contents, *options, status=0):
        path = self.directory / file_name
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return self(path, *options, status=status)

    @property
    def cases(self):
        return {case.name: case for case in read_suite(self.golden_root / "mine.toml").cases}

    def read_files(self):
        return {path: path.read_bytes() for path in self.golden_root.rglob("*") if path.is_file()}

    def run_program(self, *arguments):
        command = [self.program, *arguments, "--golden", self.golden_root]
        return subprocess.run(command, cwd=self.directory, capture_output=True, text=True)

    def check_all_pass(self, engines="reference,cpu"):
        """Asserts that all cases pass on every engine and layout, and returns their names."""
        process = self.run_program("check", "mine", "--engine", engines, "--out", "out")
        assert process.returncode == 0, process.stdout + process.stderr
        results = json.loads((self.directory / "out/results.json").read_bytes())["results"]
        assert {result["status"] for result in results} == {"pass"}
        assert {result["engine"] for result in results} == set(engines.split(","))
        return {result["case"] for result in results}


@pytest.fixture
def importer(tmp_path, bundled_directory, capsys):
    return Importer(tmp_path, bundled_directory, capsys)
