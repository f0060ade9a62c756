"""The examples in the manual work as printed."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from kernelgold_generators.golden import make_golden
from kernelgold_generators.suite import read_suite

DOCS = Path(__file__).parents[2] / "docs"


def extract_examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.S)


def test_the_example_suites_expand_and_generate(write_suite, tmp_path):
    layers, provided = (
        read_suite(write_suite(text)) for text in extract_examples("suites.md", "toml")
    )
    assert len(layers.cases) == 12
    arrays = {tensor.name: np.ones(tensor.shape) for tensor in provided.cases[1].problem.inputs}
    np.savez(tmp_path / "layer-7.npz", **arrays)
    assert [make_golden(case).expected[0].max() for case in provided.cases] == [6, 64 * 9 + 1]


def test_the_harness_checks_a_golden_from_another_tool(tmp_path):
    (script,) = extract_examples("golden-format.md", "python")
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    arguments = ["check", "outside", "--golden", "mine", "--engine", "reference"]
    assert (
        subprocess.run([Path(sys.prefix, "bin/kernelgold"), *arguments], cwd=tmp_path).returncode
        == 0
    )
