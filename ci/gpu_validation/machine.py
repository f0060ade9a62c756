"""Configure a bundle to use the host's Python, CUDA and cuDNN."""

import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from . import BUNDLE_NAME, WHEELS


class SetupError(Exception):
    """The validation cannot start."""


def unpack_bundle(bundle: Path, scratch: Path) -> Path:
    if (bundle / "bin/kernelgold").is_file():
        return bundle.resolve()
    if not bundle.is_file():
        raise SetupError(f"{bundle}: no such bundle; ci/gpu-bundle makes one")
    # Python's own xz, since the machine may lack the program.
    try:
        shutil.unpack_archive(bundle, scratch, "xztar")
    except (OSError, EOFError) as error:
        raise SetupError(f"{bundle}: {error}") from error
    return scratch / BUNDLE_NAME


def list_nvidia_library_directories() -> list[str]:
    """The directories of NVIDIA's pip packages. cuDNN loads cuBLAS and NVRTC from them."""
    package = importlib.util.find_spec("nvidia")
    roots = package.submodule_search_locations if package else None
    return [
        str(directory) for root in roots or [] for directory in sorted(Path(root).glob("*/lib"))
    ]


def join_paths(*entries: object) -> str:
    return os.pathsep.join(str(entry) for entry in entries if entry)


def write_python_launcher(bundle: Path, scratch: Path) -> Path:
    """Writes a script that runs Python with the generators, and without the bundled libraries."""
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    modules = join_paths(bundle / "python", bundle / f"wheels-{version}", os.getenv("PYTHONPATH"))
    settings = [f"PYTHONPATH={modules}", f"LD_LIBRARY_PATH={os.getenv('LD_LIBRARY_PATH', '')}"]
    launcher = scratch / "python"
    launcher.write_text(f'#!/bin/sh\nexec env {shlex.join([*settings, sys.executable])} "$@"\n')
    launcher.chmod(0o755)
    imports = f"import tomllib, {', '.join(WHEELS)}"
    import_check = subprocess.run([launcher, "-c", imports], capture_output=True, text=True)
    if import_check.returncode != 0:
        raise SetupError(
            f"{sys.executable}: {import_check.stderr.splitlines()[-1]}. The goldens need Python"
            " 3.11 or later, with these packages or a bundle made by"
            f" `ci/gpu-bundle --wheels {version}`"
        )
    return launcher


def make_environment(bundle: Path, scratch: Path) -> dict[str, str]:
    libraries = join_paths(
        bundle / "lib/bundled", os.getenv("LD_LIBRARY_PATH"), *list_nvidia_library_directories()
    )
    return {
        **os.environ,
        "LD_LIBRARY_PATH": libraries,
        "PATH": join_paths(
            os.getenv("PATH"), Path(os.getenv("CUDA_HOME", "/usr/local/cuda"), "bin")
        ),
        "KERNELGOLD_PYTHON": str(write_python_launcher(bundle, scratch)),
    }
