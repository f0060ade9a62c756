"""Reads a kernelgold or Google Benchmark results file, and applies the overrides to it."""

import hashlib
import json
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from ..errors import InputError
from ..results import FORMAT, Context, Entry, Results
from . import google_benchmark
from .runs import MAX_TIME

# About a million entries, or 150 times a default run.
MAX_FILE_BYTES = 1 << 30


@dataclass(frozen=True)
class Overrides:
    """Command-line values that replace those in a file's context."""

    commit: str | None = None
    time: str | None = None
    machine: str | None = None
    branch: str | None = None


@dataclass(frozen=True)
class ResultFile:
    path: Path
    digest: str  # Of the parsed content before overrides, so whitespace and encoding are ignored.
    is_google_benchmark: bool
    time: float
    context: Context
    entries: list[Entry]


def parse_time(text: str, subject: object) -> float:
    """Returns Unix time. The default time zone is UTC, so the result is machine-independent."""
    try:
        timestamp = datetime.fromisoformat(text.strip())
        seconds = timestamp.replace(tzinfo=timestamp.tzinfo or UTC).timestamp()
        if not 0 <= seconds < MAX_TIME:
            raise ValueError
        return seconds
    except ValueError:
        raise InputError(
            subject, f"{text!r} is not an ISO 8601 time since 1970, such as 2026-03-01T02:00:00Z"
        ) from None


def read_result_file(path: Path, overrides: Overrides) -> ResultFile:
    try:
        if (size := path.stat().st_size) > MAX_FILE_BYTES:
            raise InputError(path, f"size of {size} bytes exceeds the limit of 1 GiB")
        if not path.is_file():  # A pipe has no size to check, and cannot be read twice.
            raise InputError(path, "not a regular file")
        # Unlike msgspec's parser, this one accepts the bare NaN that Google Benchmark writes.
        document = json.loads(path.read_bytes())
        parsed, is_google_benchmark = _convert_document(document)
        digest = hashlib.sha256(msgspec.json.encode(parsed)).hexdigest()
    except MemoryError:
        raise InputError(path, "out of memory while reading it") from None
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise InputError(path, f"invalid or truncated JSON: {error}") from None
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise InputError(path, error) from None
    # An empty shard is valid: it records that the shard ran or was interrupted.
    if not (parsed.results or parsed.context.shard):
        raise InputError(path, "contains no results")

    context = parsed.context
    context.commit = overrides.commit or context.commit
    context.branch = overrides.branch or context.branch
    context.machine.name = overrides.machine or context.machine.name
    if not (overrides.time or context.time):
        raise InputError(path, "its context has no time; pass --time")
    time = parse_time(overrides.time or context.time, "--time" if overrides.time else path)
    return ResultFile(path, digest, is_google_benchmark, time, context, parsed.results)


def _convert_document(document: object) -> tuple[Results, bool]:
    if isinstance(document, dict) and "benchmarks" in document:
        converted = msgspec.convert(document, google_benchmark.Document)
        return google_benchmark.convert_document(converted), True
    if not isinstance(document, dict) or not isinstance(document.get("format"), int):
        raise ValueError("neither a kernelgold results.json nor Google Benchmark JSON")
    if (version := document["format"]) < 1:
        raise ValueError(f"format {version} is invalid; the minimum is 1")
    if version > FORMAT:
        raise ValueError(f"format {version} is newer than the supported format {FORMAT}")
    return msgspec.convert(document, Results), False
