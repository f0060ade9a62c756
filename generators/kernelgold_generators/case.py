"""Validates the settings of one case, and derives its problem and its name."""

import functools
import json
import math
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import xxhash

from . import keys
from .errors import InputError, InvalidProblemError, check_rule, prefix_errors
from .fills import FILLS, FULL_F32_BITS, list_applicable_fills
from .keys import Key, Settings, make_enum_parser, make_unknown_name_error
from .operators import OPERATORS, OperatorDef
from .problem import DTYPES, INT8_DTYPES, INTEGER_RANGES, Problem, Tensor
from .quantization import QUANTIZATION_KEYS

TIERS = ("smoke", "precommit", "nightly", "optional")
MAX_ELEMENTS = 2**33
MAX_NAME_LENGTH = 400

# These keys do not affect the golden's contents.
METADATA_KEYS = {
    "name": Key(keys.parse_text),
    "label": Key(keys.parse_text),
    "source": Key(keys.parse_text),
    "tier": Key(make_enum_parser(TIERS), default="precommit"),
    "count": Key(keys.parse_positive, default=1),
    "timed": Key(keys.parse_flag, default=1),
    "tolerance": Key(keys.parse_real, default=0),
    "relative_tolerance": Key(keys.parse_real, default=0),
}
# A case's name lists the leading keys, the operator's keys, tensor fields and the trailing keys.
LEADING_KEYS = {
    "op": Key(make_enum_parser(OPERATORS), "{}", required=True),
    "dtype": Key(make_enum_parser(DTYPES), "{}"),
    "shape": Key(keys.parse_shape, "{}", required=True),
}
TRAILING_KEYS = {
    "fill": Key(make_enum_parser(FILLS), "{}"),
    "seed": Key(keys.parse_integer, "seed{}", default=0),
    "bound": Key(make_enum_parser(("statistical", "worst_case", "exact")), "{}"),
    "tensors": Key(keys.parse_text),
    "invalid": Key(keys.parse_flag, "invalid", default=0),
}
TENSOR_FIELDS = {
    "dtype": Key(make_enum_parser(DTYPES), "{}"),
    "shape": Key(keys.parse_shape, "{}"),
    "scales": Key(keys.parse_reals, "scale{}"),
    "zero_points": Key(keys.parse_integers, "zero{}"),
    "values": Key(keys.parse_literal),
}


@dataclass(frozen=True)
class Case:
    name: str
    settings: Settings  # In canonical form: no defaults, and one entry per axis.
    problem: Problem
    violated_rule: str | None  # Set if the problem is deliberately invalid.
    tensor_file: Path | None
    f32_bits: int = FULL_F32_BITS  # Of random f32 operands. A lock may pin LEGACY_F32_BITS.

    @property
    def operator(self) -> OperatorDef:
        return OPERATORS[self.problem.op]

    @property
    def has_provided_inputs(self) -> bool:
        literals = (f"{tensor.name}.values" in self.settings for tensor in self.problem.inputs)
        return self.tensor_file is not None or any(literals)

    @property
    def fill(self) -> str:
        return str(self.settings.get("fill", self.operator.default_fill))

    @functools.cached_property
    def data_key(self) -> str:
        """Seeds the data, which therefore depend on neither the case's name nor other cases."""
        contents = {key: value for key, value in self.settings.items() if key not in METADATA_KEYS}
        return json.dumps(contents, sort_keys=True)

    @functools.cached_property
    def spec_hash(self) -> str:
        """A digest of the settings, tolerances and tensor file that determine the golden."""
        tolerances = [self.settings.get(key) for key in ("tolerance", "relative_tolerance")]
        digest = xxhash.xxh3_64(f"{self.data_key}{tolerances}".encode())
        if self.tensor_file:
            with prefix_errors(self.tensor_file), self.tensor_file.open("rb") as file:
                while chunk := file.read(1 << 20):
                    digest.update(chunk)
        return digest.hexdigest()

    @property
    def file_name(self) -> str:
        stem = re.sub(r"[^A-Za-z0-9_.+-]|^[.-]", "_", self.name)[:160]
        suffix = "" if stem == self.name else "-" + xxhash.xxh3_64_hexdigest(self.name.encode())
        return f"{stem}{suffix}.h5"

    @property
    def cost(self) -> int:
        if self.violated_rule:
            return 0
        byte_count = sum(tensor.byte_count for tensor in self.problem.tensors)
        return self.operator.count_flops(self.problem) + byte_count


def parse_operator(value: Any) -> OperatorDef:
    with prefix_errors("op"):
        return OPERATORS[LEADING_KEYS["op"].parse(value)]


@functools.cache
def get_keys(op: str) -> dict[str, Key]:
    return METADATA_KEYS | LEADING_KEYS | OPERATORS[op].suite_keys | TRAILING_KEYS


def get_key(op: str, name: str) -> Key:
    tensor_name, dot, field = name.partition(".")
    if not dot:
        if name not in get_keys(op):
            raise make_unknown_name_error(f"{op} key", name, get_keys(op))
        return get_keys(op)[name]
    if field not in TENSOR_FIELDS:
        raise make_unknown_name_error(f"field of {tensor_name}", field, TENSOR_FIELDS)
    if name in ("x.shape", "x.dtype"):
        raise InputError(f"write '{field}' instead of '{name}'")
    return TENSOR_FIELDS[field]


def _canonicalize_settings(raw: Settings) -> Settings:
    """Equivalent settings give the same result, with keys in the order of the case's name."""
    if "op" not in raw:
        raise InputError(f"'op' is missing (the keys are: {', '.join(raw) or 'none'})")
    operator = parse_operator(raw["op"])
    used_keys = {name: get_key(operator.name, name) for name in raw}
    for name, key in get_keys(operator.name).items():
        if key.required and name not in raw:
            raise InputError(f"'{name}' is missing")
    with prefix_errors("shape"):
        rank = max(len(keys.parse_shape(raw["shape"])) - 2, 1)
    if "pads" in raw and raw.keys() & {"pads_begin", "pads_end"}:
        raise InputError("'pads' sets both 'pads_begin' and 'pads_end', and conflicts with either")
    settings: Settings = {"dtype": "f32"}
    for name, key in used_keys.items():
        try:
            value = key.parse(raw[name])
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        if key.per_axis and isinstance(raw[name], int):
            value *= rank
        if value != ((key.default,) * rank if key.per_axis else key.default):
            settings[name] = value
    if "pads_begin" in settings and settings["pads_begin"] == settings.get("pads_end"):
        settings["pads"] = settings.pop("pads_begin")
        del settings["pads_end"]
    if "clamp" in settings:
        settings.setdefault("activation", "clamp")
    has_values = any(name == "tensors" or name.endswith(".values") for name in settings)
    if settings.get("fill") == operator.default_fill and not has_values:
        del settings["fill"]
    order = [name for name in get_keys(operator.name) if name not in TRAILING_KEYS]
    order += [*sorted(name for name in settings if "." in name), *TRAILING_KEYS]
    return {name: settings[name] for name in order if name in settings}


def _make_name(settings: Settings) -> str:
    parts = [settings["label"]] if "label" in settings else []
    for name, value in settings.items():
        tensor_name, dot, _ = name.partition(".")
        part = get_key(settings["op"], name).format_name_part(value)
        is_implied = name.endswith(".shape") and "invalid" not in settings
        if part and not is_implied:
            parts.append(f"{tensor_name}_{part}" if dot else part)
    name = settings.get("name", "-".join(parts))
    if len(name) > MAX_NAME_LENGTH:
        raise InputError(f"name length {len(name)} exceeds {MAX_NAME_LENGTH}; set a shorter 'name'")
    return str(name)


def _apply_declared_fields(tensor: Tensor, settings: Settings) -> Tensor:
    fields = {
        field: settings[name]
        for field in ("dtype", "shape", "scales", "zero_points")
        if (name := f"{tensor.name}.{field}") in settings
    }
    return replace(tensor, **fields) if fields else tensor


def _validate_quantization(tensor: Tensor) -> None:
    if not (tensor.scales or tensor.zero_points):
        return
    if tensor.dtype not in INT8_DTYPES:
        raise InputError(f"{tensor.name} is {tensor.dtype}, which has no scales or zero points")
    valid_counts = {0, 1, tensor.shape[0] if tensor.constant else 1}
    check_rule(
        {len(tensor.scales), len(tensor.zero_points)} <= valid_counts,
        f"{tensor.name} has the wrong number of scales or zero points",
    )
    check_rule(min(tensor.scales, default=1) > 0, f"the scales of {tensor.name} must be positive")
    low, high = INTEGER_RANGES[tensor.dtype]
    check_rule(
        all(low <= zero_point <= high for zero_point in tensor.zero_points),
        f"a zero point of {tensor.name} is outside {tensor.dtype}",
    )


def _make_problem(settings: Settings) -> tuple[Problem, str | None]:
    """Returns the problem as declared, and the first rule that it violates."""
    operator = OPERATORS[settings["op"]]
    attribute_names = (name for name, key in operator.suite_keys.items() if key.attribute)
    attributes = {name: settings[name] for name in attribute_names if name in settings}
    if "pads" in settings:
        attributes |= {"pads_begin": settings["pads"], "pads_end": settings["pads"]}
    inputs = tuple(_apply_declared_fields(x, settings) for x in operator.describe_inputs(settings))
    problem = Problem(operator.name, attributes, inputs)
    try:
        inferred, violated_rule = operator.infer_outputs(problem, settings), None
    except InvalidProblemError as error:
        # No output can be inferred, so undeclared fields are copied from the first input.
        names = operator.list_output_names(settings)
        inferred, violated_rule = tuple(replace(inputs[0], name=name) for name in names), str(error)
    problem = replace(problem, outputs=tuple(_apply_declared_fields(y, settings) for y in inferred))
    if violated_rule:
        return problem, violated_rule
    try:
        for expected, actual in zip(inferred, problem.outputs, strict=True):
            check_rule(
                (expected.dtype, expected.shape) == (actual.dtype, actual.shape),
                f"{actual.name} must be {expected.dtype} {list(expected.shape)}, "
                f"not {actual.dtype} {list(actual.shape)}",
            )
        for tensor in problem.tensors:
            _validate_quantization(tensor)
    except InvalidProblemError as error:
        return problem, str(error)
    return problem, None


def _validate_data_settings(case: Case) -> None:
    tensors = {tensor.name: tensor for tensor in case.problem.tensors}
    for name, value in case.settings.items():
        tensor_name, dot, field = name.partition(".")
        if dot and tensor_name not in tensors:
            raise make_unknown_name_error("tensor", tensor_name, tensors)
        if field == "values" and len(value) != tensors[tensor_name].size:
            raise InputError(f"{name} has {len(value)} numbers, not {tensors[tensor_name].size}")
    for tensor in tensors.values():
        if math.prod(filter(None, tensor.shape)) > MAX_ELEMENTS:
            raise InputError(f"{tensor.name} has {tensor.size:,} elements; the limit is 2^33")
    if case.violated_rule:
        return
    if not FILLS[case.fill].applies_to(case.problem):
        fills = ", ".join(list_applicable_fills(case.problem))
        raise InputError(f"fill '{case.fill}' does not apply to this problem; these do: {fills}")
    for name in QUANTIZATION_KEYS:
        if name in case.settings and case.settings["dtype"] not in INT8_DTYPES:
            raise InputError(f"'{name}' requires an 8-bit dtype, not {case.settings['dtype']}")


def make_case(raw_settings: Settings, directory: Path = Path()) -> Case:
    """Validates one case's settings. A `tensors` path is relative to `directory`."""
    settings = _canonicalize_settings(raw_settings)
    name = _make_name(settings)
    with prefix_errors(f"case '{name}'"):
        problem, violated_rule = _make_problem(settings)
        if violated_rule and "invalid" not in settings:
            raise InputError(violated_rule)
        if "invalid" in settings and not violated_rule:
            raise InputError("invalid = true, but the problem violates no rule")
        tensor_file = directory / settings["tensors"] if "tensors" in settings else None
        case = Case(name, settings, problem, violated_rule, tensor_file)
        _validate_data_settings(case)
    return case
