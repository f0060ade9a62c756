"""The terms in which an operator describes its input space, for coverage (docs/coverage.md).

A factor is a property on which kernels branch, and its classes partition the problems to which it
applies. A combination is one class from each of several factors.
"""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from ..problem import ELEMENT_BYTES, Problem
from ..rng import Rng

Classes = dict[str, str | None]  # By factor name. None means that the factor does not apply.
Interaction = tuple[str, ...]  # The names of factors whose combinations must all occur.

BLOCK_SIZES = (8, 16, 32, 64, 128, 256, 512)
BOUNDARIES = tuple(size + offset for size in BLOCK_SIZES for offset in (-1, 0, 1))
INDEX_BITS = (15, 16)
ROLES = ("mode", "extent", "detail")


@dataclass(frozen=True)
class Factor:
    """A "mode" or "extent" is paired with all others. A "detail" has only listed interactions."""

    name: str
    classes: tuple[str, ...]  # The first is the plainest and cheapest.
    role: Literal["mode", "extent", "detail"] = "mode"
    is_optional: bool = False
    # Tuned kernels often need the first class, so it is preferred where any class would do.
    prefers_first: bool = False

    @property
    def values(self) -> tuple[str | None, ...]:
        return (None, *self.classes) if self.is_optional or self.role == "detail" else self.classes


@dataclass(frozen=True)
class Selector:
    values: tuple[str | None, ...]
    is_negated: bool = False

    def matches(self, value: str | None) -> bool:
        return (value in self.values) != self.is_negated


def other_than(*values: str | None) -> Selector:
    return Selector(values, is_negated=True)


APPLIES = other_than(None)


@dataclass(frozen=True)
class Exclusion:
    """No valid problem matches all `selectors`, unless it `is_degenerate` and so proves little."""

    selectors: dict[str, Selector]
    is_degenerate: bool


def exclude(
    is_degenerate: bool = False, /, **classes: Selector | tuple[str, ...] | str | None
) -> Exclusion:
    selectors = {
        name: value
        if isinstance(value, Selector)
        else Selector(value if isinstance(value, tuple) else (value,))
        for name, value in classes.items()
    }
    return Exclusion(selectors, is_degenerate)


def exclude_degenerate(**classes: Selector | tuple[str, ...] | str | None) -> Exclusion:
    return exclude(True, **classes)


@dataclass(frozen=True)
class FactorModel:
    factors: list[Factor] = field(default_factory=list)
    exclusions: list[Exclusion] = field(default_factory=list)
    interactions: list[Interaction] = field(default_factory=list)  # In addition to all pairs.
    nightly_interactions: list[Interaction] = field(default_factory=list)  # And to all triples.

    def list_interactions(self, tier: str) -> list[Interaction]:
        names = [factor.name for factor in self.factors if factor.role != "detail"]
        interactions = [*self.interactions, *itertools.combinations(names, 2)]
        if tier == "nightly":
            interactions += [*self.nightly_interactions, *itertools.combinations(names, 3)]
        return list({frozenset(names): names for names in interactions}.values())


def pair_with(names: Iterable[str], *partners: str) -> list[Interaction]:
    return list(itertools.product(names, partners))


@dataclass(frozen=True)
class Bin:
    name: str
    max_value: float
    samples: tuple[int, ...]  # The values of generated cases, from the smallest.
    is_aligned: bool | None = None  # Whether a value is a multiple of 8. None accepts both.


UNBOUNDED = float("inf")
ONE = Bin("1", 1, (1,))
FEW = Bin("2-7", 7, (2, 2, 3, 3, 4, 5))
# A sample with a tail has several full blocks before it, for the block sizes in its range.
BLOCKED_BINS = (
    Bin("8-64 aligned", 64, (8, 16, 24, 32, 32, 48, 64), True),
    Bin("9-63 with tail", 64, (19, 20, 27, 35, 37, 44, 54), False),
    Bin("65+ aligned", UNBOUNDED, (72, 96, 128, 160), True),
    Bin("65+ with tail", UNBOUNDED, (67, 70, 100, 133, 147), False),
)


def name_thresholds(*exponents: int) -> tuple[str, ...]:
    return tuple(f"over 2^{exponent}" for exponent in exponents)


def classify_threshold(value: int, *exponents: int) -> str | None:
    """Returns the name of the highest of the ascending thresholds that `value` exceeds."""
    names = name_thresholds(*(exponent for exponent in exponents if value > 2**exponent))
    return names[-1] if names else None


def draw_over_threshold(name: str | None, rng: Rng) -> int:
    """Returns a value just above the threshold `name`, or 0 for None."""
    return (1 << int(name.rpartition("^")[2])) + rng.draw_choice(3, 5, 11, 37) if name else 0


@dataclass(frozen=True)
class Extent:
    """A length that kernels block. It has three factors: NAME, NAME_boundary and NAME_range."""

    name: str
    bins: tuple[Bin, ...]
    index_bits: tuple[int, ...] = INDEX_BITS
    is_optional: bool = False

    @property
    def boundary(self) -> str:
        return f"{self.name}_boundary"

    @property
    def range(self) -> str:
        return f"{self.name}_range"

    def list_factors(self) -> list[Factor]:
        return [
            Factor(self.name, tuple(item.name for item in self.bins), "extent", self.is_optional),
            Factor(self.boundary, tuple(map(str, BOUNDARIES)), "detail"),
            Factor(self.range, name_thresholds(*self.index_bits), "detail"),
        ]

    def list_exclusions(self) -> list[Exclusion]:
        exclusions = [
            exclude(**{self.name: None, name: APPLIES}) for name in (self.boundary, self.range)
        ]
        for item in self.bins:
            values = (str(value) for value in BOUNDARIES if self._find_bin(value) is item)
            selectors = {self.boundary: other_than(None, *values)}
            exclusions.append(exclude(**{self.name: item.name}, **selectors))
            if item.max_value < UNBOUNDED:
                exclusions.append(exclude(**{self.name: item.name}, **{self.range: APPLIES}))
        return exclusions

    def _find_bin(self, value: int) -> Bin:
        bins = (item for item in self.bins if item.is_aligned in (None, value % 8 == 0))
        candidates = [item for item in bins if value <= item.max_value]
        return min(candidates, key=lambda item: item.max_value)

    def classify(self, value: int) -> Classes:
        return {
            self.name: self._find_bin(value).name,
            self.boundary: str(value) if value in BOUNDARIES else None,
            self.range: classify_threshold(value, *self.index_bits),
        }

    def draw_value(self, classes: Classes, rng: Rng) -> int:
        if boundary := classes[self.boundary]:
            return int(boundary)
        (item,) = (item for item in self.bins if item.name == classes[self.name])
        if threshold := classes[self.range]:
            return draw_over_threshold(threshold, rng)
        has_long_axis = any(classes[name] for name in classes if name.endswith("_range"))
        return min(item.samples[0], 2) if has_long_axis else rng.draw_choice(*item.samples)


# Thresholds for threading, for the L2 cache, and for the last-level cache and streaming stores.
SIZE_FACTORS = [
    Factor("medium_tensor", ("over 2^16 elements",), "detail"),
    Factor("large_tensor", ("over 2^20 elements",), "detail"),
    Factor("huge_tensor", ("over 2^25 bytes",), "detail"),
]


def _list_size_thresholds(dtype: str) -> list[tuple[Factor, int]]:
    return list(zip(SIZE_FACTORS, (2**16, 2**20, 2**25 // ELEMENT_BYTES[dtype]), strict=True))


def classify_size(problem: Problem) -> Classes:
    """The classes require a tail, because a path for large tensors has its own code for one."""
    x = problem.inputs[0]
    size = x.size if x.shape[-1] % 8 else 0
    thresholds = _list_size_thresholds(x.dtype)
    return {
        factor.name: factor.classes[0] if size > limit else None for factor, limit in thresholds
    }


def get_min_input_size(classes: Classes) -> int:
    thresholds = _list_size_thresholds(str(classes["dtype"]))
    return max((limit + 1 for factor, limit in thresholds if classes[factor.name]), default=0)
