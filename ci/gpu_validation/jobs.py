"""Commands that run against a deadline, and keep their partial results when it passes."""

import contextlib
import json
import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# For kernelgold to write its results after an interrupt.
GRACE_SECONDS = 5


@dataclass
class Job:
    step: str  # Jobs of one step share a row of the summary.
    directory: Path  # Holds the log, and any results.
    command: list[str]
    environment: dict[str, str] = field(default_factory=dict)
    required: bool = True  # If not, a timeout is not a failure.
    outcome: str = "not started"
    seconds: float = 0

    @property
    def log(self) -> Path:
        return self.directory / "log.txt"

    def read_results(self) -> list[dict[str, Any]]:
        path = self.directory / "results.json"
        return json.loads(path.read_text())["results"] if path.exists() else []

    def is_acceptable(self) -> bool:
        return self.outcome == "passed" or (not self.required and self.outcome != "failed")


def start_job(job: Job, environment: Mapping[str, str]) -> subprocess.Popen[bytes] | None:
    job.directory.mkdir(parents=True)
    with job.log.open("w") as log:
        try:
            return subprocess.Popen(
                job.command,
                env={**environment, **job.environment},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        except OSError as error:
            print(error, file=log)
            job.outcome = "failed"
            return None


def stop_processes(processes: Sequence[subprocess.Popen[bytes]]) -> None:
    for signal_number in (signal.SIGTERM, signal.SIGKILL):
        for process in processes:
            if process.poll() is None:
                os.killpg(process.pid, signal_number)
        grace_deadline = time.monotonic() + GRACE_SECONDS
        for process in processes:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(grace_deadline - time.monotonic())


def run_jobs(jobs: Sequence[Job], environment: Mapping[str, str], deadline: float) -> None:
    """`deadline` is on time.monotonic's clock."""
    start_time = time.monotonic()
    if start_time >= deadline:
        return
    running = [(job, process) for job in jobs if (process := start_job(job, environment))]
    try:
        while running and time.monotonic() < deadline:
            time.sleep(0.05)
            for job, process in running:
                job.seconds = time.monotonic() - start_time
                if process.poll() is not None:
                    job.outcome = "passed" if process.returncode == 0 else "failed"
            running = [(job, process) for job, process in running if process.returncode is None]
    finally:
        stop_processes([process for _, process in running])
        for job, _ in running:
            failed = any(is_failure(result) for result in job.read_results())
            job.outcome = "failed" if failed else "timed out"


def is_failure(result: Mapping[str, Any]) -> bool:
    return result["status"] in ("fail", "crash", "timeout")
