"""Replaces output files so that a kill, a full disk or a concurrent job cannot corrupt them."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .errors import InputError

STAGING_DIRECTORY = ".kernelgold-partial"


@contextmanager
def stage_outputs(output_directory: Path) -> Iterator[Path]:
    """Yields an empty directory, whose entries are moved to `output_directory` on success."""
    staging_directory = output_directory / STAGING_DIRECTORY
    new_directory = staging_directory / "new"
    try:
        with ExitStack() as stack:
            output_directory.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(output_directory, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            shutil.rmtree(staging_directory, ignore_errors=True)  # Left by a killed process.
            new_directory.mkdir(parents=True)
            stack.callback(shutil.rmtree, staging_directory)
            yield new_directory
            # Directories first, so that a new page never loads old data.
            for entry in sorted(new_directory.iterdir(), key=Path.is_file):
                target = output_directory / entry.name
                if entry.is_dir() and target.exists():
                    target.rename(staging_directory / entry.name)
                entry.replace(target)
    except OSError as error:
        raise InputError(error.filename2 or output_directory, error.strerror) from None
