"""Classifies cases, and decides from the exclusions alone which combinations are feasible."""

import itertools
import operator
import random
from collections.abc import Callable, Iterable, Iterator, Sequence

from ..case import Case
from ..operators.factors import Classes, FactorModel, Interaction

Combination = tuple[str | None, ...]  # One class per factor of an interaction.
Domains = dict[str, tuple[str | None, ...]]  # The values that each factor can still have.


def classify_case(case: Case) -> Classes:
    """Returns the class of a valid case for every factor of its operator."""
    fill = None if case.has_provided_inputs else case.fill
    classes = case.operator.classify_problem(case.problem, case.settings, fill)
    return {factor.name: classes.get(factor.name) for factor in case.operator.factor_model.factors}


class Solver:
    """Finds a class for every factor such that no exclusion of the model matches."""

    def __init__(self, model: FactorModel) -> None:
        self.domains: Domains = {factor.name: factor.values for factor in model.factors}
        self._exclusions: dict[str, list[dict[str, set[str | None]]]] = {
            name: [] for name in self.domains
        }
        for exclusion in model.exclusions:
            excluded = {
                name: set(filter(selector.matches, self.domains[name]))
                for name, selector in exclusion.selectors.items()
            }
            for name in excluded:
                self._exclusions[name].append(excluded)

    def restrict(self, domains: Domains, classes: Classes) -> Domains | None:
        """Assigns `classes` and propagates the exclusions. Returns None on a contradiction."""
        if any(value not in domains[name] for name, value in classes.items()):
            return None
        domains = domains | {name: (value,) for name, value in classes.items()}
        changed = list(classes)
        while changed:
            cause = changed.pop()
            for excluded in self._exclusions[cause]:
                if not excluded[cause].issuperset(domains[cause]):
                    continue
                undecided = [
                    n for n, values in excluded.items() if not values.issuperset(domains[n])
                ]
                if not undecided:
                    return None
                name = undecided[0]
                if len(undecided) == 1 and not excluded[name].isdisjoint(domains[name]):
                    domains[name] = tuple(v for v in domains[name] if v not in excluded[name])
                    changed.append(name)
        return domains

    def complete(
        self,
        domains: Domains | None,
        order: Callable[[str, Combination], Sequence[str | None]] = lambda name, values: values,
    ) -> Classes | None:
        """Returns the first complete assignment, trying each factor's values in `order`."""
        if domains is None:
            return None
        name = next((name for name, values in domains.items() if len(values) > 1), None)
        if name is None:
            return {name: values[0] for name, values in domains.items()}
        values = order(name, domains[name])
        results = (self.complete(self.restrict(domains, {name: value}), order) for value in values)
        return next(filter(None, results), None)

    def is_feasible(self, names: Interaction, combination: Combination) -> bool:
        classes = dict(zip(names, combination, strict=True))
        return self.complete(self.restrict(self.domains, classes)) is not None

    def iter_combinations(self, names: Interaction) -> Iterator[Combination]:
        """Includes the infeasible ones."""
        return itertools.product(*(filter(None, self.domains[name]) for name in names))

    def list_feasible(
        self, interactions: Iterable[Interaction]
    ) -> dict[Interaction, list[Combination]]:
        feasible: dict[Interaction, list[Combination]] = {}
        solutions: list[Classes] = []
        # Varied solutions prove many combinations each. The result does not depend on them.
        sample = random.Random(0).sample
        for names in interactions:
            project = operator.itemgetter(*names, names[0])  # Returns a tuple even for one name.
            proven = {values[:-1] for values in set(map(project, solutions))}
            feasible[names] = []
            for combination in self.iter_combinations(names):
                if combination not in proven:
                    domains = self.restrict(
                        self.domains, dict(zip(names, combination, strict=True))
                    )
                    solution = self.complete(domains, lambda _, values: sample(values, len(values)))
                    if solution is None:
                        continue
                    solutions.append(solution)
                feasible[names].append(combination)
        return feasible
