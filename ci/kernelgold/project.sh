# shellcheck shell=bash disable=SC2034
# This repository's settings. Other projects start from src/starters/project.sh, which explains
# them.

PATH=$PWD/.venv/bin:$PATH

install_kernelgold() { ci/setup; }
build_engines() { ci/setup; }

compared_engine=build/release/lib/kernelgold/engines/cpu.so
pull_request_cases=(--tier precommit)
nightly_cases=(--tier nightly)

regenerate_goldens() {
  kernelgold generate "${nightly_cases[@]}" "$1" &&
    kernelgold generate --tier smoke --golden golden/smoke "$1"
}
