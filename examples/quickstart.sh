#!/usr/bin/env bash
# Builds Runnel, sends it events from two clients behind a proxy, and prints each event with its
# sender and output file. Needs no Kafka or HDFS. If RUNNEL_BIN is set, it uses the tools in that
# directory and builds nothing.
set -euo pipefail
repository=$(realpath "$(dirname "$0")/..")

if [[ -z ${RUNNEL_BIN-} ]]; then
  "$repository/cmake/packages.sh" build
  cmake -S "$repository" -B "$repository/build" -G Ninja >/dev/null
  cmake --build "$repository/build" --parallel "$(nproc)"
fi
bin_directory=${RUNNEL_BIN:-$repository/build/bin}
export PATH=$bin_directory:$PATH TZ=UTC

work_directory=$(mktemp -d)
trap 'rm -rf "$work_directory"' EXIT
cd "$work_directory"

cat >owners.csv <<'EOF'
cidr,app,owner
192.0.2.0/24,checkout,payments-team
198.51.100.0/24,firewall,network-team
EOF

mkfifo port
exec 3<>port
pp-listen 0 --proxy 127.0.0.1 --port-file port --count 4 --timeout 30s -q |
  tag-origin --map owners.csv |
  ts-extract --json ts -q |
  hdfs-bucket 'buckets/%Y-%m-%d' --format records -q >published &
read -r -t 30 port <&3

# send_events CLIENT EVENT...: sends a PROXY header and the events, like nginx with
# "proxy_protocol on".
send_events() {
  {
    printf 'PROXY TCP4 %s 127.0.0.1 40000 %s\r\n' "$1" "$port"
    printf '%s\n' "${@:2}"
  } >"/dev/tcp/127.0.0.1/$port"
}

send_events 192.0.2.10 '{"ts":"2026-06-14T23:59:59Z","msg":"paid just before midnight"}' \
  '{"ts":1781481601,"msg":"paid just after"}'
send_events 198.51.100.7 '{"ts":1781481602000,"msg":"port scan blocked"}' 'link flap on eth0'
wait $!

printf '\nTwo clients sent four events through a proxy. Each is in the directory for its date:\n'
sort published | while read -r file; do
  printf '\n%s\n' "$file"
  ev-cat -q "$file" --format '  %{origin} (%{app}, %{owner})  %{@body}  %{@error}'
done
printf '\nTo use the tools: export PATH=%q:"%s"; man runnel\n' "$bin_directory" "\$PATH"
