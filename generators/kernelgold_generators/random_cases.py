"""Random problems for `check --random`. Each depends only on the seed and its index."""

from .case import Case, make_case
from .errors import InputError
from .fills import list_applicable_fills
from .golden import Golden, make_golden
from .keys import Settings
from .operators import OPERATORS
from .rng import Rng
from .shrink_values import replace_entry

# About 1 ms per problem for naive loops, so that tens of thousands of problems are practical.
MAX_COST = 2_000_000
MAX_ELEMENTS = 30_000
INVALID_ONE_IN = 40


def _perturb_output_shape(case: Case, rng: Rng) -> Settings:
    output = rng.draw_choice(*case.problem.outputs)
    axis = rng.draw_integer(0, len(output.shape) - 1)
    shape = replace_entry(output.shape, axis, output.shape[axis] + rng.draw_choice(-1, 1))
    return case.settings | {f"{output.name}.shape": shape, "invalid": True}


def _draw_case(op: str, dtype: str, is_invalid: bool, rng: Rng, label: str) -> Case:
    settings = {"label": label, "op": op, "dtype": dtype} | OPERATORS[op].draw_settings(rng, dtype)
    try:
        case = make_case(settings)
    except InputError:
        if not is_invalid:
            raise
        return make_case(settings | {"invalid": True})
    if is_invalid:
        return make_case(_perturb_output_shape(case, rng))
    max_size = max(tensor.size for tensor in case.problem.tensors)
    if case.cost > MAX_COST or max_size > MAX_ELEMENTS:
        raise InputError(f"cost {case.cost} or tensor size {max_size} exceeds its limit")
    if rng.draw_bool(2):
        return case
    return make_case(settings | {"fill": rng.draw_choice(*list_applicable_fills(case.problem))})


def make_random_case(seed: int, index: int) -> tuple[Case, Golden]:
    rng = Rng(f"random {seed} {index}")
    op = rng.draw_choice(*(op for op in OPERATORS for _ in range(OPERATORS[op].sampling_weight)))
    dtype = rng.draw_choice("f32", "f32", "f32", "f32", "f16", "bf16", "u8", "s8")
    is_invalid = rng.draw_bool(INVALID_ONE_IN)
    while True:
        try:
            case = _draw_case(op, dtype, is_invalid, rng, f"random{index}")
            return case, make_golden(case)
        except InputError:
            continue  # Rejection sampling: about half are invalid, too large or all zero.
