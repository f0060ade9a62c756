"""Parses one benchdnn problem descriptor, such as mb1ic64ih56oc64oh56kh3ph1n"conv2*3"."""

import math
import re
import reprlib

from ..errors import InputError
from ..keys import Settings
from ..operators.windows import Axis

FIELD_PATTERN = re.compile(r"(mb|g|[io]c|[ioksdp][dhw])([0-9]{1,12})_?")
NAME_PATTERN = re.compile(r"(.*?)(?:\*([1-9][0-9]{0,8}))?")


def _deduce_axis(fields: dict[str, int], letter: str) -> Axis:
    """The pads of the result may be negative."""
    for key in (f"i{letter}", f"k{letter}"):
        if not fields.get(key):
            raise InputError(f"{key} is missing or 0")
    size, kernel_size = fields[f"i{letter}"], fields[f"k{letter}"]
    stride, dilation = fields.get(f"s{letter}", 1), fields.get(f"d{letter}", 0) + 1
    if stride == 0:
        raise InputError(f"s{letter} is 0")
    span, output = (kernel_size - 1) * dilation + 1, fields.get(f"o{letter}")
    # benchdnn divides as C does, truncating towards zero.
    if output:
        begin = fields.get(f"p{letter}", math.trunc(((output - 1) * stride - size + span) / 2))
    else:
        begin = fields.get(f"p{letter}", 0)
        output = math.trunc((size - span + 2 * begin) / stride) + 1
        if output < 1:
            raise InputError(f"dilated k{letter} = {span} exceeds padded size {size + 2 * begin}")
    min_end = (output - 1) * stride - size + span - begin
    # Any trailing padding in [min_end, min_end + stride) gives the same windows.
    end = next((end for end in (begin, 0) if min_end <= end < min_end + stride), min_end)
    return Axis(size, kernel_size, stride, dilation, begin, end, output)


def _deduce_axes(fields: dict[str, int]) -> list[Axis]:
    # For pooling, a dilation field alone does not add an axis.
    defaults, prefixes = {"s": 1}, "iokspd" if "oc" in fields else "ioksp"
    letters = "".join(
        letter
        for letter in "dhw"
        if any(fields.get(key + letter) not in (None, defaults.get(key, 0)) for key in prefixes)
    )
    expansions = {"d": "ddd", "h": "hh", "w": "w", "hw": "hw", "dhw": "dhw"}
    if letters not in expansions:
        raise InputError("with d, set both h and w or neither" if letters else "no spatial fields")
    return [_deduce_axis(fields, letter) for letter in expansions[letters]]


def parse_descriptor(text: str) -> tuple[Settings, bool]:
    """Returns the settings, and whether the input was cropped to replace negative padding."""
    fields, offset = {}, 0
    while field := FIELD_PATTERN.match(text, offset):
        fields[field[1]], offset = int(field[2]), field.end()
    suffix = text[offset:]
    if not fields:
        raise InputError("not a benchdnn descriptor (a table must end in .csv, a model in .onnx)")
    if suffix and not suffix.startswith("n"):
        raise InputError(f"unknown descriptor field at {reprlib.repr(suffix)}")
    if suffix.count('"') % 2:
        raise InputError("the name has an unmatched quotation mark; names cannot contain spaces")
    if "ic" not in fields:
        raise InputError("ic is missing")
    if "g" in fields and "oc" not in fields:
        raise InputError("oc is missing")
    name_match = NAME_PATTERN.fullmatch(suffix[1:].replace('\\"', "").replace('"', ""))
    assert name_match
    axes = _deduce_axes(fields)
    crops = [-min(axis.pad_begin, 0) - min(axis.pad_end, 0) for axis in axes]
    extents = (max(axis.input_size - crop, 0) for axis, crop in zip(axes, crops, strict=True))
    settings: Settings = {
        "name": name_match[1] or text[:offset].rstrip("_"),
        "count": int(name_match[2] or 1),
        "op": "conv" if "oc" in fields else "pool",
        "shape": [fields.get("mb", 2), fields["ic"], *extents],
        "window": [axis.kernel_size for axis in axes],
        "strides": [axis.stride for axis in axes],
        "dilations": [axis.dilation for axis in axes],
        "pads_begin": [max(axis.pad_begin, 0) for axis in axes],
        "pads_end": [max(axis.pad_end, 0) for axis in axes],
    }
    if "oc" in fields:
        settings |= {"filters": fields["oc"], "groups": fields.get("g", 1)}
    return settings, any(crops)
