#!/bin/sh
# Compiles and links the Python module and the MySQL libraries for Apple silicon, in build/macos.
# Nothing here can run them. Usage: macos.sh WERROR
set -eu
cd "$(dirname "$0")/.."
build=$PWD/build/macos
root=$build/root
arch=$(g++ -print-multiarch)
python=python$(/usr/bin/python3 -c 'import sysconfig; print(sysconfig.get_python_version())')

# The headers of GMP, OpenSSL and Python are this system's, less glibc's, which lie beside them.
mkdir -p "$root/include" "$root/lib"
for folder in /usr/include "/usr/include/$arch"; do
  cp -RLp "$folder/openssl" "$folder/$python" "$root/include"
done
cp -p "/usr/include/$arch/gmp.h" "$root/include"

# Apple's linkers take a list of a library's symbols in its place, so a missing one still fails.
for name in crypto gmp; do
  cat >"$root/lib/lib$name.tbd" <<STUB
--- !tapi-tbd
tbd-version: 4
targets: [ arm64-macos ]
install-name: '@rpath/lib$name.dylib'
exports:
  - targets: [ arm64-macos ]
    symbols: [ $(nm --dynamic --defined-only --without-symbol-versions "/usr/lib/$arch/lib$name.so" |
    awk '$2 != "A" { print "_" $3 }' | paste -s -d ,) ]
...
STUB
done

# ccache does not know Zig, which has a cache of its own.
unset CMAKE_CXX_COMPILER_LAUNCHER
ZIG=$(.venv/bin/python -c 'import ziglang; print(ziglang.__path__[0])')/zig
export ZIG ZIG_GLOBAL_CACHE_DIR="$build/zig" ZIG_LOCAL_CACHE_DIR="$build/zig"
cmake -S . -B "$build" --log-level=WARNING --toolchain "$PWD/cpp/macos.cmake" \
  -DCMAKE_BUILD_TYPE=None -DCMAKE_FIND_ROOT_PATH="$root" -DCMAKE_PREFIX_PATH=/ -DSKBUILD=ON \
  -DPython_EXECUTABLE=/usr/bin/python3 -DPython_INCLUDE_DIR="$root/include/$python" \
  -Dpybind11_DIR="$(.venv/bin/python -m pybind11 --cmakedir)" -DHECACHE_WERROR="$1"
cmake --build "$build" -- -k 0
