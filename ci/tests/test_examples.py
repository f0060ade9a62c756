"""The engines in src/examples, with the library versions that docs/python-engines.md lists."""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("engine", "package", "min_passed"),
    [
        ("pytorch", "torch==2.16.0", 1400),
        ("onnxruntime", "onnxruntime==1.32.0", 850),
        ("ncnn", "ncnn==1.0.20261020", 480),
    ],
)
def test_an_adapter_passes_the_precommit_tier(repository, engine, package, min_passed):
    packages = ROOT / ".venv/examples" / engine
    install = [Path(sys.executable).with_name("uv"), "pip", "install", "--python", sys.executable]
    subprocess.run([*install, "--quiet", "--target", packages, package], check=True)
    repository.environment["PYTHONPATH"] = str(packages)

    golden = ("--golden", ROOT / "build/goldens")
    repository.run_kernelgold("generate", *golden)
    repository.run_kernelgold(
        "check", *golden, "--engine", ROOT / f"src/examples/{engine}_engine.py"
    )
    results_file = repository.directory / "kernelgold-out/results.json"
    results = json.loads(results_file.read_text())["results"]
    assert Counter(result["status"] for result in results)["pass"] >= min_passed
