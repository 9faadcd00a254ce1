#!/bin/sh
# Installs the Debian or Ubuntu packages that are named, or else those that the build needs, if any
# is missing.
set -eu

packages="ca-certificates ccache cmake g++ libgmp-dev libgtest-dev libmariadb-dev libssl-dev
ninja-build python3-dev python3-venv"
[ $# -eq 0 ] || packages=$*

if ! command -v dpkg-query >/dev/null; then
  echo "Not Debian or Ubuntu; assuming that the equivalents of these are installed:" $packages >&2
  exit 0
fi

missing=
for package in $packages; do
  dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null |
    grep -qx installed || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

as_root=
if [ "$(id -u)" -ne 0 ]; then
  if ! command -v sudo >/dev/null; then
    echo "sudo is not installed. As root, run: apt-get install$missing" >&2
    exit 1
  fi
  as_root=sudo
fi

echo "Installing system packages:$missing"
# Two of these scripts may run at once, and an update does not wait for another.
exec 9<"$0"
flock 9
# One unreachable third-party source fails the update, yet the install may still succeed.
$as_root apt-get update -qq || echo "apt-get update failed; trying the lists at hand" >&2
$as_root env DEBIAN_FRONTEND=noninteractive \
  apt-get install -qq --yes --no-install-recommends -o DPkg::Lock::Timeout=300 $missing
