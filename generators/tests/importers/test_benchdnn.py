import pytest
from kernelgold_generators.case import make_case

SMALL_CONV = "mb1ic2iw5oc2kw3"


def get_automatic_names(importer):
    """Returns each case's automatic name, which encodes all of its keys."""
    return {
        name: make_case({key: v for key, v in case.settings.items() if key != "name"}).name
        for name, case in importer.cases.items()
    }


@pytest.mark.parametrize(
    ("descriptor", "problem", "output_extents"),
    [
        ("ic3ih9oc4kh3", "conv-f32-2x3x9x9-k4-w3x3", (7, 7)),
        ("kw3_oc4_iw9_ic3_mb1_pw1", "conv-f32-1x3x9-k4-w3-p1", (9,)),
        ("ic2id4oc2od4kd3", "conv-f32-2x2x4x4x4-k2-w3x3x3-p1x1x1", (4, 4, 4)),
        ("g2ic4ih9iw8oc6kh3kw1sh2dh1", "conv-f32-2x4x9x8-k6-w3x1-g2-s2x1-d2x1", (3, 8)),
        ("ic3ih16oc4oh8kh7sh2ph3", "conv-f32-2x3x16x16-k4-w7x7-s2x2-p3x3", (8, 8)),
        ("ic3ih8oh4kh3sh2", "pool-f32-2x3x8x8-max-w3x3-s2x2-pe1x1", (4, 4)),
        ("ic3iw8oc2ow4kw1sw2", "conv-f32-2x3x8-k2-w1-s2", (4,)),
        ("ic3ih6kh2dh1dw1", "pool-f32-2x3x6x6-max-w2x2-d2x2", (4, 4)),
    ],
)
def test_omitted_entries_are_deduced(importer, descriptor, problem, output_extents):
    assert "note" not in importer.import_text("shapes", descriptor)
    assert get_automatic_names(importer) == {descriptor: problem}
    assert importer.cases[descriptor].problem.outputs[0].shape[2:] == output_extents


def test_negative_padding_crops_the_input_with_a_note(importer):
    assert "negative padding" in importer.import_text("shapes", "ic1iw10oc1ow3kw3sw2pw0")
    (case,) = importer.cases.values()
    assert [case.problem.inputs[0].shape, case.problem.outputs[0].shape] == [(2, 1, 7), (2, 1, 3)]


def test_options_persist_through_nested_files_until_reset(importer):
    (importer.directory / "inner").write_text(f'{SMALL_CONV}n"net:a/b*3" # comment\n--mb=3')
    batch = f"""--conv --stag=abx
        --dt=f32,\\
             u8:s8:s32 --dir=FWD_I --batch=inner
        --dt=bf16 --bia-dt=f32 --attr-post-ops=clip:0:6 {SMALL_CONV}nlater
        --reset {SMALL_CONV}nplain
        --pool --alg=avg_np,pooling_avg_include_padding ic1iw4kw3pw1npool
    """
    output = importer.import_text("outer", batch)
    assert get_automatic_names(importer) == {
        "net:a/b": "conv-f32-1x2x5-k2-w3-nobias",
        "net:a/b-u8-y_s32": "conv-u8-1x2x5-k2-w3-nobias-y_s32",
        "later": "conv-bf16-3x2x5-k2-w3-clamp-0x6",
        "plain": "conv-f32-1x2x5-k2-w3",
        "pool": "pool-f32-2x1x4-average-w3-p1",
        "pool-counted": "pool-f32-2x1x4-average-w3-p1-counted",
    }
    assert importer.cases["net:a/b"].settings["count"] == 3
    assert "--stag" in output and "the bias is bf16, not f32: later" in output
    assert importer.check_all_pass() == importer.cases.keys()


@pytest.mark.parametrize(
    ("option", "reason"),
    [
        ("--dir=BWD_W", "not a forward pass"),
        ("--dt=u8:s8:f32", "conv with --dt=u8:s8:f32 is unsupported"),
        ("--attr-post-ops=relu:0.1", "--attr-post-ops=relu:0.1 is not"),
        ("--attr-scales=dst:common:2", "require an 8-bit dtype, not f32"),
        ("--match=.*kept.*", "does not match"),
        ("--deconv", "--deconv is unsupported"),
    ],
)
def test_unsupported_descriptors_are_listed_as_skipped(importer, option, reason):
    output = importer.import_text("shapes", f"{SMALL_CONV}nkept {option} {SMALL_CONV}nother")
    assert list(importer.cases) == ["kept"]
    assert any(reason in line and line.endswith("other") for line in output.splitlines())


def test_including_a_file_again_with_another_layout_adds_no_case(importer):
    (importer.directory / "inner").write_text(f"{SMALL_CONV}na {SMALL_CONV}na")
    importer.import_text(
        "outer", "--stag=abx --batch=inner --stag=axb --batch=inner", "--batch", "4"
    )
    assert get_automatic_names(importer) == dict.fromkeys(["a", "a-2"], "conv-f32-4x2x5-k2-w3")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("ic2iw5oc2", "kw is missing"),
        ("ic2iw5oc2kw3sw0", "sw is 0"),
        ("ic2iw5oc2kw3qw1", "unknown descriptor field at 'qw1'"),
        ("ic2id5ih5kd1kh1", "both h and w"),
        (f'{SMALL_CONV}n"two words"', "cannot contain spaces"),
        ("n,c,h,w", "must end in .csv"),
        ("--mb=two", "expected non-negative integers"),
        ("--batch=absent", "no batch file 'absent'"),
        ("--batch=shapes", "includes itself"),
    ],
)
def test_errors_report_the_line_number(importer, line, message):
    output = importer.import_text("shapes", f"{SMALL_CONV}\n{line}\n", status=2)
    assert "shapes: line 2: " in output and message in output
    assert importer.read_files() == {}


def test_an_oversized_option_product_is_rejected(importer):
    values = ",".join(["1"] * 200)
    batch = f"--mb={values} --dt={values} --dir={values} {SMALL_CONV}"
    assert "over 2,000,000" in importer.import_text("shapes", batch, status=2)


def test_too_many_descriptors_are_rejected_before_parsing(importer):
    assert "100,001 descriptors; the limit is 100,000" in importer.import_text(
        "many", "nonsense\n" * 100_001, status=2
    )
