"""Counts the combinations that cases cover, and groups those that they leave out."""

import functools
import itertools
from dataclasses import dataclass

from ..operators import OperatorDef
from ..operators.factors import ROLES, Classes, Interaction
from .combinations import Combination, Solver

LEVELS = ("classes", "pairs", "triples")  # By the number of factors.


@dataclass(frozen=True)
class Count:
    covered: int
    total: int


@dataclass(frozen=True)
class Gap:
    """No case has the classes in `context` together with one of the `classes` of `factor`."""

    context: Classes
    factor: str
    classes: list[str | None]


@dataclass(frozen=True)
class OperatorCoverage:
    op: str
    engine: str | None  # If set, only the cases that this engine accepted count.
    case_count: int
    counts: dict[str, Count]  # By level.
    gaps: list[Gap]  # The most basic first, without those that a smaller gap implies.


class CoverageMeter:
    """Measures against every class, and the combinations that the precommit tier requires."""

    def __init__(self, operator: OperatorDef) -> None:
        self.operator, model = operator, operator.factor_model
        self.ranks = {factor.name: ROLES.index(factor.role) for factor in model.factors}
        singles: list[Interaction] = [(name,) for name in self.ranks]
        interactions = dict.fromkeys([*singles, *model.list_interactions("precommit")])
        self.feasible = Solver(model).list_feasible(interactions)

    def measure_cases(self, cases: list[Classes], engine: str | None) -> OperatorCoverage:
        columns = {name: [classes[name] for classes in cases] for name in self.ranks}

        @functools.cache
        def project_cases(names: Interaction) -> set[Combination]:
            return set(zip(*(columns[name] for name in names), strict=True)) if names else {()}

        def is_implied(names: Interaction, values: Combination) -> bool:
            subsets = (itertools.combinations(items, len(names) - 1) for items in (names, values))
            return any(part not in project_cases(key) for key, part in zip(*subsets, strict=True))

        counts, gaps = dict.fromkeys(LEVELS, Count(0, 0)), []
        for names, feasible in self.feasible.items():
            missing = [values for values in feasible if values not in project_cases(names)]
            old = counts[level := LEVELS[len(names) - 1]]
            counts[level] = Count(
                old.covered + len(feasible) - len(missing), old.total + len(feasible)
            )
            minimal = (values for values in missing if not is_implied(names, values))
            for prefix, group in itertools.groupby(minimal, key=lambda values: values[:-1]):
                context = dict(zip(names[:-1], prefix, strict=True))
                gaps.append(Gap(context, names[-1], [values[-1] for values in group]))
        gaps.sort(key=self._get_sort_key)
        return OperatorCoverage(self.operator.name, engine, len(cases), counts, gaps)

    def _get_sort_key(self, gap: Gap) -> tuple[int, ...]:
        rank = max(self.ranks[name] for name in (*gap.context, gap.factor))
        return len(gap.context), rank, -len(gap.classes) if gap.context else 0
