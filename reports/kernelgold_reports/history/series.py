"""The key that identifies a series across runs."""

from typing import NamedTuple

from ..results import Entry


class SeriesKey(NamedTuple):
    machine: str
    suite: str
    case: str
    engine: str
    dtype: str
    layout: str
    threads: int
    cache: str

    @classmethod
    def from_entry(cls, machine: str, entry: Entry) -> "SeriesKey":
        # A chain is one series, regardless of which of its engines ran the case.
        engine = entry.chain or entry.engine_label
        cache = entry.timing.cache if entry.timing else "warm"
        settings = (engine, entry.dtype, entry.layout, entry.threads, cache)
        return cls(machine, entry.suite, entry.case, *settings)

    @property
    def untimed(self) -> "SeriesKey":
        """The key of the same configuration's results without a time, which have no cache state."""
        return self._replace(cache="warm")

    @property
    def title(self) -> str:
        return f"{self.suite}/{self.case}" if self.suite else self.case

    @property
    def settings(self) -> str:
        threads = f"{self.threads}t" if self.threads else ""
        cache = "" if self.cache == "warm" else self.cache
        return " ".join(filter(None, (self.engine, self.dtype, self.layout, threads, cache)))

    @property
    def name(self) -> str:
        """For example, `arm-pool/max-3x3 cpu f32 nhwc 2t @builder`."""
        return " ".join(filter(None, (self.title, self.settings, f"@{self.machine}")))


KEY_COLUMNS = ", ".join(f'"{column}"' for column in SeriesKey._fields)
