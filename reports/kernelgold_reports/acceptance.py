"""Reads `kernelgold-accepted.toml`, in which users accept regressions."""

import json
import math
import tomllib
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

import msgspec

from .changes import Change, Metric
from .errors import InputError
from .history.runs import Run, is_hex
from .history.series import SeriesKey
from .support_losses import SupportLoss

FILE_NAME = "kernelgold-accepted.toml"
MIN_HASH_LENGTH = 7


class Acceptance(msgspec.Struct, forbid_unknown_fields=True):
    commit: str
    reason: str
    series: str = "*"
    metric: Literal[Metric, "support"] | None = None
    up_to: float = math.inf

    def __post_init__(self) -> None:
        for name, value in (("commit", self.commit), ("reason", self.reason)):
            if not value.strip():
                raise ValueError(f"{name} = {value!r} must not be blank")

    def matches_change(self, change: Change) -> bool:
        # New runs can shift a weak change within its interval, which must not reopen it.
        runs = change.timeline.runs[change.point.earliest : change.point.latest + 1]
        return self._matches(change.metric, change.ratio, runs, change.series.key)

    def matches_loss(self, loss: SupportLoss) -> bool:
        return self._matches("support", math.inf, loss.runs, loss.key)

    def _matches(self, metric: str, ratio: float, runs: list[Run], key: SeriesKey) -> bool:
        pattern = self.series.replace("[", "[[]")  # Brackets are common in benchmark names.
        return (
            self.metric in (None, metric)
            and ratio <= self.up_to
            and any(map(self._matches_run, runs))
            and any(fnmatchcase(name, pattern) for name in (key.name, key.title, key.case))
        )

    def _matches_run(self, run: Run) -> bool:
        shorter, longer = sorted((self.commit, run.commit), key=len)
        is_hash = len(shorter) >= MIN_HASH_LENGTH and is_hex(longer)
        return self.commit in (run.commit, run.label) or (is_hash and longer.startswith(shorter))


class _AcceptanceFile(msgspec.Struct, forbid_unknown_fields=True):
    accept: list[Acceptance] = []


def find_file(start_directory: Path) -> Path | None:
    """Searches `start_directory` and, inside a git checkout, its parents up to that root."""
    directories = [start_directory, *start_directory.parents]
    root_index = next((i for i, each in enumerate(directories) if (each / ".git").exists()), 0)
    paths = (directory / FILE_NAME for directory in directories[: root_index + 1])
    return next(filter(Path.exists, paths), None)


def read_file(path: Path) -> list[Acceptance]:
    try:
        return msgspec.convert(tomllib.loads(path.read_text("utf-8-sig")), _AcceptanceFile).accept
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(path, f"not valid UTF-8 TOML: {error}") from None
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise InputError(path, error) from None


def format_entry(changes: list[Change]) -> str:
    """Returns a TOML entry that accepts `changes`. `up_to` has a margin for estimation error."""
    max_ratio = max(change.ratio for change in changes)
    commit = json.dumps(changes[0].run.label, ensure_ascii=False)
    return f'[[accept]]\ncommit = {commit}\nup_to = {max_ratio**1.25 + 0.02:.2f}\nreason = ""'
