"""`python -m kernelgold_generators cover DIRECTORY` writes the bundled covering suites."""

from pathlib import Path

from threadpoolctl import threadpool_limits

from ..case import Case
from ..errors import InputError
from ..files import write_text
from ..operators import OPERATORS
from ..suite_writer import format_inline_table
from .covering_array import iter_covering_cases

# The name and description of each tier's suite. A tier adds to the cases of the previous one.
SUITES = {
    "precommit": ("covering", "Every pair of classes of each operator, and selected triples"),
    "nightly": ("covering-triples", "The triples of classes that the suite covering leaves out"),
}


def format_suite(tier: str, cases: list[Case]) -> str:
    rows = "".join(f"  {format_inline_table(case.settings)},\n" for case in cases)
    return (
        "# Written by `python -m kernelgold_generators cover`; see docs/coverage.md.\n"
        f'description = "{SUITES[tier][1]}"\n\n'
        f'[[cases]]\ntier = "{tier}"\ntimed = false\nproduct = [[\n{rows}]]\n'
    )


def run_cover(arguments: list[str]) -> int:
    if len(arguments) != 1 or not Path(arguments[0]).is_dir():
        raise InputError("cover takes one argument, the existing directory for the suites")
    previous: list[Case] = []
    for tier, (name, _) in SUITES.items():
        cases: list[Case] = []
        for operator in OPERATORS.values():
            existing = [case for case in previous if case.operator is operator]
            with threadpool_limits(1):  # The matrices are too small for threads.
                cases += iter_covering_cases(operator, tier, existing)
        path = Path(arguments[0], f"{name}.toml")
        write_text(path, format_suite(tier, cases))
        print(f"{path}: {len(cases):,} cases", flush=True)
        previous += cases
    return 0
