#!/bin/sh
# Builds the benchmarks' Lattigo program as build/lattigo. If the machine has no Go that is new
# enough, installs one under .go in the checkout.
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
cd "$root/benchmarks/lattigo"
version=$(sed -n 's/^go //p' go.mod)

is_new_enough() {
  found=$("$1" env GOVERSION 2>/dev/null) &&
    printf '%s\n' "go$version" "$found" | sort --check=quiet --version-sort
}

go=go
is_new_enough "$go" || go=$root/.go/bin/go
if ! is_new_enough "$go"; then
  if ! command -v micromamba >/dev/null; then
    echo "Lattigo needs Go $version or later. Put it on the PATH, or micromamba to install it." >&2
    exit 1
  fi
  echo "Installing Go in $root/.go"
  micromamba create --quiet --yes --prefix "$root/.go" \
    --override-channels --channel conda-forge "go-nocgo>=$version"
fi

# By default Go uses no instruction newer than SSE2.
if grep -qw avx2 /proc/cpuinfo; then
  export GOAMD64=v3
fi
CGO_ENABLED=0 "$go" build -o "$root/build/lattigo" .
