"""Pack the programs, the GPU engines, their libraries and the generators into one file."""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from . import BUNDLE_NAME, DEFAULT_BUNDLE, ROOT, WHEELS

MAX_BYTES = 50_000_000
IGNORED_FILES = shutil.ignore_patterns("__pycache__")


def add_programs(build: Path, directory: Path) -> None:
    """Builds for every GPU architecture. The installation copies the libraries that it needs."""
    for arguments in (
        ["--preset", "gpu-bundle", "-B", str(build), "--log-level=NOTICE"],
        ["--build", str(build)],
        ["--install", str(build), "--prefix", str(directory), "--strip"],
    ):
        subprocess.run(["cmake", *arguments], check=True, cwd=ROOT)


def add_opencl_loader(directory: Path) -> None:
    """A GPU machine may have a driver for OpenCL and no loader."""
    engines = directory.glob("lib/kernelgold/engines/*.so")
    listing = subprocess.run(["ldd", *engines], check=True, capture_output=True, text=True).stdout
    library_directory = directory / "lib/bundled"
    library_directory.mkdir()
    for name, path in re.findall(r"(libOpenCL\S+) => (/\S+)", listing):
        shutil.copy(path, library_directory / name)


def add_python(directory: Path, version: str) -> None:
    generators = "kernelgold_generators"
    shutil.copytree(
        ROOT / "generators" / generators, directory / "python" / generators, ignore=IGNORED_FILES
    )
    shutil.copytree(
        ROOT / "ci/gpu_validation", directory / "ci/gpu_validation", ignore=IGNORED_FILES
    )
    shutil.copy(ROOT / "ci/gpu", directory / "ci")
    if version == "none":
        return
    wheels = directory / f"wheels-{version}"
    install = [str(ROOT / ".venv/bin/uv"), "pip", "install", "-q", "--python", sys.executable]
    pip_options = ["--python-version", version, "--only-binary", ":all:", "--target", str(wheels)]
    subprocess.run([*install, *pip_options, *WHEELS], check=True)
    for tests in list(wheels.glob("*/**/tests")):
        shutil.rmtree(tests, ignore_errors=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="ci/gpu-bundle", description=__doc__, epilog="Example: ci/gpu-bundle --wheels 3.13"
    )
    parser.add_argument(
        "--build",
        type=Path,
        default=ROOT / "build/gpu-bundle",
        help="the directory to build in. Default: %(default)s",
    )
    parser.add_argument("--out", type=Path, default=DEFAULT_BUNDLE, help="default: %(default)s")
    parser.add_argument(
        "--wheels",
        default="3.12",
        metavar="VERSION",
        help="bundle the dependencies for this Python, in case the GPU machine lacks them;"
        " or none. Default: %(default)s",
    )
    arguments = parser.parse_args()
    output_path = arguments.out.resolve()
    output_path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        directory = Path(scratch, BUNDLE_NAME)
        add_programs(arguments.build.resolve(), directory)
        add_opencl_loader(directory)
        add_python(directory, arguments.wheels)
        subprocess.run(
            ["tar", "-I", "xz -T0 -2", "-cf", output_path, "-C", scratch, BUNDLE_NAME], check=True
        )
    size = output_path.stat().st_size
    print(f"{output_path}: {size / 1e6:.1f} MB")
    if size > MAX_BYTES:
        sys.exit(f"ci/gpu-bundle: the bundle exceeds {MAX_BYTES // 10**6} MB; try --wheels none")


if __name__ == "__main__":
    main()
