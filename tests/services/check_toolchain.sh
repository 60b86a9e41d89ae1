#!/usr/bin/env bash
# Fails unless PATH has the JDK and the Maven that the test services require. The minimum versions
# are those of pom.xml, which Maven enforces only when it downloads jars.
set -euo pipefail

# require_version PRODUCT MINIMUM_VERSION COMMAND: runs COMMAND --version.
require_version() {
  local product=$1 minimum_version=$2 command=$3 output finding
  if ! command -v "$command" >/dev/null; then
    finding="$command is not on PATH"
  elif ! output=$("$command" --version 2>&1) ||
    ! [[ $output =~ (^|$'\n')[^$'\n']*(javac|jdk|java|Maven)\ ([0-9]+(\.[0-9]+)*) ]]; then
    finding="'$command --version' printed: ${output%%$'\n'*}"
  elif printf '%s\n' "$minimum_version" "${BASH_REMATCH[3]}" | sort --version-sort --check=quiet; then
    return 0
  else
    finding="$(command -v "$command") is version ${BASH_REMATCH[3]}"
  fi
  echo "The tests require $product $minimum_version or later to run Kafka, HDFS and Flume, but $finding." \
    "Install it, and put its bin directory first on PATH. Runnel itself needs no Java." >&2
  return 1
}

status=0
# The tests run a Java source file, so a runtime without the compiler is not enough.
{ require_version JDK 25 java && require_version JDK 25 javac; } || status=1
require_version Maven 3.10 mvn || status=1
exit "$status"
