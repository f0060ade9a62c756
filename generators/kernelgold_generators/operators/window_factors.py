"""The factors that sliding-window operators share, and problems drawn from their classes.

Windows are classified on the last two spatial axes, called the plane.
"""

import math
import re
from dataclasses import replace

from ..keys import Settings
from ..problem import FLOAT_DTYPES, INT8_DTYPES, Problem
from ..rng import Rng
from . import factors
from .factors import (
    APPLIES,
    BLOCKED_BINS,
    FEW,
    ONE,
    UNBOUNDED,
    Bin,
    Classes,
    Extent,
    Factor,
    exclude,
    exclude_degenerate,
    other_than,
)
from .windows import Axis

BATCH = Extent("batch", (ONE, replace(FEW, samples=(2, 3)), Bin("8+", UNBOUNDED, (9, 10, 19))))
CHANNELS = Extent("channels", (FEW, ONE, *BLOCKED_BINS))
HEIGHT = Extent(
    "height",
    (Bin("1-7", 7, (3, 3, 4)), Bin("8+", UNBOUNDED, (9, 14, 19, 35, 67))),
    is_optional=True,
)
WIDTH = Extent("width", (Bin("1-7", 7, (5, 6, 7)), *BLOCKED_BINS))
EXTENTS = (BATCH, CHANNELS, HEIGHT, WIDTH)

_WIDE_KERNELS = ((1, 2), (1, 3), (1, 5), (1, 7), (2, 3), (2, 8), (3, 5), (3, 7))
KERNELS = {
    "3": ((3, 3),),
    "1": ((1, 1),),
    "2": ((2, 2),),
    "4-5": ((4, 4), (5, 5), (5, 5)),
    "6+": ((6, 6), (7, 7), (7, 7), (9, 9)),
    "wide": _WIDE_KERNELS,
    "tall": tuple((width, height) for height, width in _WIDE_KERNELS),
}
WINDOW_LENGTHS = {"4": 4, "5": 5, "6": 6, "7": 7, "8": 8, "9-16": 11, "17-32": 19, "33+": 35}
# The kernel size and stride of the 2-D, undilated layers for which libraries have fast paths.
COMMON_LAYERS = {
    f"{size}x{size} stride {stride}": (size, stride)
    for size, stride in ((1, 1), (1, 2), (2, 2), (3, 1), (3, 2), (5, 1), (5, 2), (7, 2))
}
STRIDES = ("1", "below window", "equals window", "above window", "per axis")
SAME_PADDINGS = ("same_upper", "same_lower", "negative same")
PADDINGS = ("symmetric", "none", "asymmetric", "covers window", *SAME_PADDINGS)
SMALL_INPUTS = ("one column", "one row", "smaller than window", "one output")
FILLS = ("signed", "positive", "negative", "sparse", "nan", "infinity", "subnormal")
INT8_FILLS = ("extreme", "ties")
FILL_ALIASES = {"narrow": "positive"} | dict.fromkeys(
    ("nan_walk", "nan_planes", "minus_nan"), "nan"
)
FILL_ALIASES |= dict.fromkeys(("tiny", "huge", "overflow"), "signed")
# Sums of 8-bit values overflow 16 bits above 2^8 terms, and f16 sums stop growing at 2^11.
TERM_BITS = (8, 11, *factors.INDEX_BITS)
CLAMPS = ((0, 6), (0, 6), (-1, 1), (-0.3, 0.7), (0.125, 2), (-2.5, -0.1))


def list_factors(extra_windows: tuple[str, ...], extra_fills: tuple[str, ...]) -> list[Factor]:
    """With `extra_windows`, which do not slide, the factors of a sliding window are optional."""
    is_optional = bool(extra_windows)
    return [
        Factor("dtype", FLOAT_DTYPES + INT8_DTYPES),
        Factor("rank", ("2-D", "1-D", "3-D"), prefers_first=True),
        Factor("window", (*KERNELS, *extra_windows)),
        Factor("stride", STRIDES, is_optional=is_optional),
        Factor("dilation", ("none", "uniform", "per axis"), "mode", is_optional, True),
        Factor("padding", PADDINGS, is_optional=is_optional),
        Factor("activation", ("none", "relu", "clamp")),
        Factor("fill", FILLS + INT8_FILLS + extra_fills, prefers_first=True),
        *(factor for extent in EXTENTS for factor in extent.list_factors()),
        Factor("common_layer", tuple(COMMON_LAYERS), "detail"),
        Factor("window_length", tuple(WINDOW_LENGTHS), "detail"),
        Factor("small_input", SMALL_INPUTS, "detail"),
        Factor("precision", ("tf32", "f16"), "detail"),
        Factor("terms_range", factors.name_thresholds(*TERM_BITS), "detail"),
        *factors.SIZE_FACTORS,
    ]


def _classify_window(kernel: list[int]) -> str:
    if len(set(kernel)) > 1:
        return "tall" if kernel[0] > kernel[1] else "wide"
    return str(kernel[0]) if kernel[0] < 4 else "4-5" if kernel[0] < 6 else "6+"


def _classify_stride(plane: list[Axis]) -> str:
    strides = {axis.stride for axis in plane}
    if strides == {1}:
        return "1"
    if any(axis.stride > axis.kernel_size for axis in plane):
        return "above window"
    if all(axis.stride == axis.kernel_size for axis in plane):
        return "equals window"
    return "per axis" if len(strides) > 1 else "below window"


def _classify_padding(plane: list[Axis], auto_pad: str | None) -> str:
    """Padding counts only if a window reads it."""
    # The number of elements by which the last window exceeds the input.
    excesses = [axis.get_stop(axis.output_size - 1) - axis.input_size for axis in plane]
    pairs = list(zip(plane, excesses, strict=True))
    if auto_pad and min(excesses) < 0:
        return "negative same"
    if not any(axis.pad_begin or min(axis.pad_end, excess) > 0 for axis, excess in pairs):
        return "none"
    for axis, excess in pairs:
        if max(axis.pad_begin, min(axis.pad_end, excess)) >= axis.effective_kernel_size:
            return "covers window"
    is_symmetric = all(axis.pad_begin == axis.pad_end for axis in plane)
    return auto_pad or ("symmetric" if is_symmetric else "asymmetric")


def _classify_small_input(axes: list[Axis]) -> str | None:
    conditions = (
        axes[-1].input_size == 1,
        len(axes) > 1 and axes[-2].input_size == 1,
        any(axis.input_size < axis.effective_kernel_size for axis in axes[-2:]),
        all(axis.output_size == 1 for axis in axes),
    )
    return next((name for name, holds in zip(SMALL_INPUTS, conditions, strict=True) if holds), None)


def classify_sliding_window(problem: Problem, axes: list[Axis]) -> Classes:
    plane = axes[-2:]
    kernel = [axis.kernel_size for axis in plane]
    is_dilated = any(axis.effective_kernel_size > axis.kernel_size for axis in plane)
    dilation = "uniform" if len({axis.dilation for axis in plane}) == 1 else "per axis"
    layer = f"{kernel[0]}x{kernel[-1]} stride {plane[0].stride}"
    is_common = (
        layer in COMMON_LAYERS
        and len(axes) == 2
        and plane[0].stride == plane[1].stride
        and not is_dilated
        and all(max(axis.pad_begin, axis.pad_end) <= kernel[0] // 2 for axis in plane)
    )
    lengths = [name for name in WINDOW_LENGTHS if max(kernel) >= int(re.split("[-+]", name)[0])]
    return {
        "window": _classify_window(kernel),
        "stride": _classify_stride(plane),
        "dilation": dilation if is_dilated else "none",
        "padding": _classify_padding(plane, problem.attributes.get("auto_pad")),
        "common_layer": layer if is_common else None,
        "window_length": lengths[-1] if lengths else None,
        "small_input": _classify_small_input(axes),
    }


def count_input_taps(axes: list[Axis]) -> int:
    return math.prod(min(axis.kernel_size, axis.input_size) for axis in axes)


def classify_common_factors(problem: Problem, fill: str | None, extents: list[int]) -> Classes:
    """`extents` are the spatial extents over which a kernel loops."""
    x = problem.inputs[0]
    return {
        "dtype": x.dtype,
        "rank": f"{len(extents)}-D",
        "activation": problem.attributes.get("activation", "none"),
        "fill": fill and FILL_ALIASES.get(fill, fill),
        "precision": problem.attributes.get("precision"),
        **BATCH.classify(x.shape[0]),
        **(HEIGHT.classify(extents[-2]) if extents[1:] else {}),
        **WIDTH.classify(extents[-1]),
        **factors.classify_size(problem),
    }


def _list_common_layer_exclusions() -> list[factors.Exclusion]:
    exclusions = [
        exclude(common_layer=APPLIES, rank=other_than("2-D")),
        exclude(common_layer=APPLIES, dilation=other_than("none")),
        exclude(common_layer=APPLIES, padding="covers window"),
    ]
    for name, (size, stride) in COMMON_LAYERS.items():
        stride_class = _classify_stride([Axis(size, size, stride)])
        exclusions.append(exclude(common_layer=name, window=other_than(_classify_window([size]))))
        exclusions.append(exclude(common_layer=name, stride=other_than(stride_class)))
    return exclusions


EXCLUSIONS = [
    *(exclusion for extent in EXTENTS for exclusion in extent.list_exclusions()),
    *_list_common_layer_exclusions(),
    exclude(rank="1-D", height=APPLIES),
    exclude(rank=other_than("1-D"), height=None),
    exclude(rank="1-D", window=("wide", "tall")),
    exclude(rank="1-D", stride="per axis"),
    exclude(rank="1-D", dilation="per axis"),
    exclude(rank="1-D", small_input="one row"),
    exclude(window="1", stride=other_than("1", "above window")),
    exclude(window="1", dilation=other_than("none")),
    exclude(window="1", padding=other_than("none", "covers window", "negative same")),
    exclude(window="2", stride="below window"),
    exclude(padding="negative same", stride=other_than("above window")),
    exclude(window=("1", "2", "3"), window_length=APPLIES),
    exclude(window="4-5", window_length=other_than("4", "5")),
    exclude(window="6+", window_length=("4", "5")),
    exclude(dtype=FLOAT_DTYPES, fill=INT8_FILLS),
    exclude(dtype=INT8_DTYPES, fill=("nan", "infinity", "subnormal")),
    # The precision relaxes nothing for other types.
    exclude_degenerate(precision="tf32", dtype=other_than("f32")),
    exclude_degenerate(precision="f16", dtype=other_than("f16")),
    # These activations would clamp either no output or all of them.
    exclude_degenerate(activation="relu", fill=("positive", "negative")),
    exclude_degenerate(activation="clamp", fill="subnormal"),
]


def draw_extents(classes: Classes, rng: Rng, min_size: float) -> list[int]:
    """Returns spatial extents, whose product is at least `min_size`."""
    height = HEIGHT.draw_value(classes, rng) if classes["height"] else 1
    extents = [rng.draw_choice(2, 3), height, WIDTH.draw_value(classes, rng)]
    extents = extents[-int(str(classes["rank"])[0]) :]
    gain = (min_size / math.prod(extents)) ** (1 / len(extents))
    return [math.ceil(extent * gain) + 1 | 1 for extent in extents] if gain > 1 else extents


def _draw_kernel(classes: Classes, rng: Rng, min_taps: int) -> list[int]:
    window, rank = str(classes["window"]), int(str(classes["rank"])[0])
    plane = list(rng.draw_choice(*KERNELS[window]))
    if layer := classes["common_layer"]:
        plane = [COMMON_LAYERS[layer][0]] * 2
    elif length := classes["window_length"]:
        plane = [WINDOW_LENGTHS[length] if size == max(plane) else size for size in plane]
    elif min_taps:
        plane = [math.isqrt(min_taps) + 1 if rank > 1 else min_taps] * 2
    return [rng.draw_choice(1, 2, 3), *plane][-rank:]


def _draw_strides(classes: Classes, rng: Rng, kernel: list[int], spans: list[int]) -> list[int]:
    rank, stride = len(kernel), classes["stride"]
    if layer := classes["common_layer"]:
        return [COMMON_LAYERS[layer][1]] * rank
    if classes["padding"] == "negative same":
        return [span + rng.draw_choice(2, 3) for span in spans]
    if stride == "above window":
        return [size + rng.draw_choice(1, 1, 2) for size in kernel]
    if stride == "per axis":
        return [1, *rng.draw_choice((1, 2), (2, 1), (1, 3), (3, 2))][-rank:]
    if stride == "below window":
        return [rng.draw_choice(2, 2, 3) if min(kernel[-2:]) > 3 else 2] * rank
    return kernel if stride == "equals window" else [1] * rank


def _draw_pads(classes: Classes, rng: Rng, span: int, is_marked: bool) -> tuple[int, int]:
    """Only the axis that `is_marked` gets padding that covers a window."""
    padding, half = classes["padding"], span // 2
    if padding == "none":
        return 0, 0
    if padding == "covers window" and is_marked:
        pads = span + rng.draw_integer(0, 1), rng.draw_integer(0, min(half, 1))
    elif padding == "asymmetric" and half:
        pads = half, rng.draw_choice(0, half - 1)
    else:
        is_half = classes["common_layer"] or not half or not rng.draw_bool(4)
        pads = (half if is_half else rng.draw_integer(1, min(half + 1, span - 1)),) * 2
    return pads if rng.draw_bool(2) else (pads[1], pads[0])


def _draw_same_input_size(classes: Classes, rng: Rng, stride: int, span: int, count: int) -> int:
    """The total padding is `span` less the remainder. An odd total tells upper from lower."""
    remainders = range(1, max(min(stride, span - 1), 1) + 1)
    odd_remainders = [value for value in remainders if (span - value) % 2] or remainders
    is_negative = classes["padding"] == "negative same"
    return (count - 1) * stride + (stride if is_negative else rng.draw_choice(*odd_remainders))


def draw_sliding_window(
    classes: Classes, rng: Rng, min_size: float, min_taps: int, has_overhang: bool = False
) -> tuple[list[int], Settings]:
    """Returns the input's spatial extents, whose product is about `min_size` or more, and the
    window's settings. With `has_overhang`, the last window fits only in a ceil mode."""
    kernel = _draw_kernel(classes, rng, min_taps)
    rank, padding = len(kernel), classes["padding"]
    dilations = {
        "uniform": [rng.draw_choice(2, 2, 3)] * 3,
        "per axis": [2, *rng.draw_choice((1, 2), (2, 1), (2, 3), (3, 1))],
    }.get(str(classes["dilation"]), [1] * 3)[-rank:]
    spans = [(size - 1) * dilation + 1 for size, dilation in zip(kernel, dilations, strict=True)]
    strides = _draw_strides(classes, rng, kernel, spans)
    counts = draw_extents(classes, rng, min_size / math.prod(strides))
    if classes["small_input"] == "one output":
        counts = [1] * rank
    settings: Settings = {"window": kernel, "strides": strides, "dilations": dilations}
    axes = list(zip(strides, spans, counts, strict=True))
    if padding in SAME_PADDINGS:
        extents = [_draw_same_input_size(classes, rng, *axis) for axis in axes]
        is_negative = padding == "negative same"
        settings["auto_pad"] = rng.draw_choice(*SAME_PADDINGS[:2]) if is_negative else padding
    else:
        marked = rng.draw_integer(max(rank - 2, 0), rank - 1)
        pads = [_draw_pads(classes, rng, span, index == marked) for index, span in enumerate(spans)]
        settings["pads_begin"], settings["pads_end"] = zip(*pads, strict=True)
        extents = []
        for (stride, span, count), (begin, end) in zip(axes, pads, strict=True):
            if has_overhang:
                remainder = -rng.draw_integer(1, stride - 1) if stride > 1 else 0
                # Some modes drop a window that starts beyond the input.
                count += end - remainder >= span and rng.draw_bool(2)
            else:  # Elements after the last window, which still reaches any padding.
                remainder = rng.draw_integer(0, min(stride, end or stride) - 1)
            extents.append(max((count - 1) * stride + span - begin - end + remainder, 1))
    if (small_input := classes["small_input"]) in SMALL_INPUTS[:3]:
        is_narrow = small_input == "smaller than window"
        extents[-2 if small_input == "one row" else -1] = max(spans[-1] - 1, 1) if is_narrow else 1
    return extents, settings


def draw_common_settings(classes: Classes, rng: Rng) -> Settings:
    settings: Settings = {name: classes[name] for name in ("dtype", "activation", "fill")}
    if classes["activation"] == "clamp":
        settings["clamp"] = rng.draw_choice(*CLAMPS)
    return settings | {"precision": classes["precision"] or "f32"}
