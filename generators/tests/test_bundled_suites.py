import collections
import json

import h5py
import numpy as np
import pytest
import xxhash
from kernelgold_generators.fills import FILLS
from kernelgold_generators.golden import make_golden
from kernelgold_generators.lock import make_lock_entry, read_lock
from kernelgold_generators.operators import OPERATORS
from kernelgold_generators.scheduling import estimate_memory
from kernelgold_generators.suite import read_suite
from msgspec.structs import replace


@pytest.fixture(scope="module")
def suites(bundled_directory):
    return {path.stem: read_suite(path) for path in bundled_directory.glob("*.toml")}


def test_locks_list_the_cases_of_their_suites(suites):
    for suite in suites.values():
        lock = read_lock(suite.lock_path)
        assert lock.source_hash == suite.source_hash, suite.name
        cases = map(lock.pin_data, suite.cases)
        unhashed = [(name, replace(entry, hash="")) for name, entry in lock.entries.items()]
        assert unhashed == [(case.name, make_lock_entry(case, "")) for case in cases]


@pytest.mark.parametrize("is_slow", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_recomputed_hashes_match_the_locks(suites, is_slow):
    """Cases that need over 1 GiB are left to the `huge` step of ci/full."""
    actual, expected = {}, {}
    for suite in suites.values():
        lock = read_lock(suite.lock_path)
        for case in map(lock.pin_data, suite.cases):
            is_expensive = case.cost >= 10**8 or suite.name == "covering-triples"
            if is_expensive == is_slow and estimate_memory(case) <= 2**30:
                actual[suite.name, case.name] = make_golden(case).hash
                expected[suite.name, case.name] = lock.entries[case.name].hash
    assert actual
    assert actual == expected


def hash_golden_file(path):
    """Follows the definition in docs/golden-format.md."""
    with h5py.File(path) as file:
        assert file.attrs["format"] == 1
        digest = xxhash.xxh3_128(file.attrs["case"])
        case = json.loads(file.attrs["case"])
        for group, side in () if "invalid" in case else (("inputs",) * 2, ("expected", "outputs")):
            for tensor in case["problem"][side]:
                dataset = file[group][tensor["name"]]
                assert list(dataset.shape) == tensor["shape"]
                assert dataset.size == 0 or dataset.id.get_offset() % 64 == 0
                digest.update(dataset[...].tobytes())
    return digest.hexdigest()


def test_the_committed_goldens_are_the_smoke_tier(suites, bundled_directory):
    locked = {
        bundled_directory / "smoke" / suite.name / f"{name}.h5": entry.hash
        for suite in suites.values()
        for name, entry in read_lock(suite.lock_path).entries.items()
        if entry.tier == "smoke"
    }
    assert {
        path: hash_golden_file(path) for path in bundled_directory.glob("smoke/*/*.h5")
    } == locked
    assert sum(path.stat().st_size for path in locked) < 2_000_000


def test_the_published_numbers_are_reproduced(suites):
    cases = suites["published-vectors"].cases
    assert collections.Counter(case.problem.op for case in cases) == {"pool": 6, "split": 3}
    for case in cases:
        for tensor, actual in zip(case.problem.outputs, make_golden(case).expected, strict=True):
            published = np.float32(case.settings[f"{tensor.name}.values"])
            tolerance = case.settings.get("tolerance", 0)
            np.testing.assert_allclose(actual.ravel(), published, rtol=0, atol=tolerance)


def test_arm_large_conv_has_the_published_totals(suites):
    problems = [case.problem for case in suites["arm-large-conv"].cases]
    assert len(problems) == 85
    assert round(sum(map(OPERATORS["conv"].count_flops, problems)) / 1e9) == 157
    assert round(sum(problem.outputs[0].size for problem in problems) / 1e6) == 189


def test_arm_pool_has_every_combination(suites):
    cases = suites["arm-pool"].cases
    rows = [5 * 3 * 3 * 2 * 2 * 2, 3 * 3 * 3 * 4 * 2, 5 * 2 * 2 * 2, 2 * 2 * 2 * 3, 2]
    assert len(cases) == sum(rows) + 3 + 9 + 3
    assert [case.name.split("-")[1] for case in cases if case.violated_rule] == list("13457")


def test_the_small_suites_use_every_key_type_rank_and_fill(suites):
    fills = set()
    for op, operator in OPERATORS.items():
        cases = [case for case in suites[op].cases if not case.violated_rule]
        assert {key for case in cases for key in case.settings} >= operator.suite_keys.keys()
        assert {case.settings["dtype"] for case in cases} >= {"f32", "f16", "bf16", "u8", "s8"}
        assert {len(case.settings["shape"]) for case in cases} >= {3, 4, 5}
        fills |= {case.fill for case in cases}
    assert fills | {case.fill for case in suites["fast-paths"].cases} == FILLS.keys()
