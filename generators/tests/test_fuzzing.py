"""Seeded mutations of each text format: each is parsed, or rejected with an InputError."""

import random
import re
from contextlib import suppress

import pytest
from kernelgold_generators.errors import InputError
from kernelgold_generators.golden import make_golden
from kernelgold_generators.importers.benchdnn import read_batch_file
from kernelgold_generators.importers.shape_table import read_shape_table
from kernelgold_generators.importers.suite_builder import SuiteBuilder
from kernelgold_generators.suite import read_suite
from kernelgold_generators.suite_writer import format_suite_entry

pytestmark = [
    pytest.mark.filterwarnings("error"),
    pytest.mark.parametrize("rounds", [300, pytest.param(4000, marks=pytest.mark.slow)]),
]

SUITES = [
    """[defaults]
op = "conv"
[sets]
types = [{ dtype = "f16" }, { dtype = "u8", per_channel = true, x.scales = 0.5, y.zero_points = 3 }]
[[cases]]
product = ["types"]
zip.shape = [[1, 4, 6, 6], [2, 2, 5]]
zip.groups = [2, 1]
filters = 2
window = 3
pads = 1
dilations = 1
clamp = [0, 6.5]
""",
    """[[cases]]
op = "pool"
shape = [1, 1, 4]
columns = ["kind", "window", "strides", "rounding"]
rows = [["average", 2, 1, "floor"], ["max", [3], 2, "ceil"]]
x.values = [1, 2, 4, 8.5]
tolerance = 0.5
count = 2
""",
    """cases = [
{ op = "split", shape = [2, 6], axis = 1, each.parts = [2, 3], label = "b", seed = 1 },
{ op = "split", dtype = "s8", shape = [2, 6], axis = -1, sizes = [2, 4] },
{ op = "split", shape = [5], parts = 2, y0.shape = [3], invalid = true },
]
""",
]
TABLE = """Layers
name,n,c,h,w,k,kh,kw,stride,pad,kind,bias,dtype,groups,oh,ow,parts
stem,1,4,9,9,4,3,3,2x1,1,,yes,f16,2,5,9,
"a, b",1,4,8,8,,3,3,2,"(1, 1)",max,,u8,,,,
cut,2,4,8,8,,,,,,,,,,,,2
"""
BATCH = """# A comment
--dt=f32,u8:s8:u8 --mb=1,2 --dir=FWD_I --attr-post-ops=clip:0:6.5 --match=c+
g2ic4ih8oc4oh4kh3sh2ph1dh0n"net:a*3" --reset --cfg=u8s8s32 --attr-scales=wei:per_oc \\
mb1ic2iw5oc2kw3 --reset --pool --alg=avg_np,max ic1id4ih4iw4kd2kh2kw3pw1npool
"""
EDGE_TOKENS = [
    *("0", "1", "2", "3", "7", "-1", "4097", "99999999999", str(2**63), "9" * 5000, "1e39", "0.5"),
    *("nan", "inf", "true", "1979-05-27", '""', '"x"', '"\\u0000"', "[]", "[[]]", "[1, [2]]", "{}"),
    *("{ a = 1 }", "[1, 1, 1, 1]", "", "\n", "\r", "\0", "é", "²", "İ", "\U000e0001", "\\", '"'),
    *("(", "*", "{99999999999}", ",", ";", "#", "--batch=", "global", "auto_pad", "tensors"),
]


def iter_mutations(texts, rounds):
    rng = random.Random(rounds)
    for _ in range(rounds):
        tokens = re.findall(r'\d+|"\w+"|[^\W\d]+|\[\d\]|.|\n', rng.choice(texts))
        words = [index for index, token in enumerate(tokens) if token[-1].isalnum() or token[1:]]
        numbers = [index for index in words if tokens[index].isdigit()]
        for _ in range(rng.choice((1, 1, 2, 3))):
            index = rng.choice(words) if rng.random() < 0.8 else rng.randrange(len(tokens))
            choices = rng.choice((EDGE_TOKENS, [tokens[other] for other in words]))
            if numbers and rng.random() < 0.6:  # Most likely to stay valid.
                index, choices = rng.choice(numbers), EDGE_TOKENS[:8]
            tokens[index] = rng.choice(choices)
        yield "".join(tokens)[: None if rng.random() < 0.95 else rng.randrange(200)]


def assert_round_trip(cases, write_suite):
    """Parsed cases survive a round trip through a suite file, and generate without a crash."""
    text = "".join(format_suite_entry(case.settings) for case in cases)
    reparsed = read_suite(write_suite(text, "reparsed")).cases
    assert [(c.name, c.data_key) for c in reparsed] == [(c.name, c.data_key) for c in cases]
    for case in (case for case in cases if case.cost < 10**5):
        with suppress(InputError):
            make_golden(case)


def test_mutated_suites_are_parsed_or_rejected(write_suite, rounds):
    rejection_count = 0
    for text in iter_mutations(SUITES, rounds):
        path = write_suite(text)
        try:
            cases = read_suite(path).cases
        except InputError as error:
            assert str(error).startswith(f"{path}: ")
            rejection_count += 1
        else:
            assert_round_trip(cases, write_suite)
    assert 0 < rejection_count < 0.95 * rounds


@pytest.mark.parametrize(
    ("reader", "sample"), [(read_shape_table, TABLE), (read_batch_file, BATCH)], ids="tb"
)
def test_mutated_tables_and_batch_files_are_parsed_or_rejected(
    write_suite, tmp_path, reader, sample, rounds
):
    import_count = 0
    for text in iter_mutations([sample], rounds):
        builder = SuiteBuilder(tmp_path, "mine", tmp_path)
        try:
            reader(write_suite(text), builder, None)
        except InputError:
            continue
        if builder.cases:
            assert_round_trip(list(builder.cases.values()), write_suite)
            import_count += 1
    assert 0.05 * rounds < import_count < rounds


def test_mutated_locks_are_repaired_or_left_unchanged(write_suite, generate, rounds):
    suite = write_suite(SUITES[1])
    lock = suite.with_suffix(".lock")
    generate(suite)
    valid_text, statuses = lock.read_text(), set()
    for text in iter_mutations([valid_text], rounds // 3):
        lock.write_bytes(text.encode())
        status, output = generate(suite, "update")
        statuses.add(status)
        if status:
            assert output.startswith(f"kernelgold: {lock}: ")
        if lock.read_bytes() == text.encode():
            continue
        assert status == 0
        if lock.read_text() != valid_text:
            # An entry that has lost its `bits` is a valid one of the earlier data.
            assert text.count('"bits": 24') < valid_text.count('"bits": 24')
            assert generate(suite, "check")[0] == 0
    assert statuses == {0, 2}
