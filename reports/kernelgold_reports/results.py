"""The fields of `results.json` (docs/results.md) that the history and the reports use."""

from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct, field

FORMAT = 1
MAX_SHARDS = 100_000  # Equal to the harness's max_shard_count.

Status = Literal["pass", "fail", "crash", "timeout", "unsupported", "known_failure"]
# The history stores a status as its index here, so the order is part of its format.
STATUSES: tuple[Status, ...] = get_args(Status)
FAILED_STATUSES: tuple[Status, ...] = ("fail", "crash", "timeout")

# JSON cannot represent a non-finite value, so the harness writes "nan" or "inf".
Number = float | str
Count = Annotated[int, Meta(ge=0, lt=2**31)]
# Timelines are stored as float32.
MIN_VALUE, MAX_VALUE = 1e-30, 1e30
Quantity = Annotated[float, Meta(ge=0, le=MAX_VALUE)]


def _format_engine_label(engine: str, variant: str) -> str:
    """Returns the engine in the syntax of `--engine`."""
    return f"{engine}:{variant}" if variant else engine


class Record(Struct, omit_defaults=True, gc=False):
    """Plain data without reference cycles, so the garbage collector need not track it."""


class Machine(Record):
    name: str = "unnamed"
    cpu: str = ""
    cores: int = 0
    system: str = ""


class Shard(Record):
    index: Annotated[int, Meta(ge=1)]
    count: Annotated[int, Meta(ge=1, le=MAX_SHARDS)]
    job: str = ""
    required: list[list[str]] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.index > self.count:
            raise ValueError(f"shard index {self.index} exceeds shard count {self.count}")


class Engine(Record):
    engine: str
    variant: str = ""
    available: bool = True
    reason: str = ""
    device: str = ""
    library: str = ""

    @property
    def label(self) -> str:
        return _format_engine_label(self.engine, self.variant)


class Probe(Record):
    threads: int = 0
    multiply_add_gflops: float | None = None
    copy_gbps: float | None = None
    arithmetic_ns: float | None = field(default=None, name="gauge_ns")
    core_to_core_ns: float | None = field(default=None, name="handover_ns")
    cache_ns: float | None = None


class Context(Record):
    time: str = ""
    command: str | list[str] = ""
    compiler: str = ""
    commit: str = ""
    branch: str = ""
    dirty: bool = False
    machine: Machine = field(default_factory=Machine)
    shard: Shard | None = None
    engines: list[Engine] = field(default_factory=list)
    probes: list[Probe] = field(default_factory=list)
    interrupted: bool = False
    errors: list[str] = field(default_factory=list)


class Accuracy(Record):
    max: Number | None = None
    rms: Number | None = None
    max_limit: float | None = None
    rms_limit: float | None = None


class Timing(Record):
    low_ns: float | None = None
    high_ns: float | None = None
    cache: str = "warm"
    clock: str = "wall"
    prepare_ns: float | None = None
    first_run_ns: float | None = None
    transfer_ns: float | None = None
    roofline_fraction: float | None = field(default=None, name="share_of_limit")


class WorstElement(Record):
    output: str | int = ""
    index: list[int] | int | None = None
    expected: Number | None = None
    actual: Number | None = None
    score: Number | None = None


class HeatMap(Record):
    rows: str = ""
    columns: str = ""
    values: list[list[Number | None]] = field(default_factory=list)


class Failure(Record):
    check: str = ""
    worst: WorstElement | None = None
    mismatch_count: int | None = field(default=None, name="wrong")
    elements: int | None = None
    pattern: str = ""
    fault_hypothesis: str = field(default="", name="neighbour")
    heat_map: HeatMap | None = None
    actual_file: str = ""
    output: str | list[str] = ""


class SkippedEngine(Record):
    engine: str = ""
    reason: str = ""


class Entry(Record):
    """One case on one engine. A Google Benchmark row has neither suite nor engine."""

    case: str
    status: Status
    suite: str = ""
    op: str = ""
    dtype: str = ""
    layout: str = ""
    threads: Count = 0
    engine: str = ""
    variant: str = ""
    chain: str = ""
    skipped_engines: list[SkippedEngine] = field(default_factory=list, name="declined")
    message: str = ""
    invalid: bool = False
    golden: str = ""
    count: Count = 1
    operations: Quantity = 0
    bytes: Quantity = 0
    plan: dict[str, object] = field(default_factory=dict)
    accuracy: Accuracy | None = None
    time_ns: Quantity | None = None
    timing: Timing | None = None
    reproduce: str = ""
    failure: Failure | None = None

    @property
    def engine_label(self) -> str:
        return _format_engine_label(self.engine, self.variant)


class Results(Record):
    context: Context
    results: list[Entry]
