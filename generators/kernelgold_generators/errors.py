"""Exceptions for invalid input."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(Exception):
    """An error in a user's file or call. The command line prints it and exits with status 2."""


class InvalidProblemError(InputError):
    """A problem that violates a rule of docs/operators.md."""


def check_rule(condition: object, reason: str) -> None:
    """An invalid case's golden stores and hashes `reason`, so rewording one breaks users' locks."""
    if not condition:
        raise InvalidProblemError(reason)


@contextmanager
def prefix_errors(location: object) -> Iterator[None]:
    """Prepends `location` (a file, entry or case) to an InputError or OSError from the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{location}: {error}") from None
    except OSError as error:
        other_file = f"{error.filename}: " if error.filename not in (None, str(location)) else ""
        raise InputError(f"{location}: {other_file}{error.strerror or error}") from None
