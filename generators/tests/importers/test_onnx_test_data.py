import importlib
import re
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

PACKAGED_DATA = Path("/usr/share/libonnx-testdata/data")
OPERATORS = [
    "Conv",
    "ConvInteger",
    "QLinearConv",
    "MaxPool",
    "AveragePool",
    "LpPool",
    "GlobalAveragePool",
    "GlobalMaxPool",
    "GlobalLpPool",
    "Split",
]

# Some onnx releases publish an output for this test that ONNX Runtime does not reproduce.
OVERHANG_TEST = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"


@pytest.fixture
def packaged_data():
    if not PACKAGED_DATA.exists():
        pytest.skip("Debian's libonnx-testdata is not installed")
    return PACKAGED_DATA


def list_supported_tests(directory):
    """Returns the tests that contain a supported operator, excluding Lp pooling with p != 2."""
    names = set()
    for path in directory.glob("*/model.onnx"):
        for node in onnx.load(path).graph.node:
            powers = [attribute.i for attribute in node.attribute if attribute.name == "p"]
            if node.op_type in OPERATORS and powers in ([], [2]):
                names.add(path.parent.name)
    return names


def assert_all_imported_or_listed(importer, directory, min_count):
    output = importer(directory)
    expected = list_supported_tests(directory)
    if f"counts the overhang of ceil mode as padding: {OVERHANG_TEST}\n" in output:
        expected.remove(OVERHANG_TEST)
    assert len(expected) >= min_count
    assert importer.check_all_pass() == expected
    listed = set(re.findall(r"\w+", " ".join(re.findall("left out: .*", output))))
    assert {entry.name for entry in directory.iterdir()} - expected <= listed


@pytest.mark.parametrize(
    ("kind", "min_count"), [("node", 49), ("pytorch-converted", 43), ("pytorch-operator", 3)]
)
def test_packaged_cases_import_and_pass(importer, packaged_data, kind, min_count):
    assert_all_imported_or_listed(importer, packaged_data / kind, min_count)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_the_newest_node_cases_import_and_pass(importer, tmp_path):
    # The onnx package builds them in memory. Its loader would build every operator's.
    package = importlib.import_module("onnx.backend.test.case.node")
    for name in OPERATORS:
        if importlib.util.find_spec(module := f"{package.__name__}.{name.lower()}"):
            importlib.import_module(module)
    for case in package._NodeTestCases:
        directory = tmp_path / "node" / case.name / "test_data_set_0"
        directory.mkdir(parents=True)
        onnx.save(case.model, directory.parent / "model.onnx")
        for stem, arrays in zip(("input", "output"), case.data_sets[0], strict=True):
            for index, values in enumerate(arrays):
                tensor = numpy_helper.from_array(np.asarray(values))
                onnx.save_tensor(tensor, directory / f"{stem}_{index}.pb")
    assert_all_imported_or_listed(importer, tmp_path / "node", 60)


@pytest.mark.parametrize("name", ["test_Conv2d", "test_AvgPool1d", "test_GLU"])
@pytest.mark.parametrize(("factor", "status"), [(1.0002, 0), (1.01, 2)])
def test_published_outputs_are_checked_at_onnx_tolerance(
    importer, packaged_data, name, factor, status
):
    directory = shutil.copytree(
        packaged_data / "pytorch-converted" / name, importer.directory / name
    )
    path = directory / "test_data_set_0/output_0.pb"
    values = numpy_helper.to_array(onnx.load_tensor(path)).copy()
    values.flat[np.abs(values).argmax()] *= factor
    onnx.save_tensor(numpy_helper.from_array(values), path)
    output = importer(directory, status=status)
    if status:
        assert f"case '{name}'" in output and re.search(
            "mismatch|does not match the reference", output
        )
        assert importer.read_files() == {}
    else:
        assert list(importer.cases) == [name]


@pytest.mark.parametrize(
    ("last_value", "message"),
    [(5, "1 case"), (2.5, "counts the overhang"), (3, "1 of 2 values mismatch")],
)
def test_a_mismatch_is_skipped_only_for_a_counted_overhang(importer, last_value, message):
    directory = importer.directory / "ceil/test_data_set_0"
    directory.mkdir(parents=True)
    model = """<ir_version: 9, opset_import: ["" : 19]> g (float[1, 1, 3] x) => (float y) {
      y = AveragePool <kernel_shape = [2], strides = [2], ceil_mode = 1, count_include_pad = 1> (x)
    }"""
    onnx.save(onnx.parser.parse_model(model), directory.parent / "model.onnx")
    for stem, values in (("input", [1, 3, 5]), ("output", [2, last_value])):
        onnx.save_tensor(
            numpy_helper.from_array(np.float32([[values]])), directory / f"{stem}_0.pb"
        )
    assert message in importer(directory.parent, status=0 if last_value == 5 else 2)


@pytest.mark.parametrize("file", ["model.onnx", "test_data_set_0/input_0.pb"])
def test_the_error_names_a_truncated_file(importer, packaged_data, file):
    directory = shutil.copytree(
        packaged_data / "node/test_qlinearconv", importer.directory / "truncated"
    )
    (directory / file).write_bytes((directory / file).read_bytes()[:30])
    assert f"case 'truncated': {file}: not an ONNX" in importer(directory, status=2)


def test_a_directory_without_supported_layers_reports_the_reason(importer, packaged_data):
    output = importer(packaged_data / "node/test_convtranspose", status=2)
    assert "other operators: test_convtranspose" in output and "no case to import" in output
