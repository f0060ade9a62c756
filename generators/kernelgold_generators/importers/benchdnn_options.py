"""Converts benchdnn's options to the settings of a case."""

import re

from ..errors import InputError
from ..keys import Settings
from ..problem import DTYPES, FLOAT_DTYPES, INT8_DTYPES

# Each option takes a comma-separated list. An empty value restores the default.
DEFAULTS = {
    "mb": "0",
    "dir": "fwd_b",
    "dt": "f32",
    "bia-dt": "undef",
    "alg": "",
    "attr-post-ops": "",
    "attr-scales": "",
    "attr-zero-points": "",
    "attr-fpmath": "",
}
POOL_ALGORITHMS: dict[str, Settings] = {
    "max": {"kind": "max"},
    "avg_np": {"kind": "average"},
    "avg_exclude_padding": {"kind": "average"},
    "avg_p": {"kind": "average", "count_padding": True},
    "avg_include_padding": {"kind": "average", "count_padding": True},
}
CONV_ALGORITHMS = ("", "direct", "wino", "winograd", "auto")
NUMBER_PATTERN = r"(-?[0-9]*\.?[0-9]+(?:e[+-]?[0-9]+)?)"


def _parse_dtypes(op: str, text: str) -> Settings:
    dtypes, count = text.split(":"), 3 if op == "conv" else 2
    x, *others = dtypes * count if len(dtypes) == 1 else dtypes
    if len(others) == count - 1 and x in DTYPES:
        if set(others) == {x} and (op == "pool" or x in FLOAT_DTYPES):
            return {"dtype": x}
        if op == "conv" and {x, others[0]} <= {*INT8_DTYPES} and others[1] in (*INT8_DTYPES, "s32"):
            fields = (("weights.dtype", others[0], "s8"), ("y.dtype", others[1], x))
            return {"dtype": x} | {key: value for key, value, default in fields if value != default}
    raise InputError(f"{op} with --dt={text} is unsupported")


def _parse_post_ops(text: str) -> Settings:
    if not text:
        return {}
    if re.fullmatch(r"(eltwise_)?relu(:0(\.0*)?)?", text):
        return {"activation": "relu"}
    if clip := re.fullmatch(f"(?:eltwise_)?clip(?:_v2)?:{NUMBER_PATTERN}:{NUMBER_PATTERN}", text):
        return {"clamp": [float(clip[1]), float(clip[2])]}
    raise InputError(f"--attr-post-ops={text} is not a single relu or clip")


def convert_options(op: str, options: dict[str, str]) -> tuple[Settings, list[str]]:
    """Returns the settings for one value per option, and notes on deviations from benchdnn."""
    if options["dir"] not in ("fwd_b", "fwd_d", "fwd_i"):
        raise InputError(f"--dir={options['dir'].upper()} is not a forward pass")
    settings = _parse_dtypes(op, options["dt"]) | _parse_post_ops(options["attr-post-ops"])
    dtype, algorithm, notes = settings["dtype"], options["alg"].removeprefix("pooling_"), []
    if op == "pool":
        if (algorithm or "max") not in POOL_ALGORITHMS:
            raise InputError(f"--alg={options['alg']} is invalid for a descriptor without oc")
        settings |= POOL_ALGORITHMS[algorithm or "max"]
    else:
        if algorithm.removeprefix("convolution_") not in CONV_ALGORITHMS:
            raise InputError(f"--alg={options['alg']} is invalid for a descriptor with oc")
        if "wino" in algorithm:
            notes.append("--alg=wino is ignored, because each engine selects its algorithm")
        requested = "f32" if options["dir"] == "fwd_b" else options["bia-dt"]
        settings["bias"], actual = requested != "undef", dtype if dtype in FLOAT_DTYPES else "s32"
        if requested not in ("undef", actual):
            notes.append(f"the bias is {actual}, not {requested}")
    if options["attr-scales"] or options["attr-zero-points"]:
        if dtype not in INT8_DTYPES:
            raise InputError(f"scales and zero points require an 8-bit dtype, not {dtype}")
        notes.append("scales and zero points are random, not the values of the options")
        if op == "conv" and "wei:per_oc" in options["attr-scales"]:
            settings["per_channel"] = True
    mode = options["attr-fpmath"].partition(":")[0]
    if (mode, dtype) == ("tf32", "f32"):
        settings["precision"] = "tf32"
    elif mode not in ("", "strict"):
        notes.append(f"--attr-fpmath={mode} is ignored, so full precision is required")
    return settings, notes
