#!/bin/sh
# Installs the database servers that the SQL tests start, and their clients: MySQL under .mysql in
# the checkout, or MariaDB where that cannot be done. Under CI=1 it installs both, or fails.
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
version=8.0.33

is_installed() {
  "$root/.mysql/bin/$1" --version 2>/dev/null | grep -qF "Ver $version "
}

install_mysql() {
  is_installed mysqld && is_installed mysql && return 0
  if ! command -v micromamba >/dev/null; then
    echo "MySQL $version comes from conda-forge, and micromamba is not on the PATH." >&2
    return 1
  fi
  echo "Installing MySQL $version in $root/.mysql"
  is_installed mysqld && action=install || action=create
  micromamba "$action" --quiet --yes --prefix "$root/.mysql" \
    --override-channels --channel conda-forge "mysql-server=$version" "mysql-client=$version"
}

# The -core packages hold the programs alone: they set up no service and no data folder.
install_mariadb() {
  PATH=$PATH:/usr/sbin command -v mariadbd >/dev/null && command -v mariadb >/dev/null ||
    "$root/scripts/system-packages.sh" mariadb-server-core mariadb-client-core
}

if [ -n "${CI:-}" ]; then
  install_mysql
  install_mariadb
else
  install_mysql || install_mariadb
fi
