# Installation functions for the scripts in this directory. Source it from the checkout's root.
source ci/kernelgold/gcc.sh

# CMake and patchelf are Python packages.
PATH=$PWD/.venv/bin:$PATH

# Installs those of the named Debian or Ubuntu packages that are missing.
install_distribution_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "apt-get was not found. If a step fails, install your distribution's equivalent of: $*"
    return
  fi
  local installed missing=() package
  installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n')
  for package; do
    grep -qxF "installed $package" <<<"$installed" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
  echo "Installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

install_package_list() {
  local packages
  mapfile -t packages < <(grep -v '^#' "$1")
  install_distribution_packages "${packages[@]}"
}

# run_once FUNCTION [FILE...]
# Runs FUNCTION, unless it has already succeeded here and neither it nor any FILE has changed.
run_once() {
  local stamp=.venv/steps/$1 state
  state=$({ pwd && declare -f "$1" && cat /dev/null "${@:2}"; } | cksum)
  [[ -f $stamp && $(<"$stamp") == "$state" ]] && return
  "$1" || return
  mkdir -p .venv/steps && echo "$state" >"$stamp"
}

# The version is pinned, because versions format differently. clang-tidy 22 also skips system
# headers, which makes it over twice as fast as Debian's.
install_clang_tools() {
  .venv/bin/python ci/kernelgold/install_conda_packages.py .venv/clang 'clang-tools 22.*' clang-22 llvm-openmp
}
