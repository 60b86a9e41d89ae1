#!/usr/bin/env bash
# Installs the Debian packages that a task needs and this machine lacks, and lists them.
# Usage: packages.sh [--list] build|test|packaging|arm64|fuzz|lint...
#   --list  prints all packages of the tasks, and installs nothing
set -euo pipefail

required=()
is_listing=false
for task; do
  case $task in
    --list) is_listing=true ;;
    build)
      required+=(g++ cmake ninja-build lowdown tzdata libabsl-dev libboost-dev libbz2-dev
        libcli11-dev libcurl4-openssl-dev libfmt-dev libhiredis-dev libhwy-dev libisal-dev
        libjemalloc-dev liblzma-dev libpcre2-dev libpugixml-dev librdkafka-dev libsimdjson-dev
        libssl-dev libxxhash-dev libzstd-dev dpkg-dev file)
      ;;
    test)
      required+=(ccache catch2 librapidcheck-dev python3-pytest python3-avro curl jq kcat pv time
        tmux bsdutils openssl libnss-wrapper nginx libnginx-mod-stream haproxy zstd krb5-kdc
        krb5-admin-server krb5-user ca-certificates shellcheck systemd
        zsh python3-pytest-xdist strace logrotate bzip2 xz-utils python3-yaml redis-server)
      ;;
    packaging) required+=(git buildah mmdebstrap binutils) ;;
    arm64) required+=(cmake ninja-build g++-aarch64-linux-gnu qemu-user mmdebstrap) ;;
    fuzz) required+=(ccache catch2 librapidcheck-dev clang-19 libclang-rt-19-dev) ;;
    lint) required+=(clang-format-19 clang-tidy-22 shellcheck flake8 mypy git jq) ;;
    *)
      echo "usage: packages.sh [--list] build|test|packaging|arm64|fuzz|lint..." >&2
      exit 2
      ;;
  esac
done

if $is_listing; then
  printf '%s\n' "${required[@]}"
  exit 0
fi

if ! command -v dpkg-query >/dev/null; then
  echo "This is not Debian, so nothing is installed. You need the equivalents of: ${required[*]}" >&2
  exit 0
fi

missing=()
for package in "${required[@]}"; do
  [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
    missing+=("$package")
done
((${#missing[@]} > 0)) || exit 0

as_root=(env DEBIAN_FRONTEND=noninteractive)
((EUID == 0)) || as_root=(sudo "${as_root[@]}")
echo "Installing with apt-get: ${missing[*]}" >&2
"${as_root[@]}" apt-get update -qq >&2
"${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2

# Debian starts these with their packages. The tests run their own on loopback.
for service in nginx haproxy redis-server krb5-kdc krb5-admin-server; do
  if [[ " ${missing[*]} " == *" $service "* && -d /run/systemd/system ]]; then
    echo "Turning off the $service service that the package started." >&2
    "${as_root[@]}" systemctl disable --now "$service" >&2
  fi
done
