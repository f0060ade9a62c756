"""Runs the manual's commands as printed, and checks its links."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import onnx.parser
import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
REFERENCE_PAGES = [page for page in PAGES if page.name != "tutorial.md"]  # See test_tutorial.py.

# A block that contains one of these keys is skipped. The value names what tests its commands.
TESTED_SEPARATELY = {
    "ci/test ": ".ci/run",
    "cd my_engine": "harness/tests/test_new_engine.py",
    "git bisect": "harness/tests/test_timing.py",
    "ci/kernelgold/prepare": "ci/tests/test_jobs.py",
    "slurm-nightly": "ci/tests/test_slurm.py",
    "cmake --install": "ci/test-installs",
    "kernelgold selftest": "harness/tests/test_selftest.py",
    "ci/gpu": "ci/full",
    "cuda_emulated.so": "the CTest test cuda_emulated_wgmma",
    "kernelgold_generators cover": "generators/tests/test_coverage.py",
    "/benchmarks/": "run manually, to repeat a measurement",
}
# The manual shows these commands with inputs for which the correct exit status is 1.
EXPECTED_TO_FAIL = ("report --gate",)

SETTINGS = """
engines = "cpu"
threads = 1
budget = 0.1
bench.tier = "smoke"
generate.tier = "smoke"
"""
MODEL = """
<ir_version: 8, opset_import: ["": 17]>
net (float[batch, 3, 8, 8] x, float[4, 3, 3, 3] w) => (float[batch, 4, 6, 6] y) { y = Conv(x, w) }
"""
BENCHMARK = {
    "context": {"date": "2027-01-01T00:00:00+00:00"},
    "benchmarks": [{"name": "copy", "run_type": "iteration", "real_time": 5, "time_unit": "ns"}],
}


def extract_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)


def extract_commands(page):
    selected_blocks = [
        block
        for block in extract_blocks(page, "sh")
        if not any(key in block for key in TESTED_SEPARATELY)
    ]
    return "".join(selected_blocks).replace("\\\n", "").splitlines()


@pytest.fixture
def user_project(repository):
    """A repository with the files that the manual's commands refer to."""
    repository.environment["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    repository.write_file("kernelgold.toml", SETTINGS)
    repository.write_file("my-layers.toml", extract_blocks(ROOT / "docs/suites.md", "toml")[0])
    repository.write_file("mine.py", extract_blocks(ROOT / "docs/python-engines.md", "python")[0])
    repository.write_file("benchmark.json", json.dumps(BENCHMARK))
    onnx.save(onnx.parser.parse_model(MODEL), repository.directory / "resnet.onnx")
    for name, source in {
        "engine.c": "harness/tests/version_1/plugin.c",
        "interface.h": "harness/tests/version_1/interface.h",
        "old/my_engine.so": "build/release/lib/kernelgold/engines/cpu.so",
        "new/my_engine.so": "build/release/lib/kernelgold/engines/cpu.so",
    }.items():
        (repository.directory / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / source, repository.directory / name)
    repository.commit_all()
    return repository


@pytest.mark.parametrize(
    "page", list(filter(extract_commands, REFERENCE_PAGES)), ids=lambda page: page.name
)
def test_the_commands_exit_with_the_expected_status(user_project, page):
    for command in extract_commands(page):
        expected_status = int(any(pattern in command for pattern in EXPECTED_TO_FAIL))
        user_project.run("bash", "-c", command, status=expected_status)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_target_exists(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings
            ]


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\(docs/([\w-]+\.md)\)", (ROOT / "README.md").read_text()))
    assert listed == {page.name for page in PAGES[1:]}
