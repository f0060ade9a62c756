"""Builds a covering array greedily, one case at a time, as AETG does (Cohen et al., 1997).

A case starts as the plainest problem that has one uncovered combination. Each other factor then
takes the class that covers most. Only the classification of the finished case counts as coverage.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TypeVar

import numpy as np

from ..case import Case, make_case
from ..errors import InputError
from ..golden import make_golden
from ..operators import OperatorDef
from ..operators.factors import Classes, Factor, Interaction
from ..reference import compute_real_outputs, get_activation_range
from ..rng import Rng
from .combinations import Combination, Domains, Solver, classify_case

T = TypeVar("T")

# A case exceeds MAX_WORK only if its first combination requires that.
MAX_WORK = 500_000
LARGE_CASE_WORK = 2_500_000
WORK_PER_ELEMENT = 40  # Generating and verifying an element takes about as long as 40 operations.
MAX_SEED_DRAWS = 400
MAX_STEP_DRAWS = 3
MAX_CASE_ATTEMPTS = 12


def _estimate_work(case: Case) -> int:
    element_count = sum(tensor.size for tensor in case.problem.tensors)
    return case.operator.count_flops(case.problem) + WORK_PER_ELEMENT * element_count


def _has_effective_activation(case: Case) -> bool:
    """Raises InputError if the outputs are trivial, as `generate` would."""
    golden = make_golden(case)
    if "activation" not in case.problem.attributes:
        return True
    low, high = get_activation_range(case.problem)
    outputs = compute_real_outputs(golden.problem, golden.inputs, None)
    return any(np.mean((values < low) | (values > high)) > 1 / 64 for values in outputs)


class _Builder:
    def __init__(self, operator: OperatorDef, tier: str) -> None:
        self.operator, model = operator, operator.factor_model
        self.solver, self.factors = Solver(model), {factor.name: factor for factor in model.factors}
        self.rng = Rng(f"{operator.name} {tier}")
        # The dictionaries are ordered sets, and include infeasible combinations.
        self.uncovered = {
            names: dict.fromkeys(self.solver.iter_combinations(names))
            for names in model.list_interactions(tier)
        }

    def mark_covered(self, classes: Classes) -> None:
        for names, combinations in self.uncovered.items():
            combinations.pop(tuple(map(classes.get, names)), None)

    def shuffle(self, items: Iterable[T]) -> list[T]:
        return sorted(items, key=lambda _: self.rng.draw_integer(0, 2**32))

    def shuffle_modes(self, name: str, values: Combination) -> Sequence[str | None]:
        is_shuffled = self.factors[name].role == "mode" and self.rng.draw_bool(2)
        return self.shuffle(values) if is_shuffled else values

    def draw_case(self, classes: Classes | None, required: Classes) -> Case | None:
        """Returns a case for `classes`, if the draw is valid and really has the `required` ones."""
        with suppress(InputError):
            if classes:
                settings = self.operator.draw_settings_in_classes(classes, self.rng)
                case = make_case({"op": self.operator.name} | settings)
                if required.items() <= classify_case(case).items():
                    return case
        return None

    def draw_seed_case(self, domains: Domains, required: Classes) -> Case | None:
        plainest = self.solver.complete(domains)
        if cases := list(filter(None, (self.draw_case(plainest, required) for _ in range(4)))):
            return min(cases, key=lambda case: max(_estimate_work(case), MAX_WORK))
        others = (self.solver.complete(domains, self.shuffle_modes) for _ in range(MAX_SEED_DRAWS))
        return next(filter(None, (self.draw_case(classes, required) for classes in others)), None)

    def rank_classes(
        self, factor: Factor, domains: Domains, required: Classes, interactions: list[Interaction]
    ) -> list[tuple[int, str | None]]:
        """Returns each class with the number of combinations that it would add, the best first."""
        gains = dict.fromkeys(self.shuffle(domains[factor.name]), 0)
        for names in interactions:
            if factor.name in names and all(n in required or n == factor.name for n in names):
                uncovered = self.uncovered[names]
                for value in gains:
                    gains[value] += tuple([required.get(n, value) for n in names]) in uncovered
        is_first_preferred = factor.prefers_first and not self.rng.draw_bool(4)
        preferred = factor.classes[0] if is_first_preferred else ""
        ranked = sorted(gains, key=lambda value: (-gains[value], value != preferred))
        return [(gains[value], value) for value in ranked]

    def extend_case(self, case: Case, domains: Domains, required: Classes) -> Case:
        interactions = [names for names, values in self.uncovered.items() if values]
        # A large case is the only one of its kind, so it stays plain, which most engines support.
        if is_large := _estimate_work(case) > LARGE_CASE_WORK:
            interactions = [names for names in interactions if next(iter(required)) in names]
        max_work = max(_estimate_work(case) * 3 // 2, MAX_WORK)
        # The details that depend on the modes precede the extents, which they determine.
        roles = ("mode", "detail", "extent")
        factors = sorted(self.shuffle(self.factors.values()), key=lambda f: roles.index(f.role))
        for factor in (factor for factor in factors if factor.name not in required):
            for gain, value in self.rank_classes(factor, domains, required, interactions)[:3]:
                if not gain and (is_large or factor.role != "mode"):
                    break
                extended = required | {factor.name: value}
                new_domains = self.solver.restrict(domains, {factor.name: value})
                classes = self.solver.complete(new_domains)
                draws = (self.draw_case(classes, extended) for _ in range(MAX_STEP_DRAWS))
                new_case = next((c for c in draws if c and _estimate_work(c) <= max_work), None)
                if new_case and new_domains:
                    case, domains, required = new_case, new_domains, extended
                    break
        return case

    def cover_combination(self, required: Classes) -> Case:
        domains = self.solver.restrict(self.solver.domains, required)
        fallback = None
        for _ in range(MAX_CASE_ATTEMPTS):
            if not (domains and (case := self.draw_seed_case(domains, required))):
                break
            case = self.extend_case(case, domains, required)
            with suppress(InputError):
                if _has_effective_activation(case):
                    self.mark_covered(classify_case(case))
                    return case
                fallback = case
        if not fallback:
            raise InputError(
                f"no {self.operator.name} problem was drawn for {required}; "
                "extend draw_settings_in_classes, or add an exclusion"
            )
        # The activation clamps nothing, so the case counts for it only in the required combination.
        self.mark_covered(classify_case(fallback) | {"activation": None})
        self.mark_covered(required)
        return fallback


def iter_covering_cases(
    operator: OperatorDef, tier: str, existing: Iterable[Case] = ()
) -> Iterator[Case]:
    """Yields cases that, with `existing`, cover every feasible combination that `tier` requires."""
    builder = _Builder(operator, tier)
    for case in existing:
        builder.mark_covered(classify_case(case))
    for names, uncovered in builder.uncovered.items():
        for combination in builder.shuffle(uncovered):
            if combination in uncovered and builder.solver.is_feasible(names, combination):
                yield builder.cover_combination(dict(zip(names, combination, strict=True)))
        uncovered.clear()
