"""Processes cases in parallel within a memory budget, and displays the progress."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager

from threadpoolctl import threadpool_limits

from .case import Case
from .errors import InputError

MEMORY_BUDGET = 1 << 30  # Bytes for all cases in flight. A case that needs more runs alone.
# A cheaper case is mostly interpreter time, so threads would only contend for the GIL.
MIN_PARALLEL_COST = 1 << 20


def estimate_memory(case: Case) -> int:
    if case.violated_rule:
        return 0
    problem, operator = case.problem, case.operator
    exact_outputs = (y for y in problem.outputs if operator.is_exact_output(problem, y))
    float64_bytes = 0 if operator.copies_bits else sum(8 * y.size for y in problem.outputs)
    return sum(tensor.byte_count for tensor in (*problem.inputs, *exact_outputs)) + float64_bytes


def check_memory(case: Case) -> None:
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if (required := estimate_memory(case)) > installed:
        raise InputError(
            f"case '{case.name}' needs {required / 2**30:.0f} GiB of memory, "
            f"and this machine has {installed / 2**30:.0f} GiB"
        )


@contextmanager
def _show_progress(title: str, total: int) -> Iterator[Callable[[], None]]:
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.console import Console  # Slow to import, and not needed in CI.
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task(escape(title), total=total)
        yield lambda: progress.advance(task)


def process_cases(
    title: str, cases: Iterable[Case], total: int, task: Callable[[Case], None], threads: int | None
) -> None:
    """After an error or an interrupt, the cases in flight finish and no other starts."""
    threads = threads or len(os.sched_getaffinity(0))
    running: dict[Future[None], int] = {}  # The estimated bytes of each task.
    large_cases = []
    with _show_progress(title, total) as advance, ThreadPoolExecutor(threads) as executor:

        def wait_for_any() -> None:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                del running[future]
                future.result()
                advance()

        with threadpool_limits(1, "blas"):
            for case in cases:
                if case.cost >= MIN_PARALLEL_COST:
                    large_cases.append(case)
                else:
                    # Not on the main thread, where KeyboardInterrupt can occur in HDF5 callbacks.
                    executor.submit(task, case).result()
                    advance()
        with threadpool_limits(max(threads // max(len(large_cases), 1), 1), "blas"):
            for case in sorted(large_cases, key=lambda case: -case.cost):
                size = estimate_memory(case)
                while len(running) >= threads or 0 < sum(running.values()) > MEMORY_BUDGET - size:
                    wait_for_any()
                running[executor.submit(task, case)] = size
            while running:
                wait_for_any()
