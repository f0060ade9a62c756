"""Seeded corruptions of files. Each is rejected by name or gives the intact file's result.

The slow tests are the same ones with more seeds.
"""

import random
import re
import subprocess

import pytest

GOLDEN = ".kernelgold/golden/three/conv.h5"
EXPECTATIONS = b"""engine = "reference"

[[supported]]
cases = ["three/*"]
dtype = "f32"

[[known_failure]]
reason = "none"
algorithm = "other*"
always = false
"""
SETTINGS = b"""layouts = ["nchw"]
timeout = 30.5
all_checks = false

[check]
jobs = 1
"""
NUMBERS = [b"0", b"-1", b"1e999", b"0.5", b"4294967296", b"9223372036854775807", b"null", b"[]"]

seeds = pytest.mark.parametrize(
    "seeds", [range(40), pytest.param(range(40, 1500), marks=pytest.mark.slow)], ids=["few", "many"]
)


def corrupt_bytes(contents, rng):
    """Corrupts the non-zero bytes at the start of the file, where its metadata is."""
    data = bytearray(contents)
    structure = [index for index, byte in enumerate(data[:8192]) if byte]
    for _ in range(rng.choice([1, 1, 4])):
        offset = min(rng.choice(structure) + rng.choice([0, 0, 1, 3]), len(data) - 1)
        data[offset] = rng.choice([0, 255, data[offset] ^ 1 << rng.randrange(8)])
    return bytes(data)


def corrupt_text(contents, rng):
    tokens = re.findall(rb'"[^"]*"|[\w.]+|.', contents, re.S)
    offset = rng.randrange(len(tokens))
    replacements = [b"", bytes([rng.randrange(256)]), rng.choice(tokens), rng.choice(NUMBERS)]
    tokens[offset] = rng.choice([*replacements, tokens[offset] * 2000])
    return b"".join(tokens)


def run_corruptions(project, name, corrupt, seeds, *options):
    path = project.directory / name
    original = path.read_bytes()
    call = [project.program, "check", "three.toml", "--engine", "reference", *options]
    for seed in seeds:
        path.write_bytes(corrupt(original, random.Random(seed)))
        process = subprocess.run(call, cwd=project.directory, capture_output=True, timeout=300)
        yield seed, process.returncode, process.stderr.decode(errors="replace")


@seeds
def test_a_corrupt_golden_is_never_a_kernel_failure(project, seeds):
    runs = list(run_corruptions(project, GOLDEN, corrupt_bytes, seeds, "--filter", "conv"))
    assert [it for it in runs if it[1] != 0 and not (it[1] == 2 and GOLDEN in it[2])] == []
    assert sum(status == 2 for _, status, _ in runs) > len(seeds) / 2


@seeds
def test_a_corrupt_lock_is_never_a_kernel_failure(project, seeds):
    runs = list(run_corruptions(project, "three.lock", corrupt_text, seeds))
    assert [it for it in runs if it[1] != 0 and not (it[1] == 2 and "three" in it[2])] == []
    assert sum(status == 2 for _, status, _ in runs) > len(seeds) / 2


@seeds
@pytest.mark.parametrize(
    ("name", "contents", "options"),
    [
        ("known.toml", EXPECTATIONS, ["--expectations", "known.toml"]),
        ("kernelgold.toml", SETTINGS, []),
    ],
    ids=["expectations", "settings"],
)
def test_a_corrupt_setting_is_followed_or_rejected(project, seeds, name, contents, options):
    (project.directory / name).write_bytes(contents)
    runs = list(run_corruptions(project, name, corrupt_text, seeds, *options))
    assert [it for it in runs if it[1] not in (0, 1) and not (it[1] == 2 and name in it[2])] == []
    assert sum(status == 2 for _, status, _ in runs) > len(seeds) / 2
