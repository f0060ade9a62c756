"""Shared by sliding-window operators: their keys, geometry, blocking and random settings."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

from ..errors import check_rule
from ..keys import Key, Settings, make_enum_parser, parse_integers, parse_reals
from ..problem import FLOAT_DTYPES, Problem, Shape
from ..rng import Rng
from ..shrink_values import list_smaller_values, replace_entry

KEYS = {
    "strides": Key(parse_integers, "s{}", default=1, per_axis=True, attribute=True),
    "dilations": Key(parse_integers, "d{}", default=1, per_axis=True, attribute=True),
    "pads": Key(parse_integers, "p{}", default=0, per_axis=True),
    "pads_begin": Key(parse_integers, "pb{}", default=0, per_axis=True, attribute=True),
    "pads_end": Key(parse_integers, "pe{}", default=0, per_axis=True, attribute=True),
    "auto_pad": Key(make_enum_parser(("same_upper", "same_lower")), "{}", attribute=True),
    "activation": Key(make_enum_parser(("none", "relu", "clamp")), "{}", "none", attribute=True),
    "clamp": Key(parse_reals, "{}", attribute=True),
    "precision": Key(make_enum_parser(("f32", "tf32", "f16")), "in_{}", "f32", attribute=True),
}


@dataclass(frozen=True)
class Axis:
    """The geometry of a sliding window along one spatial axis."""

    input_size: int
    kernel_size: int
    stride: int = 1
    dilation: int = 1
    pad_begin: int = 0
    pad_end: int = 0
    output_size: int = 1

    @property
    def effective_kernel_size(self) -> int:
        return (self.kernel_size - 1) * self.dilation + 1

    def get_start(self, position: int) -> int:
        """Returns the input index of the first tap of output `position`; negative in padding."""
        return position * self.stride - self.pad_begin

    def get_stop(self, position: int) -> int:
        return self.get_start(position) + self.effective_kernel_size

    def get_input_indices(self, position: int) -> range:
        """Returns the indices that output `position` reads, excluding padding."""
        start = self.get_start(position)
        first = start if start >= 0 else start % self.dilation
        return range(first, min(self.get_stop(position), self.input_size), self.dilation)


def validate_common_rules(problem: Problem) -> None:
    check_rule(3 <= len(problem.inputs[0].shape) <= 5, "x needs N, C and one to three spatial axes")
    for tensor in problem.inputs:
        check_rule(tensor.size >= 1, f"{tensor.name} has an empty extent")
    clamp = problem.attributes.get("clamp")
    is_clamped = problem.attributes.get("activation") == "clamp"
    check_rule(is_clamped == (clamp is not None), "clamp and activation = clamp go together")
    is_ordered = clamp is None or (len(clamp) == 2 and clamp[0] <= clamp[1])
    check_rule(is_ordered, "clamp must be [low, high], low <= high")


def get_per_axis(problem: Problem, name: str, minimum: int) -> Shape:
    """Returns a validated per-axis attribute, whose entries default to `minimum`."""
    rank = len(problem.inputs[0].shape) - 2
    values: Shape = problem.attributes.get(name, (minimum,) * rank)
    check_rule(len(values) == rank, f"{name} has {len(values)} entries for {rank} spatial axes")
    check_rule(min(values) >= minimum, f"{name} must be at least {minimum}")
    return values


def resolve_axes(problem: Problem, window: Shape) -> list[Axis]:
    """Resolves padding and rounding into the geometry of each spatial axis."""
    auto_pad, rounding = problem.attributes.get("auto_pad"), problem.attributes.get("rounding")
    strides, dilations = get_per_axis(problem, "strides", 1), get_per_axis(problem, "dilations", 1)
    begins, ends = get_per_axis(problem, "pads_begin", 0), get_per_axis(problem, "pads_end", 0)
    is_padded = any(begins + ends)
    check_rule(not (auto_pad and is_padded), "auto_pad takes the place of the pads")
    drops_last = rounding == "ceil" or (rounding == "ceil_caffe" and is_padded)
    axes = []
    for size, kernel_size, stride, dilation, begin, end in zip(
        problem.inputs[0].shape[2:], window, strides, dilations, begins, ends, strict=True
    ):
        span = (kernel_size - 1) * dilation + 1
        if auto_pad:
            output_size = -(-size // stride)
            padding = max((output_size - 1) * stride + span - size, 0)
            begin = (padding + (auto_pad == "same_lower")) // 2
            end = padding - begin
        else:
            slack = begin + size + end - span
            check_rule(slack >= 0, f"a window over {span} cells does not fit in {span + slack}")
            output_size = (-(-slack // stride) if rounding else slack // stride) + 1
            if drops_last and (output_size - 1) * stride >= begin + size:
                output_size -= 1
        axes.append(Axis(size, kernel_size, stride, dilation, begin, end, output_size))
    return axes


def iter_blocks(extents: Shape, block_size: int) -> Iterator[tuple[slice, ...]]:
    """Tiles an index space with blocks of about `block_size` points, each contiguous in C order."""
    slices = []
    for axis, extent in enumerate(extents):
        max_step = max(block_size // math.prod(extents[axis + 1 :]), 1)
        block_count = -(-extent // max_step)
        step = -(-extent // block_count)
        slices.append([slice(start, min(start + step, extent)) for start in range(0, extent, step)])
    return itertools.product(*slices)


def draw_extents(rng: Rng, rank: int) -> list[int]:
    return [rng.draw_extent(*[(9, 140), (6, 18, 40), (4, 10)][rank - 1]) for _ in range(rank)]


def draw_geometry(rng: Rng) -> tuple[list[int], Settings]:
    """Returns random spatial extents and the settings of a random window."""
    if rng.draw_bool(3):
        # Common kernel sizes, for which libraries have fast paths.
        kernel = rng.draw_choice(
            (1, 1), (2, 2), (3, 3), (3, 3), (3, 3), (5, 5), (7, 7), (1, 3), (3, 1), (1, 5), (5, 1)
        )
        pads = [(size - 1) // 2 for size in kernel] if rng.draw_bool(2) else 0
        extents, stride = draw_extents(rng, 2), rng.draw_choice(1, 1, 2)
        return extents, {"window": kernel, "strides": stride, "pads": pads}
    rank = rng.draw_choice(1, 2, 2, 2, 3)
    window = [rng.draw_choice(1, 2, 2, 3, 3, 4, 5, rng.draw_integer(1, 12)) for _ in range(rank)]
    settings: Settings = {"window": window}
    if rng.draw_bool(2):
        settings["strides"] = [rng.draw_choice(1, 2, 2, 3, size, size + 1) for size in window]
    if rng.draw_bool(4):
        settings["dilations"] = [rng.draw_choice(1, 2, 2, 3, 5) for _ in window]
    mode = rng.draw_choice("none", "same_upper", "same_lower", "even", "even", "uneven", "uneven")
    if mode.startswith("same"):
        settings["auto_pad"] = mode
    for name in {"even": ["pads"], "uneven": ["pads_begin", "pads_end"]}.get(mode, []):
        settings[name] = [
            rng.draw_integer(0, size + 1 if rng.draw_bool(6) else size - 1) for size in window
        ]
    return draw_extents(rng, rank), settings


def draw_activation_and_precision(rng: Rng, dtype: str) -> Settings:
    settings: Settings = {}
    if rng.draw_bool(6):
        settings["activation"] = "relu"
    elif rng.draw_bool(6):
        settings["clamp"] = rng.draw_choice((0, 6), (-1, 1), (-0.3, 0.7), (0.125, 2), (-2.5, -0.1))
    if dtype in FLOAT_DTYPES and rng.draw_bool(8):
        settings["precision"] = {"f32": "tf32", "f16": "f16", "bf16": "f32"}[dtype]
    return settings


def iter_simplifications(settings: Settings, keys: dict[str, Key]) -> Iterator[Settings]:
    shape, window = settings["shape"], settings.get("window", ())
    per_axis_names = [name for name in settings if name in keys and keys[name].per_axis]
    for axis in range(len(shape) - 2):
        yield {"shape": shape[: axis + 2] + shape[axis + 3 :]} | {
            name: settings[name][:axis] + settings[name][axis + 1 :] for name in per_axis_names
        }
        # A window as large as the input can shrink only together with the input.
        for kernel_size in list_smaller_values(window[axis]) if window else ():
            size = shape[axis + 2] - (window[axis] - kernel_size)
            yield {
                "window": replace_entry(window, axis, kernel_size),
                "shape": replace_entry(shape, axis + 2, max(size, 1)),
            }
