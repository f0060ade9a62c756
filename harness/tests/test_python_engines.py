import signal
import subprocess
import time
from pathlib import Path

import pytest

NUMPY_ENGINE = Path(__file__).parents[2] / "src/examples/numpy_engine.py"

# A correct split that first executes the test's `action`.
ENGINE = """
import numpy as np
import kernelgold_engine as kg

class Mine(kg.Engine):
    variants = ("fast",)

    def split(self, op):
        def kernel(x, *outputs):
            {action}
            return np.split(x, 2, op.axis)
        return kg.Function(kernel, kg.Declaration({declared}))
"""


def write_engine(project, action="pass", declared=""):
    (project.directory / "mine.py").write_text(ENGINE.format(action=action, declared=declared))


def run_check(project, *arguments, command="check", engine="mine.py", status=0):
    options = ["--engine", engine, "--layout", "nhwc", "--jobs", 1, *arguments]
    return project(command, "three.toml", *options, status=status)


def test_the_numpy_example_passes_every_type_and_layout(project):
    project("check", "--tier", "smoke", "--engine", NUMPY_ENGINE, "--jobs", 1)
    passed = [entry for entry in project.read_json()["results"] if entry["status"] == "pass"]
    assert {entry["engine"] for entry in passed} == {"numpy"}
    assert {entry["op"] for entry in passed} == {"split", "pool", "conv"}
    assert {entry["dtype"] for entry in passed} >= {"f32", "f16", "bf16", "u8"}
    assert any(entry.get("invalid") for entry in passed)


def test_a_kernel_sees_the_guarded_buffers_themselves_and_is_timed(project):
    write_engine(
        project,
        "assert not (x.flags.owndata or x.flags.writeable) and outputs[0].flags.writeable; "
        "assert x.shape == (2, 6, 5) and x.transpose(op.x.axis_order).flags.c_contiguous",
        "algorithm='views', alignment=np.int64(64)",
    )
    run_check(project, "--budget", 0.01, command="bench", engine="mine.py:fast")
    results = project.read_by_case()
    assert results["conv"]["message"] == "no convolution"
    assert (results["split"]["engine"], results["split"]["variant"]) == ("mine", "fast")
    assert results["split"]["plan"]["algorithm"] == "views" and results["split"]["time_ns"] > 0


@pytest.mark.parametrize(
    ("action", "status", "message", "output"),
    [
        ("return np.split(x[:, ::-1], 2, 1)", "fail", "do not match", ""),
        ("return [x[:, :1], x[:, 3:]]", "fail", "returned float32[2, 1, 5]", ""),
        ("print('so far'); 1 / 0", "fail", "ZeroDivisionError", "so far"),
        ("raise SystemExit(0)", "fail", "SystemExit", 'mine.py", line 10, in kernel'),
        ("x[0] = 0", "fail", "read-only", "x[0] = 0"),
        (
            "np.lib.stride_tricks.as_strided(x, (5000,), (4,)).sum()",
            "crash",
            "of x, which has 240 bytes",
            'mine.py", line 10 in kernel',
        ),
    ],
)
def test_a_fault_is_caught_with_its_traceback(project, action, status, message, output):
    write_engine(project, action)
    run_check(project, status=1)
    result = project.read_by_case()["split"]
    assert result["status"] == status and message in result["message"]
    engine_output = result["failure"].get("output", "")
    assert output in engine_output and 'bridge.py", line' not in engine_output.split("Fatal")[0]


def test_a_misspelt_declaration_names_the_choices(project):
    write_engine(project, declared="algorithm_class='Winograd'")
    assert "none of direct, winograd, fft" in run_check(project, status=1)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import no_such_library", "unavailable: No module named 'no_such_library'"),
        ("def broken(:", "SyntaxError"),
        ("answer = 42", "must hold one subclass of Engine"),
    ],
)
def test_a_file_that_does_not_load_says_why(project, source, message):
    (project.directory / "mine.py").write_text(source)
    assert message in run_check(project, status=2)


def test_a_saved_file_may_have_a_byte_order_mark_and_import_sibling_modules(project):
    write_engine(project)
    text = "from mine import Mine\r\nclass Other(Mine):\r\n    name = 'othér'\r\n"
    (project.directory / "other.py").write_text(text, "utf-8-sig")
    run_check(project, engine="other.py")
    assert project.read_by_case()["split"]["engine"] == "othér"
    assert "did you mean 'fast'" in run_check(project, engine="other.py:fats", status=2)


def test_a_hanging_worker_exits_with_the_harness(project, wait_for_exit):
    write_engine(
        project,
        "import os, time; open('new', 'w').write(str(os.getpid())); os.rename('new', 'pid'); "
        "time.sleep(600)",
    )
    command = [project.program, "check", "three.toml", "--engine", "mine.py"]
    with subprocess.Popen(command, cwd=project.directory) as harness:
        while not (project.directory / "pid").exists():
            assert harness.poll() is None
            time.sleep(0.02)
        harness.send_signal(signal.SIGKILL)
    wait_for_exit((project.directory / "pid").read_text())
