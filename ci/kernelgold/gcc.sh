# shellcheck shell=bash
# kernelgold is compiled with GCC 16. Source this in the checkout's root, once .venv exists.

# Installs conda-forge's GCC, with wrappers that use the system's C library, headers and libraries.
install_gcc() {
  local prefix=$PWD/.venv/gcc platform=linux-64 architecture driver
  architecture=$(uname -m)
  [[ $architecture == x86_64 ]] || platform=linux-$architecture
  .venv/bin/python -m pip install -q 'py-rattler~=0.30.2'
  .venv/bin/python ci/kernelgold/install_conda_packages.py "$prefix" "gxx_impl_$platform 16.*"
  for driver in gcc g++; do
    printf '#!/usr/bin/env bash\nexec %q --sysroot=/ -B/usr/lib/%s-linux-gnu "$@"\n' \
      "$prefix/bin/$architecture-conda-linux-gnu-$driver" "$architecture" >"$prefix/$driver"
    chmod +x "$prefix/$driver"
  done
}

# Exports CC and CXX, unless the default compiler is GCC 16 or later. PATH keeps the machine's own
# compiler, since nvcc may not accept a host compiler this new.
select_gcc() {
  (($("${CXX:-c++}" -E -P -x c++ - <<<__GNUC__ || echo 0) < 16)) || return 0
  [[ -x .venv/gcc/g++ ]] || install_gcc
  export CC=$PWD/.venv/gcc/gcc CXX=$PWD/.venv/gcc/g++
}
