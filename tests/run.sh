#!/usr/bin/env bash
# Installs what is missing, builds, and runs the tests.
# Usage: tests/run.sh [--all|--packaging] [PYTEST_ARGUMENT]...
#   --all        includes the tests marked long_running
#   --packaging  only builds and tests the archive and the image; needs root and micromamba
set -euo pipefail
cd "$(dirname "$0")/.."

# Debian's own Python is the one that has Debian's pytest.
run_pytest() {
  PYTHONDONTWRITEBYTECODE=1 /usr/bin/python3 -m pytest -p no:cacheprovider "$@"
}

tests/services/check_toolchain.sh
if [[ ${1-} == --packaging ]]; then
  cmake/packages.sh test packaging
  run_pytest tests/pipelines/packaging "${@:2}"
  exit
fi

selection=(-m 'not long_running')
if [[ ${1-} == --all ]]; then
  selection=()
  shift
fi

cmake/packages.sh build test
cmake -S . -B build -G Ninja -DRUNNEL_TESTS=ON -DRUNNEL_WERROR=ON
cmake --build build --parallel "$(nproc)"

build/tests/unit/unit-tests
# The tests mostly wait, so two files run at once, each with services of its own; -n 0 runs one.
run_pytest -n 2 --dist loadfile tests/pipelines --ignore tests/pipelines/packaging \
  "${selection[@]}" "$@"
