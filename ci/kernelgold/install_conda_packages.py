"""Installs conda-forge packages into a directory, without conda: PREFIX SPEC..."""

import asyncio
import os
import sys

import rattler


async def install_packages(prefix: str, specs: list[str]) -> None:
    packages = await rattler.solve(
        ["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(packages, prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install_packages(sys.argv[1], sys.argv[2:]))
    # rattler's threads can abort an interpreter that is shutting down.
    os._exit(0)
