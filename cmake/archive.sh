#!/usr/bin/env bash
# Builds a relocatable .tar.gz of the tools, their libraries and the manual, and prints its path.
# The archive needs only glibc 2.17. The compiler and the libraries come from conda-forge, so this
# script needs micromamba. It writes only to WORK_DIRECTORY and to micromamba's cache.
# Usage: archive.sh [WORK_DIRECTORY]   The default is build/archive.
set -euo pipefail

repository=$(realpath "$(dirname "$0")/..")
work_directory=$(realpath -m "${1:-$repository/build/archive}")
readonly repository work_directory
readonly toolchain=$work_directory/toolchain runtime=$work_directory/runtime
readonly root=$work_directory/root
readonly glibc_version=2.17
# OpenSSL and Kerberos load plugins and configuration from the prefix that is compiled into them. On
# another machine any user may be able to create the work directory, but only root can create this.
readonly compiled_prefix=/opt/runnel

create_environments() {
  local platform=linux-64
  [[ $(uname -m) != aarch64 ]] || platform=linux-aarch64
  rm -rf "$toolchain" "$runtime"
  CONDA_OVERRIDE_GLIBC=$glibc_version micromamba create --yes --quiet --prefix "$toolchain" \
    --file "$repository/environment.yml" "sysroot_$platform=$glibc_version" patchelf jq
  micromamba env export --explicit --prefix "$toolchain" >"$work_directory/packages.txt"
  micromamba create --yes --quiet --prefix "$runtime" --relocate-prefix "$compiled_prefix" \
    --file "$work_directory/packages.txt"
}

install_tools() {
  cmake -S "$repository" -B "$work_directory/build" -G Ninja \
    -DCMAKE_CXX_COMPILER="$toolchain/bin/c++" -DCMAKE_PREFIX_PATH="$toolchain"
  cmake --build "$work_directory/build" --parallel "$(nproc)"
  rm -rf "$root"
  cmake --install "$work_directory/build" --prefix "$root" --strip >/dev/null
  if [[ ! -d $root/share/man ]]; then
    cp -r "$repository/man" "$root/share/doc/runnel/"
    rm "$root/share/doc/runnel/man/CMakeLists.txt"
  fi
}

# copy_library PATH: copies PATH from the runtime's lib directory, with its package's licenses.
copy_library() {
  local file package_directory
  file=$(realpath --relative-to "$runtime" "$runtime/lib/$1")
  install -D "$runtime/$file" "$root/lib/runnel/$1"
  package_directory=$(jq -r --arg file "$file" \
    'select(.files | index($file)).extracted_package_dir' "$runtime"/conda-meta/*.json)
  if [[ -d $package_directory/info/licenses ]]; then
    cp -rT "$package_directory/info/licenses" "$root/share/licenses/${package_directory##*/}"
  fi
  copy_needed_libraries "$root/lib/runnel/$1"
}

# The libraries that the runtime does not have are glibc's.
copy_needed_libraries() {
  local name
  for name in $(patchelf --print-needed "$1"); do
    [[ -e $root/lib/runnel/$name || ! -e $runtime/lib/$name ]] || copy_library "$name"
  done
}

bundle_libraries() {
  local tool
  cp -r "$runtime/share/licenses" "$root/share/" # those of GCC's libraries
  for tool in "$root"/bin/*; do
    copy_needed_libraries "$tool"
    # Unlike DT_RUNPATH, DT_RPATH takes precedence over $LD_LIBRARY_PATH.
    # shellcheck disable=SC2016 # the dynamic linker expands $ORIGIN
    patchelf --force-rpath --set-rpath '$ORIGIN/../lib/runnel' "$tool"
  done
  copy_library sasl2/libgssapiv2.so # Kerberos for Kafka
  find "$root/lib/runnel" -type f -exec "$toolchain/bin/$(c++ -dumpmachine)-strip" --strip-debug {} +
}

create_archive() {
  local version name
  version=$("$root/bin/ev-cat" --version | sed -n '1s/.* //p')
  name=runnel-$version-linux-$(uname -m)
  tar -C "$root" --owner 0 --group 0 --numeric-owner --mode u=rwX,go=rX \
    --transform "s|^|$name/|" -czf "$work_directory/$name.tar.gz" bin lib share
  echo "$work_directory/$name.tar.gz"
}

if ! command -v micromamba >/dev/null; then
  echo "archive.sh: micromamba is not on PATH; it installs the compiler from conda-forge" >&2
  exit 1
fi
mkdir -p "$work_directory"
create_environments >&2
PATH=$toolchain/bin:$PATH
install_tools >&2
bundle_libraries
create_archive
