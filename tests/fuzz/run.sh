#!/usr/bin/env bash
# Builds with Clang under ASan and UBSan, runs the unit tests, and then each fuzzer.
# Usage: run.sh [SECONDS [FUZZER]...]   SECONDS is per fuzzer, 300 by default.
# Inputs that fail are written to build/fuzz.
set -euo pipefail
cd "$(dirname "$0")/../.."

seconds=${1:-300}
fuzzers=("${@:2}")
((${#fuzzers[@]} > 0)) || fuzzers=(framing proxy record syslog)

cmake/packages.sh build fuzz
cmake -S . -B build/fuzz -G Ninja -DCMAKE_CXX_COMPILER=clang++-19 -DCMAKE_BUILD_TYPE=None \
  -DCMAKE_CXX_FLAGS=-O1 -DRUNNEL_TESTS=ON -DRUNNEL_SANITIZE=ON -DRUNNEL_FUZZ=ON >/dev/null
cmake --build build/fuzz --parallel "$(nproc)" --target unit-tests "${fuzzers[@]/#/fuzz-}"
# Some tests capture stderr, which would hide a sanitizer's report.
ASAN_OPTIONS=log_path=stdout UBSAN_OPTIONS=log_path=stdout build/fuzz/tests/unit/unit-tests

for name in "${fuzzers[@]}"; do
  corpus=build/fuzz/corpus/$name
  mkdir -p "$corpus"
  number=0
  while IFS= read -r seed; do
    number=$((number + 1))
    printf '%b' "$seed" >"$corpus/seed-$number"
  done <"tests/fuzz/$name.seeds"
  if ! "build/fuzz/tests/fuzz/fuzz-$name" "$corpus" -max_total_time="$seconds" -seed=1 -max_len=1024 \
    -timeout=10 -artifact_prefix="build/fuzz/$name-" 2>"build/fuzz/$name.log"; then
    tail -n 60 "build/fuzz/$name.log" >&2
    exit 1
  fi
  echo "$name: $(tail -n 1 "build/fuzz/$name.log")"
done
