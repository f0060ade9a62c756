"""Includes and imports go only in the directions of docs/architecture.md."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
NATIVE_SUFFIXES = {".cpp", ".hpp", ".h", ".cu", ".cuh", ".cl"}
PACKAGES = {"generators": "kernelgold_generators", "reports": "kernelgold_reports"}


def read_harness_layers():
    """Returns the layer of each harness directory, from the table in docs/architecture.md."""
    page = (ROOT / "docs/architecture.md").read_text()
    rows = re.findall(r"^\| (\d) \| `(\w+)` \|", page, re.MULTILINE)
    return {directory: int(layer) for layer, directory in rows}


def list_includes(directory):
    """Returns (file, header name) for each #include under `directory`."""
    files = [path for path in (ROOT / directory).rglob("*") if path.suffix in NATIVE_SUFFIXES]
    assert files
    return [
        (path, name)
        for path in files
        for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', path.read_text(), re.MULTILINE)
    ]


def resolve_include(path, name):
    """Returns the project's file that an include names, or None for a library's header."""
    candidates = (directory / name for directory in (path.parent, ROOT / "src", ROOT / "harness"))
    return next((candidate.resolve() for candidate in candidates if candidate.is_file()), None)


def get_engine_name(path):
    parts = path.relative_to(ROOT).parts
    return parts[2] if parts[:2] == ("src", "engines") else None


def test_src_includes_neither_the_harness_nor_hdf5():
    for path, name in list_includes("src"):
        target = resolve_include(path, name)
        assert not re.match(r"hdf5|H5", name), path
        assert target is None or target.is_relative_to(ROOT / "src"), (path, name)


def test_the_engine_library_includes_no_other_project_file():
    for path, name in list_includes("src/kernelgold"):
        target = resolve_include(path, name)
        assert target is None or target.is_relative_to(ROOT / "src/kernelgold"), (path, name)


@pytest.mark.parametrize("directory", ["src", "harness"])
def test_only_an_engine_includes_its_own_files(directory):
    for path, name in list_includes(directory):
        if target := resolve_include(path, name):
            assert get_engine_name(target) in (None, get_engine_name(path)), (path, name)


@pytest.mark.parametrize("directory", PACKAGES)
def test_each_python_package_imports_no_other(directory):
    imported = set()
    for path in (ROOT / directory / PACKAGES[directory]).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.split(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and node.level == 0:
                imported.add(node.module.split(".")[0])
    assert "pathlib" in imported
    assert {name for name in imported if name.startswith("kernelgold")} <= {PACKAGES[directory]}
    assert "ctypes" not in imported


def test_every_harness_directory_has_a_layer():
    directories = {path.parent.name for path in ROOT.glob("harness/*/*.cpp")}
    assert directories - {"tests", "benchmarks"} == read_harness_layers().keys()


def test_a_harness_directory_includes_only_lower_layers():
    layers = read_harness_layers()
    for directory, layer in layers.items():
        for path, name in list_includes(f"harness/{directory}"):
            target = resolve_include(path, name)
            if target and target.is_relative_to(ROOT / "harness") and target.parent != path.parent:
                assert layers[target.parent.name] < layer, (path, name)


def test_only_the_faults_name_an_operator_or_assume_one_tensor():
    operator_specific = re.compile(
        r"\b(in|out)puts(\[0]|\.front\(|\.at\(0)|\bexpected\[0]"
        r'|operators/(?!description|registry)|"(conv|pool|split)"'
    )
    for directory in read_harness_layers().keys() - {"faults"}:
        for path in (ROOT / "harness" / directory).glob("*pp"):
            assert not operator_specific.search(path.read_text()), path
