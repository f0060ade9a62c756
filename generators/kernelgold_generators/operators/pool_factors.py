"""The factors of pooling, and problems drawn from their classes."""

import itertools
import math

from ..keys import Settings
from ..problem import FLOAT_DTYPES, INT8_DTYPES, Problem
from ..rng import Rng
from . import factors, window_factors
from .factors import (
    APPLIES,
    Classes,
    Factor,
    FactorModel,
    exclude,
    exclude_degenerate,
    other_than,
    pair_with,
)
from .window_factors import BATCH, CHANNELS, EXTENTS, SAME_PADDINGS, TERM_BITS
from .windows import Axis

KINDS = ("max", "average", "l2", "rms")
ROUNDINGS = ("floor", "ceil", "ceil_caffe", "ceil_keep")
BINNED_WINDOWS = ("global", "adaptive", "adaptive uneven")
SLIDING_FACTORS = ("stride", "dilation", "padding", "rounding")
_SLIDING_DETAILS = ("common_layer", "window_length", "small_input")
_AVERAGES, _CEIL_MODES = ("average", "rms"), ROUNDINGS[1:]

_BOUNDARIES = [extent.boundary for extent in EXTENTS]
_RANGES = [extent.range for extent in EXTENTS]
MODEL = FactorModel(
    factors=[
        *window_factors.list_factors(BINNED_WINDOWS, ("minus_infinity", "large")),
        Factor("kind", KINDS),
        Factor("rounding", ROUNDINGS, is_optional=True, prefers_first=True),
        Factor("divisor", ("excludes padding", "counts padding"), is_optional=True),
        Factor("quantization", ("as input", "requantized"), is_optional=True),
        Factor("last_window", ("overhangs", "starts beyond input"), "detail"),
    ],
    exclusions=[
        *window_factors.EXCLUSIONS,
        *(
            exclude(window=BINNED_WINDOWS, **{name: APPLIES})
            for name in (*SLIDING_FACTORS, *_SLIDING_DETAILS, "divisor")
        ),
        *(exclude(window=other_than(*BINNED_WINDOWS), **{name: None}) for name in SLIDING_FACTORS),
        exclude(rounding=_CEIL_MODES, stride="1"),
        exclude(rounding=_CEIL_MODES, padding=SAME_PADDINGS),
        exclude(rounding=other_than(*_CEIL_MODES), last_window=APPLIES),
        exclude(kind=other_than(*_AVERAGES), divisor=APPLIES),
        exclude(padding="none", rounding="floor", divisor=APPLIES),
        exclude(kind=_AVERAGES, padding=other_than(None, "none", "negative same"), divisor=None),
        exclude(kind=_AVERAGES, rounding=_CEIL_MODES, divisor=None),
        exclude(padding="negative same", divisor=APPLIES),
        exclude(dtype=FLOAT_DTYPES, quantization=APPLIES),
        exclude(dtype=INT8_DTYPES, quantization=None),
        exclude(dtype=INT8_DTYPES, fill=("minus_infinity", "large")),
        exclude(kind="l2", fill="large"),
        exclude(kind=("l2", "rms"), fill="subnormal"),
        # A window that contains no input is valid only if it counts padding.
        exclude(padding="covers window", kind="max"),
        exclude(padding="covers window", divisor="excludes padding"),
        exclude(rounding="ceil_keep", last_window="starts beyond input", kind="max"),
        # Every overhanging window of one element is empty, unless it is dropped.
        exclude_degenerate(window="1", rounding=("ceil_caffe", "ceil_keep")),
        # A norm does not fit the input's quantization, and has no negative value for ReLU to clamp.
        exclude_degenerate(kind="l2", quantization="as input"),
        exclude_degenerate(kind=("l2", "rms"), activation="relu"),
        exclude_degenerate(fill="large", activation=other_than("none")),
        exclude_degenerate(fill="sparse", activation="relu"),
    ],
    interactions=[
        *((name,) for name in _RANGES),
        *pair_with(["large_tensor", "terms_range"], "dtype", "kind"),
        *pair_with(["medium_tensor"], "dtype", "kind", "window", "stride", "batch", "channels"),
        *(("common_layer", "kind", name) for name in ("dtype", "padding")),
        (CHANNELS.boundary, "dtype"),
        *((name,) for name in _BOUNDARIES),
        *pair_with(["window_length", "small_input", "precision"], "kind", "dtype"),
        ("last_window", "rounding", "kind"),
        *pair_with(["common_layer"], "fill", "rounding", *(extent.name for extent in EXTENTS)),
        *itertools.combinations(("dtype", "kind", "window", "stride"), 3),
        *(("kind", "fill", name) for name in ("dtype", "padding")),
        ("divisor", "padding", "rounding"),
        ("divisor", "padding", "dtype"),
    ],
    nightly_interactions=[
        ("huge_tensor",),
        ("medium_tensor", "dtype", "kind"),
        ("terms_range", "fill"),
        *pair_with(_RANGES, "dtype"),
        *pair_with(_BOUNDARIES, "dtype", "kind"),
        ("terms_range", "dtype", "kind"),
        ("dtype", "kind", "window", "stride"),
        ("common_layer", "kind", "fill"),
    ],
)


def _classify_rounding(problem: Problem, plane: list[Axis]) -> Classes:
    """A ceil mode counts only if it rounds on some axis."""
    starts = []  # Of each additional window, relative to the end of the input.
    for axis in plane if "auto_pad" not in problem.attributes else ():
        slack = axis.pad_begin + axis.input_size + axis.pad_end - axis.effective_kernel_size
        if slack % axis.stride:
            starts.append(axis.get_start(slack // axis.stride + 1) - axis.input_size)
    if not (starts and "rounding" in problem.attributes):
        return {"rounding": "floor"}
    last_window = "starts beyond input" if max(starts) >= 0 else "overhangs"
    return {"rounding": problem.attributes["rounding"], "last_window": last_window}


def classify_problem(
    problem: Problem, settings: Settings, fill: str | None, axes: list[Axis]
) -> Classes:
    x, y, attributes = problem.inputs[0], problem.outputs[0], problem.attributes
    is_sliding = "window" in attributes
    extents = list((y if is_sliding else x).shape[2:])
    tap_count = window_factors.count_input_taps(axes)
    classes = {
        **window_factors.classify_common_factors(problem, fill, extents),
        **CHANNELS.classify(x.shape[1]),
        "kind": attributes["kind"],
        "terms_range": factors.classify_threshold(tap_count, *TERM_BITS),
    }
    if x.dtype in INT8_DTYPES:
        declared = (y.scales, y.zero_points)
        is_requantized = declared not in (((), ()), (x.scales, x.zero_points))
        is_requantized |= "requantize" in settings or attributes["kind"] == "l2"
        classes["quantization"] = "requantized" if is_requantized else "as input"
    if not is_sliding:
        is_uneven = any(axis.input_size % axis.output_size for axis in axes)
        adaptive = "adaptive uneven" if is_uneven else "adaptive"
        return classes | {"window": "global" if "global" in attributes else adaptive}
    classes |= window_factors.classify_sliding_window(problem, axes)
    classes |= _classify_rounding(problem, axes[-2:])
    is_clipped = classes["rounding"] != "floor" or classes["padding"] != "none"
    if attributes["kind"] in _AVERAGES and is_clipped and classes["padding"] != "negative same":
        counts_padding = "count_padding" in attributes
        classes["divisor"] = "counts padding" if counts_padding else "excludes padding"
    return classes


def _draw_bin_count(window: str, extent: int, rng: Rng) -> int:
    counts = range(2, min(extent + 3, 20))  # More bins than elements repeat the elements.
    is_uneven = window == "adaptive uneven"
    counts_of_class = [count for count in counts if bool(extent % count) == is_uneven]
    return rng.draw_choice(*[count for count in counts_of_class if count != extent] or [1])


def draw_settings(classes: Classes, rng: Rng) -> Settings:
    batch, channels = BATCH.draw_value(classes, rng), CHANNELS.draw_value(classes, rng)
    min_size = factors.get_min_input_size(classes) / (batch * channels)
    min_taps = factors.draw_over_threshold(classes["terms_range"], rng)
    window, rounding = str(classes["window"]), classes["rounding"]
    settings: Settings
    if window in BINNED_WINDOWS:
        extents = window_factors.draw_extents(classes, rng, max(min_size, min_taps))
        bin_counts = [_draw_bin_count(window, extent, rng) for extent in extents]
        settings = {"global": True} if window == "global" else {"adaptive": bin_counts}
    else:
        extents, settings = window_factors.draw_sliding_window(
            classes, rng, min_size, min_taps, has_overhang=rounding != "floor"
        )
        may_be_empty = rounding != "floor" or classes["padding"] == "covers window"
        counts_padding = classes["divisor"] == "counts padding"
        settings["count_padding"] = counts_padding or (classes["kind"] == "l2" and may_be_empty)
        settings["rounding"] = rounding
    settings |= window_factors.draw_common_settings(classes, rng)
    if classes["fill"] == "nan":
        # `nan_walk` needs a plane for each position.
        has_planes = batch * channels >= math.prod(settings.get("window", extents))
        settings["fill"] = rng.draw_choice("nan", "nan_walk" if has_planes else "nan", "nan_planes")
    return settings | {
        "shape": [batch, channels, *extents],
        "kind": classes["kind"],
        "requantize": classes["quantization"] == "requantized" and classes["kind"] != "l2",
    }
