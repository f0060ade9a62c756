# shellcheck shell=bash disable=SC2034
# The only file in this directory that a project edits. It runs in the checkout's root.

PATH=$PWD/.venv/bin:$PATH

# What pip installs: the path or URL of a wheel, or git+URL@COMMIT.
kernelgold_package=

# Installs `kernelgold` into the PATH above.
install_kernelgold() (
  : "${kernelgold_package:?set it in ci/kernelgold/project.sh}"
  python3 -m venv .venv
  # A source package must be compiled. pip provides CMake, and select_gcc provides GCC 16.
  if [[ $kernelgold_package != *.whl ]]; then
    source ci/kernelgold/gcc.sh
    select_gcc
  fi
  .venv/bin/pip install -q "$kernelgold_package"
)

# Builds the engines that kernelgold.toml names. A pull request also runs it on the base commit.
# Install any build dependencies that the runner lacks here, such as libgtest-dev.
build_engines() { cmake -B build && cmake --build build --parallel "$(nproc)"; }

# The plugin or Python file that a pull request benchmarks against the base commit.
compared_engine=build/my_engine.so

# Each job's suites, --tier, --filter and --dtype. If empty, those of kernelgold.toml apply.
pull_request_cases=()
nightly_cases=(--tier nightly)

# $1 is --check or --update.
regenerate_goldens() { kernelgold generate "${nightly_cases[@]}" "$1"; }
