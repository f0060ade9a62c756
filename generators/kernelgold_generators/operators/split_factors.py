"""The factors of split, and problems drawn from their classes.

The input is viewed as [outer, axis, inner]. `length` is the extent of the longest part.
"""

import math
from collections.abc import Sequence

from ..keys import Settings
from ..problem import DTYPES, Problem
from ..rng import Rng
from . import factors
from .factors import (
    BLOCKED_BINS,
    FEW,
    ONE,
    UNBOUNDED,
    Bin,
    Classes,
    Extent,
    Factor,
    FactorModel,
    exclude,
    other_than,
    pair_with,
)

OUTER = Extent("outer", (FEW, ONE, Bin("8+", UNBOUNDED, (9, 20, 35, 67))))
LENGTH = Extent("length", (FEW, ONE, *BLOCKED_BINS))
INNER = Extent("inner", (FEW, ONE, *BLOCKED_BINS))
PARTS = Extent(
    "parts",
    (
        Bin("2", 2, (2,)),
        ONE,
        Bin("3-7", 7, (3, 3, 4, 5, 7)),
        Bin("8-64", 64, (9, 12, 19, 35)),
        Bin("65+", UNBOUNDED, (65, 67, 70, 77)),
    ),
    index_bits=(10,),  # A split has at most 2^12 parts.
)
EXTENTS = (OUTER, LENGTH, INNER, PARTS)

_RANGES = [extent.range for extent in EXTENTS]
MODEL = FactorModel(
    factors=[
        Factor("dtype", DTYPES),
        Factor("rank", ("4", "1", "2", "3", "5+")),
        Factor("axis", ("channels", "first", "middle", "last")),
        Factor("axis_sign", ("positive", "negative")),
        Factor("form", ("equal", "stacked", "uneven", "sizes")),
        Factor("empty_part", ("none", "first", "middle", "last"), prefers_first=True),
        *(factor for extent in EXTENTS for factor in extent.list_factors()),
        *factors.SIZE_FACTORS,
    ],
    exclusions=[
        *(exclusion for extent in EXTENTS for exclusion in extent.list_exclusions()),
        exclude(rank="1", axis=other_than("last")),
        exclude(rank="1", outer=other_than("1")),
        exclude(rank="2", axis="channels"),
        exclude(rank=("2", "3"), axis="middle"),
        exclude(axis="first", outer=other_than("1")),
        exclude(axis="last", inner=other_than("1")),
        exclude(form=("equal", "stacked"), empty_part=other_than("none")),
        exclude(parts="1", form="uneven"),
        exclude(parts="1", empty_part=other_than("none")),
        exclude(parts="2", empty_part="middle"),
        # The last of p uneven parts is 1 to p - 1 elements shorter than the others.
        exclude(form="uneven", empty_part=("first", "middle")),
        exclude(form="uneven", empty_part="none", length="1"),
        exclude(form="uneven", empty_part="last", parts="2", length=other_than("1")),
        exclude(form="uneven", empty_part="last", parts="3-7", length=other_than("1", "2-7")),
        exclude(
            form="uneven", empty_part="last", parts="8-64", length=("65+ aligned", "65+ with tail")
        ),
    ],
    interactions=[
        *((name,) for name in _RANGES),
        *pair_with(["large_tensor"], "dtype", "axis", "form"),
        *pair_with(["medium_tensor"], "dtype", "axis", "form", "parts", "inner"),
        *((extent.boundary,) for extent in (OUTER, LENGTH, INNER)),
        ("dtype", "axis", "form"),
    ],
    nightly_interactions=[
        *pair_with([*_RANGES, "huge_tensor"], "dtype"),
        *pair_with([extent.boundary for extent in EXTENTS], "dtype", "form"),
    ],
)


def classify_problem(problem: Problem, axis: int, sizes: Sequence[int]) -> Classes:
    x, attributes = problem.inputs[0], problem.attributes
    rank = len(x.shape)
    if not x.size:
        return {"dtype": x.dtype}
    form = "sizes" if "sizes" in attributes else "equal" if len(set(sizes)) == 1 else "uneven"
    empty_part = "first" if not sizes[0] else "last" if not sizes[-1] else "middle"
    return {
        "dtype": x.dtype,
        "rank": str(rank) if rank < 5 else "5+",
        "axis": {0: "first", 1: "channels", rank - 1: "last"}.get(axis, "middle"),
        "axis_sign": "negative" if attributes.get("axis", 0) < 0 else "positive",
        "form": "stacked" if "stacked" in attributes else form,
        "empty_part": "none" if all(sizes) else empty_part,
        **OUTER.classify(math.prod(x.shape[:axis])),
        **LENGTH.classify(max(sizes)),
        **INNER.classify(math.prod(x.shape[axis + 1 :])),
        **PARTS.classify(len(sizes)),
        **factors.classify_size(problem),
    }


def _factorize(value: int, count: int, rng: Rng) -> list[int]:
    """Returns `count` extents whose product is `value`."""
    extents = []
    for _ in range(count - 1):
        divisors = [divisor for divisor in range(2, min(value, 17)) if value % divisor == 0]
        extents.append(rng.draw_choice(*divisors or [1]))
        value //= extents[-1]
    return [*extents, value][:count]


def draw_settings(classes: Classes, rng: Rng) -> Settings:
    outer, length, inner, parts = (extent.draw_value(classes, rng) for extent in EXTENTS)
    rank = rng.draw_choice(5, 6) if classes["rank"] == "5+" else int(str(classes["rank"]))
    middle = rng.draw_integer(2, max(rank - 2, 2))
    axis = {"first": 0, "channels": 1, "middle": middle}.get(str(classes["axis"]), rank - 1)
    form, empty_part = classes["form"], str(classes["empty_part"])
    if min_size := factors.get_min_input_size(classes):
        full_part_count = 1 if form == "sizes" else parts - (empty_part != "none")
        length = min_size // (outer * inner * max(full_part_count, 1)) + 2 | 1
    sizes = [length] * parts
    if form == "uneven" and empty_part == "none":
        sizes[-1] -= rng.draw_integer(1, max(min(parts, length) - 1, 1))
    empty_index = {"first": 0, "middle": parts // 2, "last": parts - 1}.get(empty_part)
    if form == "sizes":
        # Most of a long list is short, which bounds the tensor's size and the case's name.
        sizes = [rng.draw_integer(1, min(length, 9) if parts > 7 else length) for _ in sizes]
        sizes[rng.draw_choice(*(i for i in range(parts) if i != empty_index))] = length
    if empty_index is not None:
        sizes[empty_index] = 0
    shape = [*_factorize(outer, axis, rng), sum(sizes), *_factorize(inner, rank - axis - 1, rng)]
    settings = {
        "dtype": classes["dtype"],
        "shape": shape,
        "axis": axis - rank if classes["axis_sign"] == "negative" else axis,
        "stacked": form == "stacked",
        "uneven": form == "uneven",
    }
    if form != "sizes":
        return settings | {"parts": parts}
    name = f"split-{classes['dtype']}-{'x'.join(map(str, shape))}-axis{settings['axis']}"
    return settings | {"sizes": sizes} | ({"name": f"{name}-{parts}sizes"} if parts > 20 else {})
