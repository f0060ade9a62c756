"""The factor models, the covering suites, and the `coverage` request."""

import itertools
import json

import pytest
from kernelgold_generators.__main__ import main
from kernelgold_generators.case import make_case
from kernelgold_generators.coverage import covering_suites
from kernelgold_generators.coverage.combinations import Solver, classify_case
from kernelgold_generators.coverage.covering_array import iter_covering_cases
from kernelgold_generators.errors import InputError
from kernelgold_generators.operators import OPERATORS
from kernelgold_generators.operators.factors import Factor, FactorModel, exclude
from kernelgold_generators.random_cases import make_random_case
from kernelgold_generators.suite import hash_source, read_suite

CONV = {"op": "conv", "shape": [1, 8, 12, 12], "filters": 8, "window": 3}
POOL = {"op": "pool", "shape": [1, 8, 12, 12], "kind": "average", "window": 3}
SPLIT = {"op": "split", "shape": [2, 6, 5], "axis": 1}
SAME = {"auto_pad": "same_upper"}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (CONV | {"groups": 8}, {"grouping": "depthwise", "channels_boundary": "8", "filters": "1"}),
        (CONV | {"groups": 8, "filters": 16}, {"grouping": "multiplier", "filters": "2-7"}),
        (CONV | {"window": [7, 1]}, {"window": "tall", "window_length": "7"}),
        (CONV | {"strides": 2, "pads": 1}, {"common_layer": "3x3 stride 2"}),
        (CONV | {"strides": 2, "dilations": 2}, {"common_layer": None, "dilation": "uniform"}),
        (CONV | SAME | {"strides": 6}, {"padding": "negative same", "stride": "above window"}),
        (CONV | {"pads_end": 3}, {"padding": "covers window"}),
        (CONV | {"shape": [1, 2**15 + 1, 3]}, {"terms_range": "over 2^16", "height": None}),
        (CONV | {"dtype": "u8", "per_channel": True}, {"quantization": "per-filter scales"}),
        (POOL | {"rounding": "ceil", "strides": 2}, {"last_window": "overhangs"}),
        (POOL | {"rounding": "ceil", "strides": 6}, {"last_window": "starts beyond input"}),
        (SPLIT | {"sizes": [2, 0, 4]}, {"empty_part": "middle", "axis": "channels"}),
        # A setting that has no effect does not count.
        (CONV | {"window": 1, "dilations": 2}, {"dilation": "none"}),
        (CONV | {"strides": 4, "pads_end": 1}, {"padding": "none"}),
        (POOL | {"rounding": "ceil", "strides": 3}, {"rounding": "floor"}),
        (POOL | {"count_padding": True}, {"divisor": None}),
        (SPLIT | {"parts": 3, "uneven": True}, {"form": "equal"}),
    ],
)
def test_a_case_is_classified_by_its_effect(settings, expected):
    classes = classify_case(make_case(settings))
    assert {name: classes[name] for name in expected} == expected


def test_no_valid_problem_matches_an_exclusion(bundled_directory):
    cases = [make_random_case(5, index)[0] for index in range(300)]
    for name in ("conv", "pool", "split", "edge-cases", "models"):
        cases += read_suite(bundled_directory / f"{name}.toml").cases
    for case in (case for case in cases if not case.violated_rule):
        classes, model = classify_case(case), case.operator.factor_model
        assert all(classes[factor.name] in (None, *factor.classes) for factor in model.factors)
        for exclusion in model.exclusions:
            matches = (item.matches(classes[name]) for name, item in exclusion.selectors.items())
            assert exclusion.is_degenerate or not all(matches), (case.name, exclusion)


@pytest.mark.parametrize("op", OPERATORS)
def test_exclusions_name_only_existing_classes(op):
    model = OPERATORS[op].factor_model
    values = {factor.name: {None, *factor.classes} for factor in model.factors}
    for exclusion in model.exclusions:
        for name, selector in exclusion.selectors.items():
            assert values[name].issuperset(selector.values), exclusion


def test_a_combination_is_infeasible_if_no_class_of_another_factor_fits():
    factors = [Factor(name, ("0", "1")) for name in "abcd"]
    exclusions = [exclude(a="0", b="1", c=c, d=d) for c, d in itertools.product("01", repeat=2)]
    feasible = Solver(FactorModel(factors, exclusions)).list_feasible([("a", "b")])
    assert feasible == {("a", "b"): [("0", "0"), ("1", "0"), ("1", "1")]}


@pytest.mark.parametrize("tier", ["precommit", pytest.param("nightly", marks=pytest.mark.slow)])
def test_the_covering_suites_have_every_required_combination(bundled_directory, tier):
    names = ["covering", "covering-triples"][: 1 + (tier == "nightly")]
    cases = [
        case for name in names for case in read_suite(bundled_directory / f"{name}.toml").cases
    ]
    for operator in OPERATORS.values():
        model = operator.factor_model
        classified = [classify_case(case) for case in cases if case.operator is operator]
        for factors, feasible in Solver(model).list_feasible(model.list_interactions(tier)).items():
            covered = {tuple(map(classes.get, factors)) for classes in classified}
            assert feasible and covered.issuperset(feasible), (operator.name, factors)


def test_the_precommit_suite_is_within_its_budget(bundled_directory):
    """Slow engines run this tier on every commit."""
    cases = read_suite(bundled_directory / "covering.toml").cases
    assert len(cases) <= 1200
    assert sum(case.operator.count_flops(case.problem) for case in cases) <= 2e9


@pytest.mark.parametrize("op", OPERATORS)
def test_the_generator_reproduces_the_committed_cases(bundled_directory, op):
    generated = itertools.islice(iter_covering_cases(OPERATORS[op], "precommit"), 12)
    committed = read_suite(bundled_directory / "covering.toml").iter_cases()
    expected = itertools.islice((case for case in committed if case.problem.op == op), 12)
    assert [case.data_key for case in generated] == [case.data_key for case in expected]


def test_the_cover_command_writes_suites_without_a_common_case(monkeypatch, tmp_path):
    factors = [
        Factor("dtype", ("f32", "u8")),
        Factor("parts", ("2", "3")),
        Factor("axis", ("0", "1")),
    ]
    operator = OPERATORS["split"]
    monkeypatch.setattr(covering_suites, "OPERATORS", {"split": operator})
    monkeypatch.setattr(operator, "factor_model", FactorModel(factors))
    monkeypatch.setattr(
        operator,
        "draw_settings_in_classes",
        lambda classes, _: (
            {"shape": [6, 6], "dtype": classes["dtype"]}
            | {name: int(classes[name]) for name in ("parts", "axis")}
        ),
    )
    monkeypatch.setattr(
        operator,
        "classify_problem",
        lambda _, settings, fill: {item.name: str(settings.get(item.name, 0)) for item in factors},
    )
    assert main(["cover", str(tmp_path)]) == 0
    pairs, triples = (
        {case.name for case in read_suite(tmp_path / f"{name}.toml").cases}
        for name in ("covering", "covering-triples")
    )
    assert len(pairs | triples) == len(pairs) + len(triples) == 2**3


def test_a_feasible_combination_that_cannot_be_drawn_is_an_error(monkeypatch):
    operator = OPERATORS["split"]
    model = operator.factor_model
    monkeypatch.setattr(
        operator, "factor_model", FactorModel(model.factors, [], [("rank", "axis")])
    )
    with pytest.raises(InputError, match="no split problem was drawn for"):
        list(iter_covering_cases(operator, "precommit"))


SUITE = """
[defaults]
op = "split"
shape = [2, 6, 5, 3]
axis = 1

[[cases]]
zip.name = ["a", "b", "c"]
zip.dtype = ["f32", "f32", "u8"]
zip.stacked = [false, true, false]
parts = 2

[[cases]]
dtype = "f16"
parts = 4
invalid = true
"""


@pytest.fixture
def request_coverage(send_request, tmp_path, capsys):
    def run(suite, cases=None, **arguments):
        output, suites = tmp_path / "out/coverage.json", [{"file": str(suite), "cases": cases}]
        status = main(send_request("coverage", suites=suites, output=str(output), **arguments)[0])
        results = json.loads(output.read_text())["coverage"] if status == 0 else None
        return results, "".join(capsys.readouterr())

    return run


def test_missing_classes_precede_the_pairs_that_they_do_not_imply(write_suite, request_coverage):
    (result,), text = request_coverage(write_suite(SUITE))
    lines = text.splitlines()
    assert lines[0].startswith("split: 3 cases; 13 of ")
    assert "    dtype = f16 | bf16 | s8 | s32" in lines[: lines.index("  missing pairs:")]
    assert lines[lines.index("  missing pairs:") + 1 :] == ["    dtype = u8, form = stacked"]
    assert {"context": {"dtype": "u8"}, "factor": "form", "classes": ["stacked"]} in result["gaps"]
    assert len(lines) < 20 < len(result["gaps"]) + 5


def test_an_engine_covers_only_the_selected_cases_that_it_accepted(write_suite, request_coverage):
    engines = {"some": ["mine/a", "mine/b"], "none": []}
    results, text = request_coverage(write_suite(SUITE), ["a", "c"], engines=engines, quiet=True)
    assert [(item["engine"], item["case_count"]) for item in results] == [
        (None, 2),
        ("some", 1),
        ("none", 0),
    ]
    missing = [item["gaps"][0]["classes"] for item in results]
    assert ["u8" in classes for classes in missing] == [False, True, True]
    assert text == ""


def test_a_suite_from_another_tool_is_skipped_and_an_invalid_one_is_an_error(
    write_suite, request_coverage
):
    suite = write_suite("# Written by another tool.\n")
    results, text = request_coverage(suite)
    assert results is None and "no [[cases]]" in text
    lock = {"format": 1, "source": hash_source(suite.read_bytes()), "cases": []}
    suite.with_suffix(".lock").write_text(json.dumps(lock))
    results, text = request_coverage(suite)
    assert results == [] and "left out of the coverage" in text
