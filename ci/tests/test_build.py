"""What ci/setup built: an engine for each toolkit, and modules that need no newer C++ runtime."""

import ctypes.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PREFIX = Path(sys.prefix)
LIBRARIES = PREFIX / "lib/kernelgold"
MODULES = [*sorted(LIBRARIES.glob("*.so")), *sorted(LIBRARIES.glob("engines/*.so"))]

# The toolkits are looked for without CMake, since its search is what is being tested.
CUDA_ROOT = Path(os.getenv("CUDA_PATH", "/usr/local/cuda"))
NVCC = shutil.which("nvcc") or shutil.which(CUDA_ROOT / "bin/nvcc")
CUDNN = ctypes.util.find_library("cudnn") or any(CUDA_ROOT.glob("lib*/libcudnn.so.9"))
HAS_TOOLKIT = {
    "cpu": True,
    "cuda": NVCC,
    "cudnn": NVCC and CUDNN,
    "onednn": any(PREFIX.glob("native/lib/libdnnl.so*")),
    "opencl": ctypes.util.find_library("OpenCL"),
    "reference": True,
}


def read_output(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def list_engines(prefix):
    listing = read_output(prefix / "bin/kernelgold", "engines")
    return dict(re.findall(r"^(\w+) +(.*)", listing, re.MULTILINE))


@pytest.fixture(scope="module")
def engines():
    return list_engines(PREFIX)


def test_every_engine_is_listed(engines):
    assert engines.keys() == HAS_TOOLKIT.keys()


@pytest.mark.parametrize("engine", HAS_TOOLKIT)
def test_a_toolkit_on_this_machine_produced_its_engine(engines, engine):
    if not HAS_TOOLKIT[engine]:
        pytest.skip(f"this machine has no toolkit for {engine}")
    assert re.match(r"available|unavailable: (?!not built|.*needs the)", engines[engine])


def test_an_engine_that_was_not_built_is_listed_with_the_reason(tmp_path):
    (tmp_path / "bin").mkdir()
    shutil.copy(PREFIX / "bin/kernelgold", tmp_path / "bin")
    directory = tmp_path / "lib/kernelgold/engines"
    directory.mkdir(parents=True)
    (directory / "cudnn.absent").write_text("cuDNN 9 was not found")
    assert list_engines(tmp_path) == {"cudnn": "unavailable: not built: cuDNN 9 was not found"}


@pytest.mark.parametrize("module", MODULES, ids=lambda module: module.name)
def test_a_module_neither_imports_nor_exports_the_cxx_runtime(module):
    assert "libstdc++" not in read_output("readelf", "--dynamic", module)
    libgcc_versions = re.findall(r"@GCC_(\d+)", read_output("nm", "--dynamic", module))
    assert max(map(int, libgcc_versions)) <= 4
    exported = read_output("nm", "--dynamic", "--defined-only", "--demangle", module)
    names = {line.split(maxsplit=2)[2] for line in exported.splitlines()}
    assert {name for name in names if not name.startswith("operator ")} in (
        {"kernelgold_plugin"},
        {"kernelgold_plugin", "kernelgold_attach"},
        {"kernelgold_serve"},
    )
