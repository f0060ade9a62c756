"""The command line of `kernelgold import`: selects a reader, installs the suite and reports."""

import argparse
import fnmatch
import re
from pathlib import Path
from typing import NoReturn

from ..errors import InputError, prefix_errors
from .benchdnn import read_batch_file
from .install import install_suite
from .shape_table import read_shape_table
from .suite_builder import SuiteBuilder, open_suite_builder


class _ArgumentParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see --help")


def _parse_positive(text: str) -> int:
    if not re.fullmatch("[1-9][0-9]{0,11}", text):
        raise argparse.ArgumentTypeError(f"expected a positive integer, not {text!r}")
    return int(text)


def _parse_dimensions(text: str) -> list[tuple[str, int]]:
    pairs = [item.rpartition("=") for item in text.split(",")]
    if not all(name for name, _, _ in pairs):
        raise argparse.ArgumentTypeError(f"expected NAME=N, not {text!r}")
    return [(name, _parse_positive(extent)) for name, _, extent in pairs]


def _parse_arguments(arguments: list[str]) -> argparse.Namespace:
    parser = _ArgumentParser(
        prog="kernelgold import",
        description="Create a suite, with its lock and goldens, from your own layers.",
        epilog="Example: kernelgold import resnet.onnx --name resnet --dim batch=1",
    )
    add = parser.add_argument
    add(
        "path",
        type=Path,
        metavar="PATH",
        help="a directory of ONNX test data, a model (.onnx), a table of shapes (.csv, .tsv), or "
        "a benchdnn batch file (any other name)",
    )
    add("--name", help="the suite's name. Default: the name of PATH without its suffix")
    add(
        "--golden",
        type=Path,
        default=Path(".kernelgold/golden"),
        metavar="DIR",
        help="the output directory for the suite, its lock and its goldens. Default: %(default)s",
    )
    add(
        "--dim",
        type=_parse_dimensions,
        action="extend",
        default=[],
        metavar="NAME=N,...",
        help="set a model's symbolic dimensions",
    )
    add("--batch", type=_parse_positive, metavar="N", help="batch size of every row or descriptor")
    add("--filter", action="append", metavar="GLOB", help="import only cases whose name matches")
    add("--update", action="store_true", help="accept changed and removed cases, and list them")
    add("--threads", type=_parse_positive, metavar="N", help="thread count. Default: one per core")
    add("--bundled", type=Path, required=True, help=argparse.SUPPRESS)
    return parser.parse_args(arguments)


def _read_source(options: argparse.Namespace, builder: SuiteBuilder) -> None:
    path, suffix = options.path, options.path.suffix.lower()
    is_model = suffix == ".onnx" and not path.is_dir()
    if options.dim and not is_model:
        raise InputError("--dim applies only to ONNX models")
    if options.batch and (is_model or path.is_dir()):
        raise InputError("--batch applies only to tables and batch files; a model takes --dim")
    # The onnx package is slow to import.
    if path.is_dir():
        from .onnx_test_data import read_test_data

        read_test_data(path, builder)
    elif is_model:
        from .onnx_model import read_model

        read_model(path, builder, dict(options.dim))
    elif suffix in (".csv", ".tsv"):
        read_shape_table(path, builder, options.batch)
    else:
        read_batch_file(path, builder, options.batch)


def _apply_filters(builder: SuiteBuilder, globs: list[str]) -> None:
    for name in list(builder.cases):
        if not any(name == glob or fnmatch.fnmatchcase(name, glob) for glob in globs):
            builder.drop_case(name, "--filter does not match")


def _print_diagnostics(builder: SuiteBuilder) -> None:
    for prefix, diagnostics in (("left out", builder.skipped), ("note", builder.notes)):
        for reason, subjects in diagnostics.items():
            line = f"{prefix}: {reason}: {', '.join(subjects)}"
            print(line if line.isprintable() else repr(line)[1:-1], flush=True)


def run_import(arguments: list[str]) -> int:
    options = _parse_arguments(arguments)
    with prefix_errors(options.path):
        options.path.stat()
    name = options.path.resolve().stem if options.name is None else options.name
    with open_suite_builder(options.golden, name, options.bundled) as builder:
        with prefix_errors(options.path):
            _read_source(options, builder)
        if options.filter:
            _apply_filters(builder, options.filter)
        try:
            if not builder.cases:
                raise InputError(f"{options.path}: no case to import")
            diff, backup_path = install_suite(builder, options.threads, options.update)
        finally:
            _print_diagnostics(builder)
    count, lines = len(builder.cases), diff.format_lines() if diff else []
    suffix = ", as before" if diff and not lines else ""
    summary = f"{name}: {count} case{'s' * (count != 1)} in {options.golden / name}.toml{suffix}"
    print(summary, *lines, sep="\n")
    if backup_path:
        print(f"The previous suite is kept as {backup_path}")
    return 0
