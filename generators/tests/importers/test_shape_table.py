import pytest

HEADER = "set,n,c,h,w,k,kh,kw,groups,stride_h,stride_w,pad_h,pad_w,out_h,out_w"
FIRST_ROW = "stem,2,4,9,8,6,3,1,2,2,1,1,0,5,8"
TABLE = f"{HEADER}\n{FIRST_ROW}\nhead,1,3,5,5,2,3,3,1,1,1,0,0,3,3\n"
NAMES = ["stem-conv-f32-2x4x9x8-k6-w3x1-g2-s2x1-p1x0", "head-conv-f32-1x3x5x5-k2-w3x3"]

EXPORT_FORMATS = {
    "clean": TABLE,
    "byte-order mark": "\ufeff" + TABLE,
    "CRLF": TABLE.replace("\n", "\r\n"),
    "CR": TABLE.replace("\n", "\r"),
    "semicolons": "sep=;\n" + TABLE.replace(",", ";"),
    "tabs": TABLE.replace(",", "\t"),
    "spaces": TABLE.replace(",", " , "),
    "letter case": TABLE.replace(HEADER, HEADER.upper().replace("_", " ")),
    "units": TABLE.replace(",h,w,", ",Height (px),Width (px),"),
    "blank rows": TABLE.replace("\n", "\n\n,,,\n"),
    "title": "Layers, by model; n and c vary,,\n\n" + TABLE,
    "empty columns": "".join(f",{line},,\n" for line in TABLE.splitlines()),
    "comments": f"{TABLE}# later\n{HEADER}\nTotal,3,7\n",
    "decimals": TABLE.replace(",9,8,", ',9.0,"8,00",').replace(",6,", ",6.00E+00,"),
}


@pytest.mark.parametrize("export_format", EXPORT_FORMATS)
def test_every_export_format_gives_the_same_cases(importer, export_format):
    importer.import_text("shapes.csv", EXPORT_FORMATS[export_format])
    assert list(importer.cases) == NAMES


def test_rows_of_every_operator_keep_their_names(importer):
    table = (
        "Layer,Shape,Filters,Kernel,Stride,Pad End,Kind,Sizes,Axis,Bias,Dtype,Count,GFLOPS\n"
        'conv/1,1x2x8x8,4,"(3, 1)",2,0x1,,,,no,F16,3,0.1\n'
        "pool,1x2x9,,3,,,Max,,,,,,\n"
        "pool,1x2x9,,3,,,Max,,,,,,\n"
        'cut,4x6,,,,,,"2,4",1,,,,\n'
    )
    output = importer.import_text("shapes.csv", table)
    assert "unknown columns: GFLOPS" in output and "has the same name: pool-2" in output
    assert importer.check_all_pass() == {"conv/1", "pool", "pool-2", "cut"}
    conv = importer.cases["conv/1"]
    assert [tensor.shape for tensor in conv.problem.tensors] == [
        (1, 2, 8, 8),
        (4, 2, 3, 1),
        (1, 4, 3, 5),
    ]
    assert (conv.settings["dtype"], conv.settings["count"]) == ("f16", 3)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (
            TABLE.replace("5,8\n", "5,9\n"),
            "line 2: y has shape [2, 6, 5, 9], expected [2, 6, 5, 8]",
        ),
        (TABLE.replace("stride_h", "strde_h"), "did you mean 'stride_h'"),
        (TABLE.replace("groups", "filters"), "'k' and 'filters' are both 'k'"),
        (TABLE.replace(",4,9,", ",1.000,9,"), "line 2: c: expected an integer"),
        (TABLE.replace(",4,9,", ",1.02E+03,9,"), "line 2: c: expected an integer"),
        (TABLE.replace(",4,9,", ",,9,"), "line 2: the row has no value for 'c'"),
        (TABLE.replace(",4,9,", ",5,9,"), "2 groups do not divide"),
        (TABLE[:-9], "line 3: the row has 11 cells"),
        (TABLE + FIRST_ROW.replace(",", ";"), "line 4: the row has 1 cells"),
        ('c,h,w,k,kernel,pad\n1,5,5,1,3,"1,0"', "'1,0' is ambiguous"),
        ("c,h,w,k,kernel,stride_h\n1,5,5,1,3,2", "no value for 'strides_w'"),
        (FIRST_ROW, "no header row"),
        (HEADER, "no case to import"),
        (TABLE.encode("utf-16"), "not UTF-8"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_errors_report_the_cause(importer, table, message):
    output = importer.import_text("shapes.csv", table, status=2)
    assert "shapes.csv: " in output and message in output
    assert importer.read_files() == {}
