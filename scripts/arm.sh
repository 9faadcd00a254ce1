#!/bin/sh
# Cross-builds the C++ for 64-bit Arm in build/arm, and runs its tests under qemu.
# Usage: arm.sh WERROR [arguments of GoogleTest]
set -eu
cd "$(dirname "$0")/.."
werror=$1
shift
build=$PWD/build/arm
root=$build/root

# With lists and a cache of its own, apt fetches Arm's packages and leaves the system as it is.
arm_apt() {
  apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Debug::NoLocking=true \
    -o APT::Sandbox::User="$(id -un)" -o Dir::State="$build/apt" -o Dir::Cache="$build/apt" \
    -o Dir::State::Status=/dev/null -o Dir::Etc::SourceList="$build/apt/sources.list" \
    -o Dir::Etc::SourceParts="$build/apt/sources" "$@"
}

unpack_libraries() {
  rm -rf "$root" "$build/apt"
  mkdir -p "$root/usr/lib" "$build/apt/lists/partial" "$build/apt/archives/partial"
  . /etc/os-release
  if [ "$ID" = ubuntu ]; then
    # Ubuntu keeps Arm's packages in an archive of their own.
    mkdir "$build/apt/sources"
    echo "deb [signed-by=/usr/share/keyrings/ubuntu-archive-keyring.gpg]" \
      "http://ports.ubuntu.com/ubuntu-ports $VERSION_CODENAME main universe" \
      >"$build/apt/sources.list"
  else
    ln -s /etc/apt/sources.list "$build/apt/sources.list"
    ln -s /etc/apt/sources.list.d "$build/apt/sources"
  fi
  arm_apt update || echo "apt-get update failed; trying the lists at hand" >&2
  arm_apt install --yes --download-only --no-install-recommends libgmp-dev libgtest-dev libssl-dev
  ln -s usr/lib "$root/lib"
  for package in "$build"/apt/archives/*.deb; do
    dpkg-deb --fsys-tarfile "$package" | tar --extract --keep-directory-symlink --directory "$root"
  done
  touch "$root/.ready"
}
[ -f "$root/.ready" ] || unpack_libraries

cmake -S . -B "$build" --log-level=WARNING -DCMAKE_SYSTEM_NAME=Linux \
  -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ \
  -DCMAKE_FIND_ROOT_PATH="$root" -DCMAKE_CXX_FLAGS="-isystem $root/usr/include/aarch64-linux-gnu" \
  -DHECACHE_BATCH=ON -DHECACHE_TESTS=ON -DHECACHE_WERROR="$werror"
cmake --build "$build" -- -k 0

# A death test starts argv[0] again, so that has to be something which this machine can run.
cat >"$build/run" <<'SCRIPT'
#!/bin/sh
build=$(dirname "$0")
exec qemu-aarch64 -cpu neoverse-n1 -L "$build/root" -0 "$0" "$build/cpp/hecache_tests" "$@"
SCRIPT
chmod +x "$build/run"
shards=${CMAKE_BUILD_PARALLEL_LEVEL:-1}
seq 0 $((shards - 1)) | xargs -P "$shards" -I @ env GTEST_SHARD_INDEX=@ \
  GTEST_TOTAL_SHARDS="$shards" "$build/run" --gtest_brief=1 "$@"
