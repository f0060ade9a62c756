"""The starter project, and the installed CMake package that it builds against."""

import pytest

# The user's own test program, which a faulty kernel's cases join.
OWN_TESTS = """
kernelgold_add_plugin(faulty engine.cpp faulty.cpp)
add_executable(own own.cpp)
target_link_libraries(own GTest::gtest_main)
kernelgold_add_tests(own ENGINE faulty SUITES ../three.toml OPTIONS --layout nchw)
kernelgold_add_tests(own ENGINE nowhere TIER smoke)
"""


def test_the_starter_passes_and_a_faulty_kernel_fails_in_the_users_own_tests(project):
    project("new-engine", "fast-conv")
    directory = project.directory / "fast-conv"
    assert len((directory / "engine.cpp").read_text().splitlines()) < 40
    lists = (directory / "CMakeLists.txt").read_text()
    lists = lists.replace("ENGINE fast-conv", "ENGINE fast-conv TIER smoke")
    (directory / "CMakeLists.txt").write_text(lists + OWN_TESTS)
    (directory / "faulty.cpp").write_text(
        (directory / "kernel.cpp").read_text().replace("] +=", "] =")
    )
    (directory / "own.cpp").write_text("#include <gtest/gtest.h>\nTEST(Own, Test) {}\n")

    run_command = type(project)(directory).run_command
    root = f"-Dkernelgold_ROOT={project('--prefix').strip()}"
    # The distribution's compiler, which may be older than kernelgold's: a plugin needs only C++20.
    compiler = "-DCMAKE_CXX_COMPILER=/usr/bin/g++"
    run_command("cmake", "-B", "build", "-GNinja", "-DCMAKE_BUILD_TYPE=None", compiler, root)
    run_command("cmake", "--build", "build")
    assert " passed, 0 failed, " in run_command("ctest", "--test-dir", "build", "--verbose")

    output = run_command("build/own", status=1)
    for line in (
        "OK ] Own.Test",
        "FAILED  ] faulty/three.conv/nchw",
        "SKIPPED ] faulty/three.pool/nchw",
        "reproduce: kernelgold check",
        "there is no engine 'nowhere'",
        "FAILED  ] nowhere/",
    ):
        assert line in output
    run_command("build/own", "--gtest_filter=Own.*")


def test_an_existing_directory_is_not_modified(project):
    (project.directory / "mine").mkdir()
    (project.directory / "mine/engine.cpp").write_text("my work")
    assert "mine: it already exists" in project("new-engine", "mine", status=2)
    assert [path.read_text() for path in (project.directory / "mine").iterdir()] == ["my work"]


@pytest.mark.parametrize("name", ["my engine", "a+b", "3x3", ".", "cpu", "test"])
def test_a_name_that_cannot_work_is_rejected(project, name):
    assert f"'{name}'" in project("new-engine", name, status=2)
    assert not (project.directory / name / "engine.cpp").exists()
