#!/bin/sh
# Makes the sdist, and from that a manylinux wheel, and tries the wheel in a clean environment.
# Only then do both go to dist/. Arguments are for the wheel's build.
set -eu
cd "$(dirname "$0")/.."

root=$PWD
work=$root/build/dist
PATH=$root/.venv/bin:$PATH
rm -rf "$work" dist
mkdir -p "$work/source" "$work/out"

python -m build --quiet --no-isolation --sdist --outdir "$work/out"
tar -xf "$work"/out/*.tar.gz -C "$work/source" --strip-components 1

# With the same relative paths as in `make build`, ccache already has every object.
(
  cd "$work/source"
  ln -s "$root/.venv" .venv
  CCACHE_BASEDIR=$PWD "$PWD/.venv/bin/python" -m pip wheel --quiet --no-build-isolation --no-deps \
    --wheel-dir "$work/plain" -C build-dir=build/venv "$@" .
)

auditwheel repair --wheel-dir "$work/repaired" "$work"/plain/*.whl
wheel unpack --dest "$work/unpacked" "$work"/repaired/*.whl
python scripts/notices.py "$work"/unpacked/*
wheel pack --dest-dir "$work/out" "$work"/unpacked/*

python -m venv --without-pip "$work/clean"
python -m pip --python "$work/clean/bin/python" install --quiet --no-compile --only-binary :all: \
  "$work"/out/*.whl
mkdir "$work/home"
cd "$work/home"
env -i HOME="$PWD" PATH="$work/clean/bin" python "$root/tests/project/installed_wheel.py"

mv "$work/out" "$root/dist"
rm -rf "$work"
ls "$root/dist"
