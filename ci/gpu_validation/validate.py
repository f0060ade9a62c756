"""Check every GPU engine, run compute-sanitizer, and benchmark cuda against cudnn."""

import argparse
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from . import DEFAULT_BUNDLE, ROOT
from .jobs import GRACE_SECONDS, run_jobs
from .machine import SetupError, make_environment, unpack_bundle
from .schedule import Schedule
from .summary import format_summary

# To stop the last job, pack the results and delete the goldens.
SHUTDOWN_SECONDS = 2 * GRACE_SECONDS + 10


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="ci/gpu", description=__doc__, epilog="Example: ci/gpu --engine opencl --minutes 3"
    )
    inside_bundle = (ROOT / "bin/kernelgold").exists()
    parser.add_argument(
        "bundle",
        nargs="?",
        type=Path,
        default=ROOT if inside_bundle else DEFAULT_BUNDLE,
        help="from ci/gpu-bundle, packed or not. Default: %(default)s",
    )
    parser.add_argument(
        "--engine",
        type=lambda text: text.split(","),
        help="the first is timed. Default: cuda,cudnn, and opencl if it is available",
    )
    parser.add_argument("--minutes", type=float, default=8, help="default: %(default)s")
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("kernelgold-out/gpu"),
        help="for summary.md and results.tar.gz. Default: %(default)s",
    )
    return parser.parse_args()


def list_engines(program: Path, environment: dict[str, str]) -> str:
    listing = subprocess.run(
        [program, "engines"], env=environment, capture_output=True, text=True, timeout=60
    )
    if listing.returncode != 0:
        raise SetupError(f"the bundle does not run here: {listing.stderr.strip()}")
    return listing.stdout


def write_results(schedule: Schedule, header: Sequence[str], output_directory: Path) -> str:
    text = "\n".join([*header, "", *format_summary(schedule.jobs, schedule.engines[0]), ""])
    (output_directory / "summary.md").write_text(text)
    shutil.make_archive(str(output_directory / "results"), "gztar", schedule.scratch, "results")
    return text


def run_validation(arguments: argparse.Namespace, scratch: Path) -> bool:
    start_time = time.monotonic()
    bundle = unpack_bundle(arguments.bundle, scratch)
    environment = make_environment(bundle, scratch)
    program = bundle / "bin/kernelgold"
    listing = list_engines(program, environment)
    available = re.findall(r"^(\w+) +available", listing, re.MULTILINE)
    requested = arguments.engine or ["cuda", "cudnn", *({"opencl"} & set(available))]
    # One missing engine fails the validation, but the others still run.
    missing = [engine for engine in requested if engine not in available]
    if requested[0] in missing:
        raise SetupError(f"{requested[0]} is not available here:\n{listing}")

    schedule = Schedule(program, scratch, [engine for engine in requested if engine in available])
    for directory in (arguments.out, schedule.tuning_directory):
        directory.mkdir(parents=True, exist_ok=True)
    header = [f"    {line}" for line in listing.splitlines() if not line.startswith(" ")]
    header += [f"\nNot run, since it is not available: {engine}" for engine in missing]
    seconds = arguments.minutes * 60 - SHUTDOWN_SECONDS
    try:
        for job_round in schedule.rounds:
            run_jobs(
                job_round.jobs, environment, start_time + job_round.deadline_fraction * seconds
            )
            for job in job_round.jobs:
                print(f"{job.directory.name}: {job.step}: {job.outcome} after {job.seconds:.0f} s")
            # The machine may be reclaimed without warning.
            if any(job.outcome != "not started" for job in job_round.jobs):
                write_results(schedule, header, arguments.out)
    finally:
        print("\n" + write_results(schedule, header, arguments.out))
    passed = not missing and all(job.is_acceptable() for job in schedule.jobs)
    verdict = "Passed" if passed else "Not passed"
    print(f"{verdict}, in {time.monotonic() - start_time:.0f} s. Results: {arguments.out}")
    return passed


def main() -> int:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with tempfile.TemporaryDirectory(prefix="kernelgold-gpu-") as scratch:
            return 0 if run_validation(arguments, Path(scratch)) else 1
    except (SetupError, OSError, subprocess.TimeoutExpired) as error:
        print(f"ci/gpu: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
