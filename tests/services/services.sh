#!/usr/bin/env bash
# Starts and stops a real Kafka, HDFS, nginx or Flume agent on loopback, for tests and benchmarks.
#
# A service keeps its config, data, ports, logs and pid files in DIR/SERVICE, so several can
# share one DIR. The config is regenerated at each start; the ports and data are kept.
set -euo pipefail

script_directory=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
cache_directory=$(realpath -m "${RUNNEL_TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/runnel-tests}")
readonly script_directory cache_directory
readonly start_timeout_seconds=120 stop_timeout_seconds=30
readonly stream_module=/usr/lib/nginx/modules/ngx_stream_module.so
PATH=$PATH:/usr/sbin # nginx is there, outside an ordinary user's PATH

service=''             # kafka, hdfs, nginx or flume
service_home=''        # DIR/SERVICE
jvm=()                 # the java command with the service's class path
declare -A settings=() # what replaces each @NAME@ in the config templates

print_usage() {
  cat >&2 <<'EOF'
usage: services.sh start kafka DIR [PROPERTY=VALUE]...   prints the broker's HOST:PORT
       services.sh start hdfs DIR [PROPERTY=VALUE]...    prints the WebHDFS HOST:PORT
       services.sh start nginx DIR UPSTREAM_PORT         prints the proxy's HOST:PORT
       services.sh start flume DIR CONF AGENT [JVM_FLAG]...   prints the agent's pid
       services.sh stop DIR
       services.sh signal kafka|hdfs DIR KILL|STOP|CONT
       services.sh java kafka|hdfs DIR CLASS [ARG]...
       services.sh classpath avro|kafka|hdfs             prints the class path of those jars

"start" returns once the service is ready; Flume's ports may open a little later.
After a stop, it reuses DIR's ports and data.
Flume runs in DIR/flume, which is also its home directory, and logs to agent.log there.
Jars are kept in $RUNNEL_TEST_CACHE, by default runnel-tests in the XDG cache directory.
RUNNEL_JVM_HEAP sets the maximum heap size of each JVM; the default is 512m.
RUNNEL_BRIEF_JVM=1 turns off Java's optimising compiler, which costs a short run more than it saves.
EOF
  exit 2
}

exit_with_error() {
  echo "services.sh: $*" >&2
  exit 1
}

# require_command COMMAND PACKAGE
require_command() {
  command -v "$1" >/dev/null || exit_with_error "$1 is missing; install the package $2"
}

# --- Processes ---

# Prints the start time of process PID, or fails if it has exited. That distinguishes a daemon from a later
# process with the same pid.
get_start_time() {
  local stat fields
  { stat=$(<"/proc/$1/stat"); } 2>/dev/null || return 1
  read -ra fields <<<"${stat##*) }"
  local state=${fields[0]} threads=${fields[17]} start_time=${fields[19]}
  # A container may never reap a zombie. Its ports are closed once its other threads have exited.
  [[ $state != Z || $threads -gt 1 ]] && echo "$start_time"
}

# is_running PID_FILE
is_running() {
  local pid start_time
  [[ -f $1 ]] && read -r pid start_time <"$1" && [[ $(get_start_time "$pid") == "$start_time" ]]
}

# spawn_daemon NAME COMMAND...: runs a daemon in the service's directory, with NAME.log and NAME.pid.
spawn_daemon() {
  local name=$1
  shift
  [[ ! -f $service_home/$name.log ]] || mv "$service_home/$name.log" "$service_home/$name.log.previous"
  : >"$service_home/$name.log"
  (cd "$service_home" && exec "$@") </dev/null >>"$service_home/$name.log" 2>&1 &
  echo "$! $(get_start_time $! || echo ended)" >"$service_home/$name.pid"
}

# signal_daemon SIGNAL PID_FILE: after TERM or KILL, waits for the exit, and fails at the deadline.
signal_daemon() {
  local pid deadline=$((SECONDS + stop_timeout_seconds))
  is_running "$2" || return 0
  read -r pid _ <"$2"
  kill "-$1" "$pid" 2>/dev/null || true # it may have ended just now
  [[ $1 != STOP && $1 != CONT ]] || return 0
  kill -CONT "$pid" 2>/dev/null || true # a stopped process does not handle SIGTERM
  while is_running "$2"; do
    ((SECONDS < deadline)) || return 1
    sleep 0.05
  done
}

# stop_daemons DIRECTORY
stop_daemons() {
  local file
  for file in "$1"/*.pid; do
    signal_daemon TERM "$file" || signal_daemon KILL "$file" || exit_with_error "cannot stop $file"
    rm -f "$file"
  done
}

# wait_until COMMAND...: polls COMMAND, and fails as soon as one of the service's daemons exits.
wait_until() {
  local file deadline=$((SECONDS + start_timeout_seconds))
  until "$@"; do
    for file in "$service_home"/*.pid; do
      is_running "$file" || exit_with_error "$(basename "$file" .pid) exited during startup"
    done
    ((SECONDS < deadline)) || exit_with_error "$service is not ready after $start_timeout_seconds s"
    sleep 0.1
  done
}

abort_start() {
  local log
  for log in "$service_home"/*.log; do
    [[ ! -s $log ]] || tail -v -n 25 "$log" >&2
  done
  stop_daemons "$service_home"
}

# --- Config and jars ---

# reserve_ports NAME...: adds a port to the settings for each name; the same ones on a restart.
reserve_ports() {
  local name port
  require_command python3 python3
  [[ -s $service_home/ports ]] || python3 "$script_directory/free_ports.py" "$@" >"$service_home/ports"
  while IFS='=' read -r name port; do
    settings[$name]=$port
  done <"$service_home/ports"
}

# substitute_settings TEXT: prints it with each @NAME@ replaced.
substitute_settings() {
  local text=$1 name
  for name in "${!settings[@]}"; do
    text=${text//"@$name@"/"${settings[$name]}"}
  done
  printf '%s\n' "$text"
}

render_templates() {
  local template
  for template in "$script_directory/$service"/*.in; do
    substitute_settings "$(<"$template")" >"$service_home/conf/$(basename "$template" .in)"
  done
}

# fetch_jars SERVICE DIRECTORY: the directory appears only when it is complete.
fetch_jars() (
  mkdir -p "$cache_directory"
  exec 9>"$cache_directory/maven.lock"
  flock 9
  [[ ! -d $2 ]] || return 0 # fetched by another run while this one waited for the lock
  "$script_directory/check_toolchain.sh" || exit
  echo "services.sh: fetching the jars of $1 into $2" >&2
  rm -rf "$2.partial"
  # Maven may write beside a pom, so it runs on copies outside the checkout.
  install -D -m 644 "$script_directory/pom.xml" "$2.poms/pom.xml"
  install -D -m 644 "$script_directory/$1/pom.xml" "$2.poms/$1/pom.xml"
  mvn -B -q -f "$2.poms/$1/pom.xml" validate dependency:copy-dependencies -DincludeScope=runtime \
    -DoutputDirectory="$2.partial" </dev/null >&2 || exit_with_error "Maven could not fetch the jars of $1"
  mv "$2.partial" "$2"
)

# get_class_path SERVICE: prints their entry for a class path.
get_class_path() {
  local jars
  jars=$cache_directory/$1-$(cat "$script_directory/pom.xml" "$script_directory/$1/pom.xml" | sha256sum | cut -c 1-12)
  [[ -d $jars ]] || fetch_jars "$1" "$jars" || return
  echo "$jars/*"
}

# prepare_jvm LOG_LEVEL
prepare_jvm() {
  local jars
  jars=$(get_class_path "$service")
  [[ $service != flume ]] || jars+=:$(get_class_path hdfs) # for the HDFS sink
  jvm=(java "-Xmx${RUNNEL_JVM_HEAP:-512m}" -XX:+UseSerialGC -XX:-UsePerfData -Djava.net.preferIPv4Stack=true
    -cp "$service_home/conf:$jars")
  [[ -z ${RUNNEL_BRIEF_JVM-} ]] || jvm+=(-XX:TieredStopAtLevel=1)
  case $service in
    kafka | flume) jvm+=("-Dorg.slf4j.simpleLogger.defaultLogLevel=$1") ;;
    # Without the opened package, WebHDFS fails every request with status 500.
    hdfs) jvm+=("-Dlog.level=$1" --add-opens java.base/java.lang=ALL-UNNAMED) ;;
  esac
}

# format_storage_once CLASS [ARG]...: runs the service's formatter on a directory's first start.
format_storage_once() {
  [[ ! -e $service_home/formatted ]] || return 0
  rm -rf "$service_home/data"
  (cd "$service_home" && "${jvm[@]}" -XX:TieredStopAtLevel=1 "$@") </dev/null >"$service_home/format.log" 2>&1 ||
    exit_with_error "cannot format the storage of $service"
  mv "$service_home/format.log" "$service_home/formatted"
}

# --- The services ---

start_kafka() {
  local config=$service_home/conf/server.properties
  prepare_jvm INFO
  reserve_ports BROKER_PORT CONTROLLER_PORT
  render_templates
  substitute_settings "$(printf '%s\n' "$@")" >>"$config"
  format_storage_once kafka.tools.StorageTool format --cluster-id UnVubmVsVGVzdEthZmthIQ --config "$config"
  spawn_daemon broker "${jvm[@]}" kafka.Kafka "$config"
  wait_until grep -q 'Kafka Server started' "$service_home/broker.log"
  echo "127.0.0.1:${settings[BROKER_PORT]}"
}

is_hdfs_writable() {
  local state bean=Hadoop:service=NameNode,name=FSNamesystemState
  state=$(curl -sf --noproxy '*' --max-time 5 "http://127.0.0.1:${settings[HTTP_PORT]}/jmx?qry=$bean") &&
    # The capacity stays zero until the DataNode's first heartbeat; safe mode is not "Operational".
    [[ $state =~ \"CapacityRemaining\"\ :\ [1-9] && $state == *'"FSState" : "Operational"'* ]]
}

start_hdfs() {
  local server=org.apache.hadoop.hdfs.server
  require_command curl curl
  prepare_jvm INFO
  reserve_ports RPC_PORT HTTP_PORT DATA_PORT DATA_HTTP_PORT DATA_IPC_PORT
  render_templates
  cp "$script_directory/hdfs/log4j.properties" "$service_home/conf"
  # The jars lack the web pages, and the daemons exit unless at least the directorys exist.
  mkdir -p "$service_home"/conf/webapps/{hdfs,datanode,static} "$service_home/tmp"
  jvm+=("-Djava.io.tmpdir=$service_home/tmp")
  format_storage_once "$server.namenode.NameNode" -format -force
  spawn_daemon namenode "${jvm[@]}" "$server.namenode.NameNode" "${@/#/-D}"
  spawn_daemon datanode "${jvm[@]}" "$server.datanode.DataNode" "${@/#/-D}"
  wait_until is_hdfs_writable
  echo "127.0.0.1:${settings[HTTP_PORT]}"
}

start_nginx() {
  require_command nginx nginx
  [[ -f $stream_module ]] || exit_with_error "$stream_module is missing; install the package libnginx-mod-stream"
  settings=([UPSTREAM_PORT]=$1 [STREAM_MODULE]=$stream_module)
  reserve_ports PROXY_PORT
  render_templates
  rm -f "$service_home/listening"
  spawn_daemon nginx nginx -p "$service_home" -c conf/nginx.conf -e stderr
  # A probing connection would reach the upstream under test.
  wait_until test -s "$service_home/listening"
  echo "127.0.0.1:${settings[PROXY_PORT]}"
}

# Flume skips a component whose config is invalid, and runs the rest.
is_flume_starting() {
  ! grep -E 'has been removed|[Rr]emoved due to|Could not configure|Failed to load config' \
    "$service_home/agent.log" >&2 || exit_with_error "Flume rejected a part of its config"
  grep -qE 'Starting (Source|Sink)' "$service_home/agent.log"
}

start_flume() {
  local config agent=$2
  config=$(realpath -e "$1")
  shift 2
  prepare_jvm INFO
  # The JVM rejects two garbage collectors.
  [[ $* != *-XX:+Use*GC* ]] || jvm+=(-XX:-UseSerialGC)
  spawn_daemon agent "${jvm[@]}" "-Duser.home=$service_home" "$@" \
    org.apache.flume.node.Application -n "$agent" -f "$config" --no-reload-conf
  wait_until is_flume_starting
  cut -d ' ' -f 1 "$service_home/agent.pid"
}

# --- Commands ---

start_service() {
  local property file
  (($# >= 2)) || print_usage
  service=$1 service_home=$(realpath -m "$2")/$1
  shift 2
  case $service in
    kafka | hdfs) for property; do [[ $property == ?*=* ]] || print_usage; done ;;
    nginx) [[ $# == 1 && $1 =~ ^[0-9]+$ ]] || print_usage ;;
    flume) (($# >= 2)) || print_usage ;;
    *) print_usage ;;
  esac
  for file in "$service_home"/*.pid; do
    ! is_running "$file" || exit_with_error "$service is already running in $service_home; stop it first"
  done
  mkdir -p "$service_home/conf"
  rm -f "$service_home"/*.pid
  trap abort_start EXIT
  "start_$service" "$@"
  trap - EXIT
}

stop_services() {
  (($# == 1)) || print_usage
  for service in flume nginx kafka hdfs; do
    stop_daemons "$1/$service"
  done
}

signal_service() {
  local file
  [[ $# == 3 && $1 =~ ^(kafka|hdfs)$ && $3 =~ ^(KILL|STOP|CONT)$ ]] || print_usage
  for file in "$2/$1"/*.pid; do
    signal_daemon "$3" "$file" || exit_with_error "cannot kill $file"
  done
}

run_class() {
  [[ $# -ge 3 && $1 =~ ^(kafka|hdfs)$ ]] || print_usage
  service=$1 service_home=$(realpath -m "$2")/$1
  shift 2
  [[ -d $service_home/conf ]] || exit_with_error "$service was never started in $(dirname "$service_home")"
  prepare_jvm WARN
  # Clients are short-lived, so the optimising compiler only delays them.
  exec "${jvm[@]}" -XX:TieredStopAtLevel=1 "$@"
}

case ${1-} in
  start) start_service "${@:2}" ;;
  stop) stop_services "${@:2}" ;;
  signal) signal_service "${@:2}" ;;
  java) run_class "${@:2}" ;;
  classpath) get_class_path "${2-}" ;;
  *) print_usage ;;
esac
