"""The factors of convolution, and problems drawn from their classes."""

import itertools
import math

from ..keys import Settings
from ..problem import FLOAT_DTYPES, INT8_DTYPES, Problem
from ..rng import Rng
from . import factors, window_factors, windows
from .factors import APPLIES, Classes, Extent, Factor, FactorModel, exclude, other_than, pair_with
from .window_factors import BATCH, CHANNELS, TERM_BITS

# `channels` and `filters` are per group. With one channel per group, `channels` counts the groups.
FILTERS = Extent("filters", CHANNELS.bins)
EXTENTS = (*window_factors.EXTENTS, FILTERS)
GROUP_COUNTS = {"dense": (1,), "2-7 groups": (2, 2, 3, 4), "8+ groups": (8, 9)}
PER_FILTER = ("per-filter scales", "per-filter zero points")
QUANTIZATIONS = ("per tensor", "symmetric", "weight zero point", *PER_FILTER)

_BOUNDARIES = [extent.boundary for extent in EXTENTS]
_RANGES = [*(extent.range for extent in EXTENTS), "taps_range"]
MODEL = FactorModel(
    factors=[
        *window_factors.list_factors((), ()),
        Factor("grouping", (*GROUP_COUNTS, "depthwise", "multiplier")),
        Factor("bias", ("yes", "no")),
        Factor("quantization", QUANTIZATIONS, is_optional=True),
        Factor("output", ("as input", "other sign", "s32"), is_optional=True),
        *FILTERS.list_factors(),
        Factor("taps_range", factors.name_thresholds(*factors.INDEX_BITS), "detail"),
    ],
    exclusions=[
        *window_factors.EXCLUSIONS,
        *FILTERS.list_exclusions(),
        exclude(grouping=other_than("dense"), channels="1"),
        exclude(grouping="depthwise", filters=other_than("1")),
        exclude(grouping="multiplier", filters="1"),
        exclude(dtype=FLOAT_DTYPES, quantization=APPLIES),
        exclude(dtype=FLOAT_DTYPES, output=APPLIES),
        exclude(dtype=INT8_DTYPES, quantization=None),
        exclude(dtype=INT8_DTYPES, output=None),
        exclude(output="s32", activation=other_than("none")),
        exclude(grouping="dense", filters="1", quantization=PER_FILTER),
        # Scales do not affect an s32 output.
        factors.exclude_degenerate(output="s32", quantization="per-filter scales"),
    ],
    interactions=[
        *((name,) for name in _RANGES),
        *pair_with(["large_tensor", "terms_range"], "dtype"),
        ("large_tensor", "grouping"),
        *pair_with(["medium_tensor"], "dtype", "grouping"),
        *pair_with(["medium_tensor"], "window", "stride", "activation", "batch", "channels"),
        *(("common_layer", "grouping", name) for name in ("dtype", "activation", "padding")),
        ("common_layer", "dtype", "activation"),
        *pair_with([CHANNELS.boundary, FILTERS.boundary], "dtype"),
        *((name,) for name in _BOUNDARIES),
        *pair_with(["window_length", "small_input", "precision"], "grouping", "dtype"),
        *pair_with(["common_layer"], "bias", "fill", "precision", *(item.name for item in EXTENTS)),
        *itertools.combinations(("dtype", "grouping", "window", "stride", "activation"), 3),
        *(
            ("dtype", "grouping", name)
            for name in ("fill", "padding", "channels", "filters", "quantization")
        ),
        ("grouping", "bias", "activation"),
    ],
    nightly_interactions=[
        ("huge_tensor",),
        ("medium_tensor", "dtype", "grouping"),
        ("terms_range", "fill"),
        *pair_with(_RANGES, "dtype"),
        *pair_with(_BOUNDARIES, "dtype", "grouping", "window"),
        ("dtype", "grouping", "window", "stride"),
        ("common_layer", "grouping", "dtype", "activation"),
    ],
)


def _classify_quantization(problem: Problem, settings: Settings) -> str:
    x, weights = problem.inputs[:2]
    # Scales and zero points that are still unspecified will be drawn by `select_for_input`.
    drawn_count = weights.shape[0] if "per_channel" in settings else 1
    has_drawn_zero_points = weights.dtype == "u8" and not weights.zero_points
    if (drawn_count if has_drawn_zero_points else len(set(weights.zero_points))) > 1:
        return "per-filter zero points"
    if (len(set(weights.scales)) or drawn_count) > 1:
        return "per-filter scales"
    if has_drawn_zero_points or weights.zero_point:
        return "weight zero point"
    return "symmetric" if x.zero_points == (0,) else "per tensor"


def classify_problem(problem: Problem, settings: Settings, fill: str | None) -> Classes:
    x, weights, *bias = problem.inputs
    axes = windows.resolve_axes(problem, weights.shape[2:])
    groups = problem.attributes.get("groups", 1)
    filters, channels = weights.shape[0] // groups, weights.shape[1]
    if groups > 1 and channels == 1:
        grouping, channels = "depthwise" if filters == 1 else "multiplier", groups
    else:
        grouping = "dense" if groups == 1 else "2-7 groups" if groups < 8 else "8+ groups"
    tap_count = window_factors.count_input_taps(axes)
    classes = {
        **window_factors.classify_common_factors(problem, fill, [a.output_size for a in axes]),
        **window_factors.classify_sliding_window(problem, axes),
        **CHANNELS.classify(channels),
        **FILTERS.classify(filters),
        "grouping": grouping,
        "bias": "yes" if bias else "no",
        "taps_range": factors.classify_threshold(tap_count, *factors.INDEX_BITS),
        "terms_range": factors.classify_threshold(tap_count * weights.shape[1], *TERM_BITS),
    }
    if x.dtype in INT8_DTYPES:
        classes["quantization"] = _classify_quantization(problem, settings)
        output_classes = {x.dtype: "as input", "s32": "s32"}
        classes["output"] = output_classes.get(problem.outputs[0].dtype, "other sign")
    return classes


def _draw_quantization(classes: Classes, rng: Rng) -> Settings:
    quantization = classes["quantization"]
    settings: Settings = {"per_channel": quantization in PER_FILTER}
    if quantization == "symmetric":
        settings["x.zero_points"] = 0
    elif quantization == "weight zero point" and rng.draw_bool(2):
        settings["weights.zero_points"] = rng.draw_choice(-17, -3, 5, 20)
    elif quantization in ("weight zero point", "per-filter zero points"):
        settings["weights.dtype"] = "u8"
    if classes["output"] != "as input":
        other_sign = "u8" if classes["dtype"] == "s8" else "s8"
        settings["y.dtype"] = "s32" if classes["output"] == "s32" else other_sign
    return settings


def draw_settings(classes: Classes, rng: Rng) -> Settings:
    batch, channels, filters = (
        extent.draw_value(classes, rng) for extent in (BATCH, CHANNELS, FILTERS)
    )
    if (grouping := classes["grouping"]) in GROUP_COUNTS:
        groups = rng.draw_choice(*GROUP_COUNTS[grouping])
    else:
        groups, channels = channels, 1
    min_size = factors.get_min_input_size(classes) / (batch * groups * channels)
    min_taps = factors.draw_over_threshold(classes["taps_range"], rng)
    extents, settings = window_factors.draw_sliding_window(classes, rng, min_size, min_taps)
    if term_count := factors.draw_over_threshold(classes["terms_range"], rng):
        channels = -(-term_count // math.prod(settings["window"]))
    return {
        **window_factors.draw_common_settings(classes, rng),
        **settings,
        **(_draw_quantization(classes, rng) if classes["quantization"] else {}),
        "shape": [batch, groups * channels, *extents],
        "filters": groups * filters,
        "groups": groups,
        "bias": classes["bias"] == "yes",
    }
