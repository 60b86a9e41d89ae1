#!/usr/bin/env bash
# Cross-compiles Runnel for Arm64 against Debian 12's libraries, and runs the unit tests and the
# quickstart under qemu-user. The libraries are unpacked in WORK_DIRECTORY, not installed.
# Usage: tests/arm64.sh [WORK_DIRECTORY]   The default is build/arm64.
set -euo pipefail

repository=$(realpath "$(dirname "$0")/..")
work_directory=$(realpath -m "${1:-$repository/build/arm64}")
readonly repository work_directory
readonly sysroot=$work_directory/sysroot build_directory=$work_directory/build

create_sysroot() {
  local libraries link
  libraries=$("$repository/cmake/packages.sh" --list build test | grep -E '^lib.*-dev$|^catch2$')
  rm -rf "$sysroot.tmp"
  mmdebstrap --quiet --variant extract --arch arm64 --skip check/qemu \
    --include "libc6-dev,${libraries//$'\n'/,}" bookworm "$sysroot.tmp"
  # An absolute link would point into the host's file system.
  find "$sysroot.tmp"/{lib,usr/lib} -type l -lname '/*' | while read -r link; do
    ln -sfnr "$sysroot.tmp$(readlink "$link")" "$link"
  done
  mv "$sysroot.tmp" "$sysroot"
}

# Writes a script for each tool that runs it under qemu.
create_wrappers() {
  local tool
  mkdir -p "$work_directory/bin"
  for tool in "$build_directory"/bin/*; do
    printf '#!/usr/bin/env bash\nexec qemu-aarch64 -L %q %q "$@"\n' "$sysroot" "$tool" |
      install /dev/stdin "$work_directory/bin/${tool##*/}"
  done
}

"$repository/cmake/packages.sh" arm64
mkdir -p "$work_directory"
[[ -d $sysroot ]] || create_sysroot
cmake -S "$repository" -B "$build_directory" -G Ninja -DRUNNEL_TESTS=ON -DRUNNEL_WERROR=ON \
  -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_SYSROOT="$sysroot" \
  -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DCMAKE_FIND_ROOT_PATH_MODE_{PACKAGE,LIBRARY,INCLUDE}=ONLY
cmake --build "$build_directory" --parallel "$(nproc)"

qemu-aarch64 -L "$sysroot" "$build_directory/tests/unit/unit-tests"
create_wrappers
RUNNEL_BIN=$work_directory/bin "$repository/examples/quickstart.sh"
