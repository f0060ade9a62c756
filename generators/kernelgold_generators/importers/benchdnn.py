"""Reads benchdnn batch files for convolution and pooling."""

import io
import itertools
import math
import re
import reprlib
from collections.abc import Iterator
from pathlib import Path

from ..case import make_case
from ..case_sets import check_case_count
from ..errors import InputError, prefix_errors
from ..files import decode_utf8, read_input_file
from .benchdnn_descriptor import parse_descriptor
from .benchdnn_options import DEFAULTS, convert_options
from .suite_builder import SuiteBuilder

MAX_INCLUDE_DEPTH = 16
# Tokens read plus problems expanded. Nested files and comma lists multiply both.
MAX_STEP_COUNT = 2_000_000
DRIVERS = (
    "binary bnorm brgemm concat conv deconv eltwise gnorm graph ip lnorm lrn matmul pool prelu "
    "reduction reorder resampling rnn shuffle softmax sum zeropad"
)


def _iter_tokens(text: str) -> Iterator[tuple[int, str]]:
    """Yields (line number, token). A trailing backslash joins a token with the next one."""
    start_line, fragments = 0, list[str]()
    for line_number, line in enumerate(io.StringIO(text, newline=None), 1):
        for token in (match[0] for match in re.finditer(r"\S+", line)):
            if token[0] == "#":
                break
            if token != "\\":
                start_line = start_line if fragments else line_number
                fragments.append(token.removesuffix("\\"))
            if not token.endswith("\\"):
                yield start_line, "".join(fragments)
                fragments = []
    if fragments:
        yield start_line, "".join(fragments)


class _BatchReader:
    """Options persist, into a nested file and out of it, until --reset."""

    def __init__(self, builder: SuiteBuilder, batch_size: int | None) -> None:
        self.builder, self.batch_size = builder, batch_size
        self.options: dict[str, list[str]] = {}
        self.pattern: re.Pattern[str] | None = None
        self.driver = "conv"
        self.include_stack: list[Path] = []
        self.search_directories: dict[Path, None] = {}
        self.seen: set[tuple[object, ...]] = set()
        self.step_count = 0

    def count_steps(self, count: int) -> None:
        self.step_count += count
        if self.step_count > MAX_STEP_COUNT:
            raise InputError(f"the batch has over {MAX_STEP_COUNT:,} tokens and problems")

    def check_size(self, text: str) -> None:
        """Counting tokens rejects an oversized file much faster than parsing them."""
        descriptor_count = 0
        for _, token in _iter_tokens(text):
            self.count_steps(1)
            descriptor_count += not token.startswith("-")
            check_case_count(descriptor_count, "descriptors")

    def read_file(self, path: Path) -> None:
        resolved = path.resolve()
        if resolved in self.include_stack:
            raise InputError("the file includes itself")
        if len(self.include_stack) == MAX_INCLUDE_DEPTH:
            raise InputError(f"batch files are nested more than {MAX_INCLUDE_DEPTH} deep")
        self.include_stack.append(resolved)
        self.search_directories[path.parent] = None
        self.count_steps(100)  # Opening a file takes about as long as reading 100 tokens.
        text = decode_utf8(read_input_file(path))
        self.check_size(text)
        for index, (line_number, token) in enumerate(_iter_tokens(text)):
            with prefix_errors(f"line {line_number}"):
                if token.startswith("--batch="):
                    self.include_file(token.removeprefix("--batch="), path.parent)
                elif token.startswith("-"):
                    self.set_option(token)
                else:
                    self.add_descriptor(token, resolved, index)
        self.include_stack.pop()

    def include_file(self, name: str, directory: Path) -> None:
        candidates = (parent / name for parent in (directory, *self.search_directories, Path()))
        path = next((path for path in candidates if path.is_file()), None)
        if path is None:
            raise InputError(f"--batch: no batch file {name!r} in {directory}")
        with prefix_errors(path):
            self.read_file(path)

    def set_option(self, token: str) -> None:
        option, _, value = token.partition("=")
        key = option.removeprefix("--")
        if key == "cfg":  # The legacy form of --dt: u8s8f32, f32_wino.
            key, value = "dt", re.sub(r"(?<=[0-9])(?=[bfsu])", ":", value.replace("_wino", ""))
        if key == "reset":
            self.options, self.pattern = {}, None
        elif key in DRIVERS.split() and not value:
            self.driver = key
        elif key == "match":
            try:
                self.pattern = re.compile(value)
            except (re.error, OverflowError, RecursionError, ValueError) as error:
                raise InputError(f"{reprlib.repr(token)}: {error}") from None
        elif key in DEFAULTS:
            self.options[key] = [item or DEFAULTS[key] for item in value.lower().split(",")]
            if key == "mb" and not re.fullmatch("[0-9]{0,12}(,[0-9]{1,12})*", value):
                raise InputError(f"{reprlib.repr(token)}: expected non-negative integers")
        else:
            self.builder.record_skip(option, "options that do not affect a case")

    def add_descriptor(self, token: str, path: Path, token_index: int) -> None:
        if self.driver not in ("conv", "pool"):
            self.builder.record_skip(token, f"the driver --{self.driver} is unsupported")
            return
        with prefix_errors(repr(token[:200])):
            base, is_cropped = parse_descriptor(token)
        if self.pattern and not self.pattern.search(token):
            self.builder.record_skip(base["name"], f"--match={self.pattern.pattern} does not match")
            return
        self.count_steps(math.prod(map(len, self.options.values())))
        for values in itertools.product(*self.options.values()):
            options = DEFAULTS | dict(zip(self.options, values, strict=True))
            batch_size = self.batch_size or int(options["mb"]) or base["shape"][0]
            settings = base | {"shape": [batch_size, *base["shape"][1:]], "source": path.name}
            try:
                option_settings, notes = convert_options(base["op"], options)
                # A file is often included once per layout, but a case already covers all layouts.
                if (identity := (path, token_index, batch_size, str(option_settings))) in self.seen:
                    continue
                make_case(settings | option_settings)
            except InputError as error:
                self.builder.record_skip(base["name"], error)
                continue
            self.seen.add(identity)
            case = self.builder.add_case(settings | option_settings)
            if is_cropped:
                notes.append("the input is cropped to replace negative padding")
            for note in notes:
                self.builder.record_note(case.name, note)


def read_batch_file(path: Path, builder: SuiteBuilder, batch_size: int | None) -> None:
    _BatchReader(builder, batch_size).read_file(path)
