#!/bin/sh
# Prints the path of a Python of this version that can make environments and build extensions. If
# the machine has none, installs one in the user's cache. Inside the checkout, its headers would
# have another relative path in `make dist`, and miss ccache.
#
#   scripts/python.sh 3.10
set -eu

version=$1
own=${XDG_CACHE_HOME:-$HOME/.cache}/hecache-python/$version

# Asks each candidate for its own path: a pyenv shim exists even when it cannot run.
print_first_working() {
  name=python$version
  for python in "$name" "${PYENV_ROOT:-$HOME/.pyenv}"/versions/"$version"*/bin/"$name" \
    "$own"/*/bin/"$name"; do
    "$python" 2>/dev/null <<'PYTHON' && return 0
import ensurepip, os, ssl, sys, sysconfig, venv
assert os.path.exists(os.path.join(sysconfig.get_path("include"), "Python.h"))
print(sys.executable)
PYTHON
  done
  return 1
}

install_with_micromamba() {
  command -v micromamba >/dev/null &&
    micromamba create --quiet --yes --prefix "$own/conda-forge" \
      --override-channels --channel conda-forge "python=$version"
}

install_with_uv() {
  python3 -m venv "$own/uv" &&
    "$own/uv/bin/python" -m pip install --quiet 'uv>=0.8' &&
    "$own/uv/bin/uv" python install --no-bin --install-dir "$own" "$version"
}

print_first_working && exit 0
echo "Installing Python $version in $own" >&2
for install in install_with_micromamba install_with_uv; do
  $install >&2 && print_first_working && exit 0
done
echo "Could not install Python $version. Put $name, with venv and headers, on the PATH." >&2
exit 1
