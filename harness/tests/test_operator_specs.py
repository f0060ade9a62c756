"""The C++ and Python definitions of each operator are independent, and must agree."""

import json
import math
import re
import subprocess
from pathlib import Path

import pytest
from kernelgold_generators.operators import OPERATORS
from kernelgold_generators.operators.pool import _resolve_axes
from kernelgold_generators.operators.split import MAX_PARTS
from kernelgold_generators.suite import read_suite

SUITES = sorted((Path(__file__).parents[2] / "golden").glob("*.toml"))


def check_arguments(tensors, specs):
    """Matches the tensors' names and constness against the ArgSpecs."""
    pattern = "".join(
        f"({name}{r'[0-9]+' * variadic}:{constant} ){'?' * optional}{'+' * variadic}"
        for name, optional, variadic, constant in specs
    )
    assert re.fullmatch(pattern, "".join(f"{it.name}:{it.constant} " for it in tensors))


def count_terms(operator, problem):
    """The generators count a pooling's entire window, and the harness clips it to the input."""
    if problem.op != "pool":
        return operator.count_terms(problem)
    return math.prod(min(axis.kernel_size, axis.input_size) for axis in _resolve_axes(problem))


def make_error_model(operator, problem, output):
    model = {"copies_bits": operator.copies_bits}
    if not operator.is_exact_output(problem, output):
        model["sum"] = {
            "terms": count_terms(operator, problem),
            "weights": operator.get_weights(problem) is not None,
            "squares": operator.squares_inputs(problem),
        }
    return model


@pytest.mark.parametrize("suite", SUITES, ids=lambda suite: suite.stem)
def test_both_languages_describe_every_bundled_case_identically(project, suite):
    cases = read_suite(suite).cases
    problems = "".join(json.dumps(case.problem.to_json()) + "\n" for case in cases)
    lines = subprocess.check_output([project.program, "problem-specs"], input=problems, text=True)
    assert cases
    for case, spec in zip(cases, map(json.loads, lines.splitlines()), strict=True):
        assert ("invalid" in spec) == bool(case.violated_rule), case.name
        if case.violated_rule:
            continue
        problem, operator = case.problem, OPERATORS[case.problem.op]
        check_arguments(problem.inputs, spec["inputs"])
        check_arguments(problem.outputs, spec["outputs"])
        models = [make_error_model(operator, problem, output) for output in problem.outputs]
        assert spec["error_models"] == models, case.name
        per_term = 2 if operator.get_weights(problem) or operator.squares_inputs(problem) else 1
        term_count = count_terms(operator, problem) * sum(y.size for y in problem.outputs)
        assert spec["operations"] == per_term * term_count, case.name


def test_the_harness_accepts_the_largest_split_of_the_generators(project):
    suite = f"[[cases]]\nop = 'split'\nshape = [{MAX_PARTS}]\nparts = {MAX_PARTS}\n"
    (project.directory / "parts.toml").write_text(suite)
    project("generate", "parts.toml")
    project("check", "parts.toml", "--engine", "reference", "--layout", "nchw")
    assert list(project.read_statuses().values()) == ["pass"]
