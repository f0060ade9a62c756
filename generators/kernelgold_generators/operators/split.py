"""Split: partitions a tensor along one axis and preserves its bits."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .. import keys
from ..errors import InputError, check_rule
from ..keys import Key, Settings
from ..problem import Array, Arrays, Problem, Tensor
from ..rng import Rng
from ..shrink_values import list_smaller_values, replace_entry
from . import split_factors
from .definition import OperatorDef
from .factors import Classes

MAX_PARTS = 4096

KEYS = {
    "axis": Key(keys.parse_integer, "axis{}", default=0, attribute=True),
    "parts": Key(keys.parse_integer, "parts{}", attribute=True),
    "sizes": Key(keys.parse_integers, "sizes{}", attribute=True),
    "uneven": Key(keys.parse_flag, "uneven", default=0, attribute=True),
    "stacked": Key(keys.parse_flag, "stacked", default=0, attribute=True),
}


class Split(OperatorDef):
    name = "split"
    suite_keys = KEYS
    factor_model = split_factors.MODEL
    default_fill = "bits"
    copies_bits = True

    def describe_inputs(self, settings: Settings) -> tuple[Tensor, ...]:
        if (count := max(settings.get("parts", 0), len(settings.get("sizes", ())))) > MAX_PARTS:
            raise InputError(f"the split has {count:,} parts; the limit is {MAX_PARTS:,}")
        return super().describe_inputs(settings)

    def list_output_names(self, settings: Settings) -> list[str]:
        part_count = settings.get("parts", len(settings.get("sizes", ())))
        return [f"y{index}" for index in range(1 if "stacked" in settings else max(part_count, 1))]

    def infer_outputs(self, problem: Problem, settings: Settings) -> tuple[Tensor, ...]:
        x = problem.inputs[0]
        axis, sizes = _resolve_parts(problem)
        shapes = [replace_entry(x.shape, axis, size) for size in sizes]
        if "stacked" not in problem.attributes:
            return tuple(replace(x, name=f"y{i}", shape=shape) for i, shape in enumerate(shapes))
        check_rule(len(set(sizes)) == 1, "stacked parts must be equal")
        channel_axis = None if x.channel_axis is None else 2
        return (replace(x, name="y0", shape=(len(sizes), *shapes[0]), channel_axis=channel_axis),)

    def compute_outputs(self, problem: Problem, data: Arrays, grid_bits: int | None) -> list[Array]:
        axis, sizes = _resolve_parts(problem)
        parts = np.split(data[0], list(itertools.accumulate(sizes))[:-1], axis)
        if "stacked" in problem.attributes:
            return [np.stack(parts)]
        return [np.ascontiguousarray(part) for part in parts]

    def draw_settings(self, rng: Rng, dtype: str) -> Settings:
        rank = rng.draw_choice(1, 2, 3, 3, 4, 4, 4, 5, 6)
        shape = [rng.draw_extent(3, 9, 70) for _ in range(rank)]
        axis, parts = rng.draw_integer(-rank, rank - 1), rng.draw_choice(1, 2, 2, 3, 3, 4, 7, 17)
        form = rng.draw_choice("equal", "stacked", "uneven", "sizes", "sizes")
        settings = {"axis": axis, "stacked": form == "stacked", "uneven": form == "uneven"}
        if form == "sizes":
            sizes = [0 if rng.draw_bool(6) else rng.draw_extent(34) for _ in range(parts)]
            shape[axis] = sum(sizes)
            return settings | {"shape": shape, "sizes": sizes}
        if form != "uneven":
            shape[axis] *= parts
        dtype = "s32" if rng.draw_bool(12) else dtype
        return settings | {"shape": shape, "parts": parts, "dtype": dtype}

    def classify_problem(self, problem: Problem, settings: Settings, fill: str | None) -> Classes:
        return split_factors.classify_problem(problem, *_resolve_parts(problem))

    def draw_settings_in_classes(self, classes: Classes, rng: Rng) -> Settings:
        return split_factors.draw_settings(classes, rng)

    def iter_simplifications(self, settings: Settings) -> Iterator[Settings]:
        shape = settings["shape"]
        axis = settings.get("axis", 0) % len(shape)
        for other in range(len(shape)):
            if other != axis:
                yield {"shape": shape[:other] + shape[other + 1 :], "axis": axis - (other < axis)}
        if settings.get("axis", 0) < 0:
            yield {"axis": axis}
        if "parts" in settings:
            parts, size = settings["parts"], shape[axis] // settings["parts"]
            for count in list_smaller_values(parts):
                yield {"parts": count, "shape": replace_entry(shape, axis, count * size)}
            for length in list_smaller_values(size):
                yield {"shape": replace_entry(shape, axis, parts * length)}
        sizes = settings.get("sizes", ())
        for index, size in enumerate(sizes):
            shorter = (replace_entry(sizes, index, length) for length in list_smaller_values(size))
            for new_sizes in (sizes[:index] + sizes[index + 1 :], *shorter):
                yield {"sizes": new_sizes, "shape": replace_entry(shape, axis, sum(new_sizes))}

    def name_captured_outputs(self, y: Any, keys: Settings) -> dict[str, Any]:
        return {f"y{i}": part for i, part in enumerate([y] if keys.get("stacked") else y)}


def _resolve_parts(problem: Problem) -> tuple[int, Sequence[int]]:
    """Returns the non-negative axis and the length of each part."""
    attributes, shape = problem.attributes, problem.inputs[0].shape
    axis, rank = attributes.get("axis", 0), len(shape)
    check_rule(-rank <= axis < rank, f"a tensor of rank {rank} has no axis {axis}")
    axis %= rank
    length = shape[axis]
    check_rule(("parts" in attributes) != ("sizes" in attributes), "it needs either parts or sizes")
    if "sizes" in attributes:
        sizes = attributes["sizes"]
        check_rule("uneven" not in attributes, "uneven goes with parts, not with sizes")
        check_rule(sizes and min(sizes) >= 0, "sizes must be one or more lengths from 0")
        check_rule(sum(sizes) == length, f"the sizes sum to {sum(sizes)}, not to {length}")
        return axis, sizes
    parts = attributes["parts"]
    check_rule(parts >= 1, "parts must be at least 1")
    check_rule("uneven" in attributes or length % parts == 0, f"{parts} does not divide {length}")
    size = -(-length // parts)
    last_size = length - size * (parts - 1)
    check_rule(last_size >= 0, f"{parts - 1} parts of {size} are more than the length, {length}")
    return axis, [size] * (parts - 1) + [last_size]
