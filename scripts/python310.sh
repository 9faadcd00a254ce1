#!/bin/sh
# Prints the path of a Python 3.10 that can make environments and build extensions. If the machine
# has none, installs one under .python310 in the checkout. OpenFHE's wheel needs that version.
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
own=$root/.python310

# Asks each candidate for its own path: a pyenv shim exists even when it cannot run.
print_first_working() {
  for python in python3.10 "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.10*/bin/python3.10 \
    "$own"/*/bin/python3.10; do
    "$python" 2>/dev/null <<'PYTHON' && return 0
import ensurepip, os, ssl, sys, sysconfig, venv
assert sys.version_info[:2] == (3, 10)
assert os.path.exists(os.path.join(sysconfig.get_path("include"), "Python.h"))
print(sys.executable)
PYTHON
  done
  return 1
}

install_with_micromamba() {
  command -v micromamba >/dev/null &&
    micromamba create --quiet --yes --prefix "$own/conda-forge" \
      --override-channels --channel conda-forge python=3.10
}

install_with_uv() {
  python3 -m venv "$own/uv" &&
    "$own/uv/bin/python" -m pip install --quiet 'uv>=0.8' &&
    "$own/uv/bin/uv" python install --no-bin --install-dir "$own" 3.10
}

print_first_working && exit 0
echo "Installing Python 3.10 in $own" >&2
for install in install_with_micromamba install_with_uv; do
  $install >&2 && print_first_working && exit 0
done
echo "Could not install Python 3.10. Put python3.10, with venv and headers, on the PATH." >&2
exit 1
