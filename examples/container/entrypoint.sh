#!/usr/bin/env bash
# Runs a pipeline as a container's PID 1. `docker stop` signals only PID 1, and its exit kills all
# other processes, so this script forwards the signal to every stage and waits until they drain.
# Usage: entrypoint.sh 'PIPELINE'   or   entrypoint.sh COMMAND ARG...
set -uo pipefail

if (($# == 0)); then
  echo "entrypoint.sh: give a pipeline in quotes, such as 'pp-listen 0.0.0.0:5240 | ev-cat'" >&2
  exit 2
fi
(($# == 1)) || set -- "${*@Q}"

pipeline=''

# PID 1 leads the process group that contains all stages, so `kill 0` reaches them.
# shellcheck disable=SC2317 # the traps call it
forward_signal() {
  [[ -n $pipeline ]] || exit 143
  trap '' "$1"
  kill "-$1" 0
  # shellcheck disable=SC2064 # the signal name must be expanded now
  trap "forward_signal $1" "$1"
}
trap 'forward_signal TERM' TERM
trap 'forward_signal HUP' HUP
trap 'forward_signal USR1' USR1
trap 'forward_signal INT' INT
[[ ! -t 0 ]] || trap : INT # a terminal sends SIGINT to the whole group

# Bash can lose a child's exit status when a trapped signal interrupts `wait`. So a subshell that
# ignores these signals waits for the pipeline, and passes the status through a pipe.
exec {status_pipe}<> <(:)
{
  trap '' TERM HUP USR1 INT
  # On a stop signal, the inner shell waits for the commands it has started, and starts no more.
  env --default-signal=INT,QUIT,TERM bash -o pipefail \
    -c "trap 'set -- \$?; wait; exit \$1' INT TERM; trap '' HUP USR1; $1" {status_pipe}>&-
  echo "$?" >&"$status_pipe"
} <&0 &
pipeline=$!

while kill -0 "$pipeline" 2>/dev/null; do wait "$pipeline" 2>/dev/null; done
trap '' TERM HUP USR1 INT
# There is no status if a signal killed the subshell before it started the pipeline.
read -r -t 1 -u "$status_pipe" status || status=143
exit "$status"
