"""Greedily reduces a failing case until no single simplification preserves the failure."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from .case import METADATA_KEYS, Case, get_keys, make_case
from .errors import InputError
from .fills import FILLS
from .golden import Golden, make_golden
from .keys import Settings, parse_integer, parse_integers
from .operators import OPERATORS
from .quantization import QUANTIZATION_KEYS
from .shrink_values import list_smaller_values, replace_entry

# A data-dependent fault is less likely to trigger on fewer elements, so small candidates are
# retried with more seeds when no simplification fails with the first.
SEED_COUNT = 4
MAX_RESEED_COST = 1_000_000


def _remove_keys(settings: Settings, *names: str) -> Settings:
    return {name: value for name, value in settings.items() if name not in names}


def _iter_candidate_groups(settings: Settings) -> Iterator[list[Settings]]:
    """Each group lists alternatives for one simplification, the most aggressive first."""
    shape, keys = settings["shape"], get_keys(settings["op"])
    # Channels come last: the other axes dominate the cost, and are less likely to cause a fault.
    for axis in sorted(range(len(shape)), key=lambda axis: axis == 1):
        extents = list_smaller_values(shape[axis])
        yield [settings | {"shape": replace_entry(shape, axis, extent)} for extent in extents]
    if "invalid" not in settings:
        changes = OPERATORS[settings["op"]].iter_simplifications(settings)
        yield [settings | change for change in changes]
    if settings["dtype"] != "f32":
        tensor_fields = [name for name in settings if "." in name]
        yield [_remove_keys(settings, *tensor_fields, *QUANTIZATION_KEYS) | {"dtype": "f32"}]
    if "bias" in keys and "bias" not in settings:
        yield [settings | {"bias": False}]
    for name, value in settings.items():
        if name in ("dtype", "seed", "invalid", "bias"):
            continue
        group = [_remove_keys(settings, name, *(["activation"] if name == "clamp" else []))]
        if name in keys and keys[name].parse is parse_integer:
            group += [settings | {name: smaller} for smaller in list_smaller_values(value)]
        elif name in keys and keys[name].parse is parse_integers:
            for index, entry in enumerate(value):
                for smaller in list_smaller_values(entry, 0 if keys[name].default == 0 else 1):
                    group.append(settings | {name: replace_entry(value, index, smaller)})
        yield group


class _Shrinker:
    def __init__(self, is_failing: Callable[[Case, Golden], bool], case: Case) -> None:
        self._f32_bits = case.f32_bits
        settings = _remove_keys(case.settings, *METADATA_KEYS)
        self.best = None if case.has_provided_inputs else self.make_candidate(settings)
        self._is_failing = is_failing
        self._visited: set[str] = set()

    def make_candidate(self, settings: Settings) -> Case:
        return replace(make_case(settings), f32_bits=self._f32_bits)

    def accept_first_failing(self, candidates: list[Settings], seed_count: int = 1) -> bool:
        for settings in candidates:
            for seed in range(seed_count):
                try:
                    case = self.make_candidate(settings | {"seed": seed})
                    if case.data_key in self._visited or (seed and case.cost > MAX_RESEED_COST):
                        continue
                    self._visited.add(case.data_key)
                    golden = make_golden(case)
                except InputError:
                    break
                if self._is_failing(case, golden):
                    self.best = case
                    return True
        return False

    def run_pass(self, seed_count: int) -> bool:
        """Repeats each simplification while the case fails. Returns whether `best` changed."""
        initial, index = self.best, 0
        while self.best and index < len(groups := list(_iter_candidate_groups(self.best.settings))):
            if not self.accept_first_failing(groups[index], seed_count):
                index += 1
        return self.best is not initial


def shrink_case(case: Case, is_failing: Callable[[Case, Golden], bool]) -> Case | None:
    """Returns the smallest failing case found, or None if only the provided tensors fail.

    `is_failing` may raise TimeoutError to end the search early.
    """
    settings = _remove_keys(case.settings, *METADATA_KEYS)
    shrinker = _Shrinker(is_failing, case)
    # Declared shapes, literal values and per-channel lists are valid only at the original size.
    sized_keys = [name for name in settings if name.endswith(".shape") and not case.violated_rule]
    with suppress(TimeoutError):
        if case.has_provided_inputs:
            sized_keys += [key for key in settings if key.endswith((".values", ".scales"))]
            sized_keys += [key for key in settings if "zero_points" in key and settings[key][1:]]
            without_data = _remove_keys(settings, "tensors", "bound", *sized_keys)
            shrinker.accept_first_failing([without_data | {"fill": fill} for fill in FILLS])
        elif sized_keys:
            shrinker.accept_first_failing([_remove_keys(settings, *sized_keys)], SEED_COUNT)
        while shrinker.run_pass(1) or shrinker.run_pass(SEED_COUNT):
            pass
    return shrinker.best
