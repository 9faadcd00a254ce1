#!/bin/sh
# Runs a GoogleTest program that was built with ThreadSanitizer, which needs a layout of memory that
# some kernels and sandboxes do not give. Any other failure to start is an error. A skip is
# also left in a file, for `make test` to end with.
set -eu

skipped=build/thread/skipped
rm -f "$skipped"

if ! said=$("$1" --gtest_list_tests 2>&1); then
  case $said in
    *ThreadSanitizer*"memory mapping"* | *ThreadSanitizer*"memory layout"* | \
      *ThreadSanitizer*personality* | *ThreadSanitizer*"VMA range"*)
      echo "$said"
      echo "SKIPPED, not passed: the tests under ThreadSanitizer, which cannot start on this" \
        "kernel; try sysctl vm.mmap_rnd_bits=28" | tee "$skipped"
      exit 0
      ;;
  esac
  echo "$said" >&2
  exit 1
fi
TSAN_OPTIONS="halt_on_error=1:${TSAN_OPTIONS:-}" exec "$@"
