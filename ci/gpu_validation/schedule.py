"""The jobs of ci/gpu: checks first, then timings, then optional jobs until the deadline."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .jobs import Job

SANITIZERS = ["memcheck", "racecheck", "initcheck", "synccheck"]
# Each suite, and the fraction of the total time by which its timing must end.
TIMED_SUITES = {"bandwidth": 0.45, "batch32": 0.65, "arm-large-conv": 0.90}
# The suite of longest duration is timed in shards of equal cost, so that the shards that end in
# time are an unbiased sample of it.
SHARD_COUNTS = {"arm-large-conv": 2}
CHECKS_DEADLINE_FRACTION = 0.35


@dataclass
class Round:
    """Jobs that run concurrently."""

    deadline_fraction: float  # Of the total time. Unused time carries over to the next round.
    jobs: list[Job]


@dataclass
class Schedule:
    program: Path
    scratch: Path
    engines: Sequence[str]  # engines[0] is benchmarked against cudnn.
    rounds: list[Round] = field(default_factory=list)
    job_count: int = 0

    def __post_init__(self) -> None:
        has_cuda = "cuda" in self.engines
        checks = [job for engine in self.engines for job in self.make_precommit_jobs(engine)]
        self.add_round(CHECKS_DEADLINE_FRACTION, self.make_job("goldens", ["generate"]))
        self.add_round(
            CHECKS_DEADLINE_FRACTION,
            *checks,
            *map(self.make_sanitizer_job, SANITIZERS if has_cuda else []),
            self.make_job("goldens", ["generate", *TIMED_SUITES]),
        )
        for suite, deadline_fraction in TIMED_SUITES.items():
            self.add_timing_rounds(deadline_fraction, suite)
        arguments = ["check", "batch32", "arm-large-conv", "--engine"]
        self.add_round(
            1,
            *(
                self.make_job(f"large {engine}:*", [*arguments, f"{engine}:*"], required=False)
                for engine in self.engines
            ),
        )
        if has_cuda:
            self.add_round(1, self.make_profile_job())

    @property
    def jobs(self) -> list[Job]:
        return [job for job_round in self.rounds for job in job_round.jobs]

    @property
    def tuning_directory(self) -> Path:
        return self.scratch / "results/tuning"

    def add_round(self, deadline_fraction: float, *jobs: Job) -> None:
        self.rounds.append(Round(deadline_fraction, list(jobs)))

    def make_job(self, step: str, arguments: Sequence[str], required: bool = True) -> Job:
        self.job_count += 1
        directory = self.scratch / "results" / f"{self.job_count:02}-{arguments[0]}"
        command = [str(self.program), *arguments, "--golden", str(self.scratch / "golden")]
        if arguments[0] != "generate":
            command += ["--out", str(directory)]
        return Job(step, directory, command, required=required)

    def make_precommit_jobs(self, engine: str) -> list[Job]:
        # Small cases spend their time on the host, so several processes can share the device.
        shard_count = min(max((os.cpu_count() or 1) // 4, 1), 3)
        arguments = ["check", "--engine", f"{engine}:*", "--shard"]
        return [
            self.make_job(f"precommit {engine}:*", [*arguments, f"{shard + 1}/{shard_count}"])
            for shard in range(shard_count)
        ]

    def make_sanitizer_job(self, tool: str) -> Job:
        job = self.make_job(
            f"smoke cuda:* in {tool}", ["check", "--tier", "smoke", "--engine", "cuda:*"]
        )
        # Engines run in the harness's child processes.
        options = [f"--tool={tool}", "--target-processes=all", "--error-exitcode=1"]
        job.command[:0] = ["compute-sanitizer", *options]
        job.environment["KERNELGOLD_GUARDS"] = "off"
        return job

    def make_profile_job(self) -> Job:
        """Its log has Nsight Compute's counters for each kernel that was timed."""
        arguments = ["check", "bandwidth", "batch32", "--engine", "cuda"]
        job = self.make_job("profile cuda", arguments, required=False)
        sections = ["SpeedOfLight", "ComputeWorkloadAnalysis", "Occupancy", "WarpStateStats"]
        options = ["--target-processes=all", "--clock-control=none", "--page=raw", "--csv"]
        job.command[:0] = ["ncu", *options, *(f"--section={name}" for name in sections)]
        job.environment["KERNELGOLD_TUNING_DIR"] = str(self.tuning_directory)
        return job

    def add_timing_rounds(self, deadline_fraction: float, suite: str) -> None:
        engines = dict.fromkeys([self.engines[0], *({"cudnn"} & set(self.engines))])
        arguments = ["bench", suite, "--budget", "5"]
        if suite == "bandwidth":
            engines[f"{self.engines[0]}:copy"] = None
            arguments.append("--cold")
        arguments += ["--engine", ",".join(engines)]
        shard_count = SHARD_COUNTS.get(suite, 1)
        for shard in range(shard_count):
            job = self.make_job(
                f"time {suite}", [*arguments, "--shard", f"{shard + 1}/{shard_count}"]
            )
            # The checks do not store tuning results, since sharing the device distorts their times.
            job.environment["KERNELGOLD_TUNING_DIR"] = str(self.tuning_directory)
            self.add_round(deadline_fraction, job)
