#!/bin/sh
# Runs the fuzzers that `make fuzz` builds. The long run keeps what it learns in build/fuzz/, where
# an input that fails is saved too.
#
#   scripts/fuzz.sh JOBS MINUTES|short [TARGET...]
set -eu
cd "$(dirname "$0")/.."

jobs=$1 length=$2
shift 2
[ $# -gt 0 ] || set -- sql results blocks sums openfhe keys labels threshold
if [ $# -gt 1 ]; then
  printf '%s\n' "$@" | xargs -n 1 -P "$jobs" scripts/fuzz.sh 1 "$length"
  exit
fi

target=$1
if [ "$length" = short ]; then
  corpus=build/fuzz/short-$target
  rm -rf "$corpus"
  case $target in
    keys | openfhe) set -- -seed=1 -runs=5000 ;;
    blocks | sums | results | labels) set -- -seed=1 -runs=1000 ;;
    *) set -- -seed=1 -runs=300 ;;
  esac
else
  corpus=build/fuzz/$target
  set -- -max_total_time=$((60 * length))
fi
mkdir -p "$corpus"

# A short quarantine and short stacks spare the kernel most of its page faults.
export ASAN_OPTIONS="quarantine_size_mb=32:malloc_context_size=5:${ASAN_OPTIONS:-}"
export UBSAN_OPTIONS="print_stacktrace=1:${UBSAN_OPTIONS:-}"
fuzzer="build/address/cpp/fuzz/hecache_fuzz --target=$target"
if $fuzzer --samples="$corpus" "$corpus" -max_len=16384 -malloc_limit_mb=256 \
  -artifact_prefix="$corpus-" "$@" 2>"$corpus.log"; then
  echo "$target: $(grep DONE "$corpus.log")"
else
  grep -v '^#[0-9]' "$corpus.log" >&2
  echo "$target failed. To repeat it: $fuzzer FILE" >&2
  exit 1
fi
