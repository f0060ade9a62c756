import re

import h5py
import numpy as np

TAIL = """
[[cases]]
name = "tail"
op = "conv"
shape = [2, 3, 6, 7]
filters = 19
window = 3
"""


def test_the_bundled_cases_catch_every_fault_and_pass_the_correct_kernel(project):
    output = project("selftest", "edge-cases", "covering")
    caught, faults, by_allclose = map(
        int, re.search(r"Caught (\d+) of (\d+) .* catches (\d+)", output).groups()
    )
    assert caught == faults > 80
    assert 0 < by_allclose < faults
    assert int(re.search(r"diagnosis names (\d+)", output)[1]) >= 0.8 * faults
    project("check", "edge-cases", "--engine", project.faulty)


def test_selftest_fails_when_a_fault_is_missed(project):
    output = project("selftest", "three.toml", "--fault", "channel-tail,one-*", status=1)
    assert re.search(r"channel-tail .* missed +NOTHING", output)
    assert "did you mean 'one-lane'" in project("selftest", "--fault", "one-lame", status=2)


def test_a_failure_has_its_pattern_heat_map_and_output(project):
    (project.directory / "tail.toml").write_text(TAIL)
    project("generate", "tail.toml")
    engine = f"{project.faulty}:channel-tail"
    output = project("check", "tail.toml", "--engine", engine, "--layout", "nhwc", status=1)
    failure = project.read_by_case()["tail"]["failure"]
    assert failure["pattern"] == "only in the channel tail (16 to 18)"
    assert failure["pattern"] in output
    assert failure["heat_map"]["rows"] == "channel"
    has_mismatch = np.array(failure["heat_map"]["values"]).max(axis=1) > 1
    assert np.flatnonzero(has_mismatch).tolist() == [16, 17, 18]

    with h5py.File(project.directory / "kernelgold-out" / failure["actual_file"]) as saved:
        actual = saved["actual/y"][:]
        with h5py.File(saved.attrs["golden"]) as golden:
            expected = golden["expected/y"][:]
    assert actual[tuple(failure["worst"]["index"])] == failure["worst"]["actual"]
    np.testing.assert_allclose(actual[:, :16], expected[:, :16], atol=1e-5)
