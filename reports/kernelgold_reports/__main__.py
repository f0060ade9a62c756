"""The command line of `kernelgold record` and `kernelgold report`."""

import argparse
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from io import TextIOWrapper
from pathlib import Path
from typing import NoReturn, cast

from .errors import InputError

RECORD_EXAMPLES = """examples:
  kernelgold record kernelgold-out/results.json
  kernelgold record shard-*/results.json --keep 365
  kernelgold record benchmark.json --commit "$(git rev-parse HEAD)" --machine ci-runner"""
REPORT_EXAMPLES = """examples:
  kernelgold report --out report --gate
  kernelgold report --branch main --machine gpu-box
  kernelgold report --export history.csv"""


def _parse_positive(number_type: type[float], argument: str) -> float:
    with suppress(ValueError):
        if 0 < (number := number_type(argument)) < 1e9:
            return number
    noun = "an integer" if number_type is int else "a number"
    raise argparse.ArgumentTypeError(f"{argument!r} is not {noun} above 0 and below 1e9")


def _parse_utf8(argument: str) -> str:
    """Rejects bytes that are not UTF-8, which the history cannot store."""
    try:
        return argument.encode().decode()
    except UnicodeError:
        raise argparse.ArgumentTypeError(f"{argument!r} is not valid UTF-8") from None


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"kernelgold: {message}; see --help\n")


def _build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="kernelgold")
    commands = parser.add_subparsers(dest="command", required=True)

    def add_command(name: str, description: str, examples: str) -> Callable[..., object]:
        add = commands.add_parser(
            name,
            description=description,
            epilog=examples,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        ).add_argument
        add(
            "--history",
            type=Path,
            default=Path(".kernelgold/history.sqlite"),
            metavar="FILE",
            help="the history database (default: %(default)s)",
        )
        return add

    add = add_command(
        "record", "Add kernelgold or Google Benchmark results to the history.", RECORD_EXAMPLES
    )
    add("files", type=Path, nargs="*", metavar="FILE", help="recorded in one transaction")
    add("--commit", type=_parse_utf8, help="override the commit in each file")
    add("--time", metavar="ISO8601", help="override the start time in each file")
    add("--machine", type=_parse_utf8, help="override the machine name in each file")
    add("--branch", type=_parse_utf8, help="override the branch in each file")
    add(
        "--keep",
        type=partial(_parse_positive, int),
        metavar="N",
        help="keep only the latest N runs of each machine and branch",
    )
    add("--keep-since", metavar="ISO8601", help="delete the runs before this time")

    add = add_command(
        "report", "Write index.html, summary.md and changes.json for a run.", REPORT_EXAMPLES
    )
    add(
        "--out",
        type=Path,
        default=Path("kernelgold-out"),
        metavar="DIR",
        help="the output directory (default: %(default)s)",
    )
    add("--gate", action="store_true", help="exit with 1 if the run failed or regressed")
    add("--run", type=Path, metavar="FILE", help="select the run that contains this results file")
    add("--machine", help="select the latest run of this machine")
    add("--branch", help="select the latest run of this branch")
    add("--main-branch", metavar="BRANCH", help="the main branch (default: main or master)")
    add(
        "--accepted",
        type=Path,
        metavar="FILE",
        help="accepted findings (default: kernelgold-accepted.toml, in this or a parent directory)",
    )
    add(
        "--threshold",
        type=partial(_parse_positive, float),
        metavar="PERCENT",
        help="the minimum change in time to report (default: 2)",
    )
    add("--coverage", type=Path, metavar="FILE", help="show this coverage.json on the page")
    add("--export", type=Path, metavar="FILE", help="write the history as .csv or .json instead")
    return parser


def main(argv: list[str] | None = None) -> int:
    arguments = _build_parser().parse_args(argv)
    # Imported lazily, because loading NumPy would double the run time of `record`.
    command = import_module(f"kernelgold_reports.commands.{arguments.command}")
    try:
        return int(command.run_command(arguments))
    except InputError as error:
        message = str(error)
    except OSError as error:
        message = f"{error.filename or arguments.command}: {error.strerror}"
    except MemoryError:
        message = f"{arguments.command}: out of memory"
    print(f"kernelgold: {message}", file=sys.stderr)
    return 2


if __name__ == "__main__":
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="replace")  # For an ASCII locale.
    # No cleanup is needed, and Python's SIGINT handler cannot run while SQLite waits for a lock.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(main())
