import numpy as np
import pytest
from kernelgold_generators.errors import InputError
from kernelgold_generators.golden import make_golden
from kernelgold_generators.suite import read_suite
from kernelgold_generators.suite_writer import format_suite_entry

HEADER = '[defaults]\nop = "pool"\nkind = "max"\nshape = [1, 2, 8]\nwindow = 2\n'
ENTRY = HEADER + "[[cases]]\n"
PREFIX = "pool-f32-1x2x8-max-"


@pytest.mark.parametrize(
    ("entry", "names"),
    [
        ("each.window = [2, 3]\neach.strides = [1, 2]", "w2 w2-s2 w3 w3-s2"),
        ("zip.window = [2, 3]\nzip.strides = [1, 2]", "w2 w3-s2"),
        ("zip = [{ each.window = [2, 3] }, [{}, { pads = 1 }]]", "w2 w3-p1"),
        ("columns = ['window', 'pads']\nrows = [[3, 1], [4, 0]]", "w3-p1 w4"),
        ("product = [['a', { seed = 1 }]]\n[sets]\na = [{}, { pads = 1 }]", "w2 w2-p1 w2-seed1"),
        ("pads_begin = [1]\npads_end = 1\nstrides = [1]\nfill = 'signed'", "w2-p1"),
        ("y.shape = [1, 2, 9]\ninvalid = true", "w2-y_1x2x9-invalid"),
    ],
)
def test_sets_expand_to_named_cases(write_suite, entry, names):
    cases = read_suite(write_suite(ENTRY + entry)).cases
    assert [case.name for case in cases] == [PREFIX + name for name in names.split()]


ONE_TO_100 = list(range(1, 101))
NESTED_SETS = "".join(f"s{level} = 's{level + 1}'\n" for level in range(30))


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("stride = 2", "unknown pool key 'stride'; did you mean 'strides'?"),
        ("Strides = 2", "did you mean 'strides'?"),
        ("filters = 2", "unknown pool key 'filters'"),
        ("z.shape = [1]", "unknown tensor 'z'"),
        ("y.scale = 1", "did you mean 'scales'?"),
        ("strides = 1.5", "strides: expected an integer, not 1.5"),
        ("dtype = 'float'", "expected one of f32, f16"),
        ("zip.window = [1, 2]\nzip.strides = [1]", "window has 2, strides has 1"),
        ("columns = ['window']\nrows = [[1], [1, 2]]", "row 2 has 2 values for 1 columns"),
        ("each.window = 3", "each.window: the value must be a list, not 3"),
        ("each.window = []", "produces no cases"),
        ("window = 2\neach.window = [3]", "'window' is set twice"),
        ("window = 9", "a window over 9 cells does not fit in 8"),
        ("pads = 2", "a window holds no input"),
        ("y.shape = [1, 2, 8]", "y must be f32 [1, 2, 7], not f32 [1, 2, 8]"),
        ("invalid = true", "violates no rule"),
        ("fill = 'ties'", "fill 'ties' does not apply"),
        ("x.values = [1, 2]", "x.values has 2 numbers, not 16"),
        ("x.values = [[1, 2], [3]]", "rows of equal length"),
        ("each.strides = [1, [1]]", "duplicate name 'pool-f32-1x2x8-max-w2'"),
        ("shape = [1, 100000, 100000]", "the limit is 2^33"),
        (
            f"each.seed = {ONE_TO_100}\neach.pads = {ONE_TO_100}\neach.count = {ONE_TO_100}",
            "1,000,000 cases",
        ),
        ("product = ['smal']\n[sets]\nsmall = {}", "did you mean 'small'?"),
        ("product = ['a']\n[sets]\na = ['b']\nb = 'a'", "set 'a' contains itself"),
        ("product = ['s0']\n[sets]\n" + NESTED_SETS, "nested more than 16 deep"),
    ],
)
def test_an_error_reports_the_file_the_entry_and_the_cause(write_suite, entry, cause):
    path = write_suite(ENTRY + "name = 'first'\n[[cases]]\n" + entry)
    with pytest.raises(InputError) as error:
        read_suite(path)
    assert str(error.value).startswith(f"{path}: entry 2 (line 8): ")
    assert cause in str(error.value)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ("", "the suite has no [[cases]]"),
        ("[defaults]\neach.seed = [1]", "put 'each' in a set"),
        ("[cases]", "write [[cases]]"),
        ("[[Cases]]", "did you mean 'cases'?"),
        ("My suite\n" + ENTRY, "line 1"),
        (ENTRY + "pads = [1; 1]", "line 7"),
        (ENTRY.encode("utf-16"), "not UTF-8"),
        ("cases = " + "[" * 5000, "nested too deeply"),
    ],
    ids=range(8),
)
def test_a_malformed_suite_file_is_rejected(write_suite, contents, cause):
    with pytest.raises(InputError, match=r"mine\.toml: ") as error:
        read_suite(write_suite(contents))
    assert cause in str(error.value)


def test_line_endings_whitespace_and_letter_case_are_ignored(write_suite):
    clean = read_suite(write_suite(ENTRY))
    crlf = read_suite(write_suite(ENTRY.replace("\n", "\r\n")))
    assert crlf.source_hash == clean.source_hash
    for text in ("\ufeff" + ENTRY, ENTRY.replace("\n", " \n\n"), ENTRY.replace('"max"', '"Max"')):
        assert read_suite(write_suite(text)).cases == clean.cases == crlf.cases


def test_formatted_entries_round_trip(write_suite, bundled_directory):
    for name in ("conv", "pool", "split", "published-vectors"):
        cases = read_suite(bundled_directory / f"{name}.toml").cases
        text = "".join(format_suite_entry(case.settings) for case in cases)
        assert read_suite(write_suite(text)).cases == cases


def test_file_names_are_sanitized_and_unique(write_suite):
    names = ["../up", "a/b", "a_b", "n" * 300]
    cases = read_suite(write_suite(ENTRY + f"each.name = {names}")).cases
    file_names = {case.file_name for case in cases}
    assert len(file_names) == 4
    assert all("/" not in file and file[0] != "." and len(file) < 200 for file in file_names)


X = np.arange(16, dtype=np.float32).reshape(1, 2, 8)


def make_golden_from_file(write_suite, tmp_path, **arrays):
    np.savez(tmp_path / "data.npz", **arrays)
    return make_golden(read_suite(write_suite(ENTRY + "tensors = 'data.npz'")).cases[0])


def test_tensors_are_read_from_a_file(write_suite, tmp_path):
    golden = make_golden_from_file(write_suite, tmp_path, x=X, y=X[..., 1:])
    np.testing.assert_array_equal(golden.inputs[0], X)
    np.testing.assert_array_equal(golden.expected[0], X[..., 1:])


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"x": X, "y": X[..., :-1]}, r"y\[0, 0, 0\] is published as 0, but the reference gives 1"),
        ({"x": X[0]}, r"x has shape \[2, 8\], not \[1, 2, 8\]"),
        ({"x": X / np.float64(3)}, "f32 cannot represent"),
        ({"input": X}, "unknown tensor 'input'"),
        ({"x": X.astype(object)}, "not a readable .npz"),
        ({}, "x has no values"),
    ],
)
def test_an_invalid_tensor_file_is_rejected(write_suite, tmp_path, arrays, cause):
    with pytest.raises(InputError, match=cause):
        make_golden_from_file(write_suite, tmp_path, **arrays)


def test_too_many_entries_are_rejected_before_parsing(write_suite):
    with pytest.raises(InputError, match="the limit is 100,000"):
        read_suite(write_suite("[[cases]]\n" * 100_001 + "not TOML"))


def test_an_oversized_dilated_window_is_rejected(write_suite):
    entry = "op = 'conv'\nshape = [1, 1, 4, 4]\nfilters = 1\nwindow = 3\nauto_pad = 'same_upper'\n"
    with pytest.raises(InputError, match=r"dilated window spans [0-9,]+ elements"):
        read_suite(write_suite(f"[[cases]]\n{entry}dilations = 99999999999"))
