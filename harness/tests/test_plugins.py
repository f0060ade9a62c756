"""Plugins that were built separately: compatible ones must load, and others must say why not."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from kernelgold_engine import Declaration

VERSION_1 = Path(__file__).with_name("version_1")
CURRENT_HEADER = Path(__file__).parents[2] / "src/kernelgold/plugin.h"


# Loads a plugin with a plugin.h that has one more callback than the plugin's.
NEWER_LOADER = """
#include "kernelgold/load_engine.cpp"
int main(int, char** argv) {
  const kg_plugin plugin = kernelgold::load_plugin(argv[1]);
  const auto engine = kernelgold::open_engine(plugin, {});
  const bool is_extended = plugin.size < sizeof(kg_plugin) && plugin.appended == nullptr;
  return is_extended && engine->info().library == "plain C" ? 0 : 1;
}
"""


def build_plugin(project, *flags, source=VERSION_1 / "plugin.c", name="plain.so"):
    command = ["cc", "-shared", "-fPIC", "-o", name, source, *flags]
    subprocess.run(command, cwd=project.directory, check=True)
    return name


def read_load_error(project, plugin):
    return project("check", "three.toml", "--engine", plugin, status=2)


def parse_members(header):
    """The fields of each struct and the values of each enum, in order."""
    text = re.sub(r"/\*.*?\*/|\s", "", header.read_text(), flags=re.DOTALL)
    return {
        name: body.rstrip(";").split(";" if kind == "struct" else ",")
        for kind, name, body in re.findall(r"(struct|enum)(kg_\w+)\{(.*?)\}", text)
    }


def test_the_interface_has_only_grown_at_the_end():
    released, current = parse_members(VERSION_1 / "interface.h"), parse_members(CURRENT_HEADER)
    assert len(released) == 14
    assert {name: current[name][: len(old)] for name, old in released.items()} == released


def test_a_version_1_plugin_in_plain_c_passes(project):
    project("check", "three.toml", "--engine", f"{build_plugin(project)}:rows", "--layout", "nchw")
    assert project.read_statuses() == {
        "conv": "unsupported",
        "pool": "unsupported",
        "split": "pass",
    }
    split = project.read_by_case()["split"]
    assert (split["engine"], split["variant"]) == ("plain", "rows")
    declared = {"algorithm": "memcpy", "workspace_bytes": 48, "modifies_input": True}
    assert split["plan"].items() >= declared.items()
    assert project.read_json()["context"]["engines"][0]["library"] == "plain C"


def test_a_version_1_plugin_loads_after_a_callback_is_appended(project):
    header = shutil.copytree(CURRENT_HEADER.parent, project.directory / "kernelgold") / "plugin.h"
    callback = "int32_t (*appended)(kg_plan*);\n} kg_plugin;"
    header.write_text(header.read_text().replace("} kg_plugin;", callback))
    (project.directory / "loader.cpp").write_text(NEWER_LOADER)
    project.run_command("/usr/bin/g++", "-std=c++20", "-I.", "loader.cpp", "-o", "loader")
    project.run_command("./loader", f"./{build_plugin(project)}")


def test_python_declares_the_fields_of_the_c_interface():
    c_fields = parse_members(CURRENT_HEADER)["kg_declaration"][1:]
    c_names = {re.sub(r"^(constchar\*|\w+?_t)|\[3]$", "", field) for field in c_fields}
    assert c_names == vars(Declaration()).keys()


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("-DVERSION=99", "plain.so has interface version 99, and this kernelgold needs 1"),
        ("-DENTRY=other", "plain.so does not export the symbol kernelgold_plugin"),
        ("-DCOPY=fast_copy", "plain.so needs the symbol fast_copy, which none of its libraries"),
        ("-DCOPY=_ZN4mine4copyEPv", "plain.so needs the symbol mine::copy(void*), which"),
    ],
)
def test_a_broken_plugin_is_explained(project, flag, message):
    assert message in read_load_error(project, build_plugin(project, flag))


def test_a_missing_library_is_named(project):
    library = build_plugin(project, "-DENTRY=fast_copy", name="libmine.so")
    plugin = build_plugin(project, "-DCOPY=fast_copy", "-L.", "-lmine")
    (project.directory / library).unlink()
    assert "plain.so needs the library libmine.so, which was not found" in read_load_error(
        project, plugin
    )


def test_a_file_that_is_not_a_library_is_rejected(project):
    assert "three.toml: invalid ELF header" in read_load_error(project, "three.toml")
