#!/bin/sh
# Runs the fuzzers that `make fuzz` builds. The long run keeps what it learns in build/fuzz/, where
# an input that fails is saved too.
#
#   scripts/fuzz.sh JOBS MINUTES|short [TARGET...]
set -eu
cd "$(dirname "$0")/.."

jobs=$1 length=$2
shift 2
if [ $# -eq 0 ]; then
  set -- sql results blocks sums openfhe keys labels threshold
  [ "$length" = short ] || set -- "$@" values parquet statements proxy
fi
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
limits="-max_len=16384 -malloc_limit_mb=256"
if [ -f "tests/fuzz/$target.py" ]; then
  # libFuzzer comes first, since the sanitizer has stubs of its hooks. It finds atheris' mutator only
  # if that is loaded by then. Python does not free everything at exit.
  mutator=$(echo build/fuzz/venv/lib/*/site-packages/atheris/custom_mutator.*.so)
  fuzzer="env LD_PRELOAD=build/fuzz/libfuzzer.so:build/fuzz/asan.so:$mutator"
  fuzzer="$fuzzer ASAN_OPTIONS=verify_asan_link_order=0:detect_leaks=0:$ASAN_OPTIONS"
  fuzzer="$fuzzer PYTHONCOERCECLOCALE=0 build/fuzz/venv/bin/python -m tests.fuzz $target"
  # Samples that take the same branches still stand for different parts of a format.
  limits="-max_len=16384 -timeout=60 -detect_leaks=0 -keep_seed=1"
fi
if $fuzzer --samples="$corpus" "$corpus" $limits \
  -artifact_prefix="$corpus-" "$@" 2>"$corpus.log"; then
  echo "$target: $(grep DONE "$corpus.log")"
else
  grep -v '^#[0-9]' "$corpus.log" >&2
  echo "$target failed. To repeat it: $fuzzer FILE" >&2
  exit 1
fi
