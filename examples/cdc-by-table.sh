#!/usr/bin/env bash
# Files Debezium's change events by table and day, exactly once. The events may be JSON, with or
# without their schema, or Avro. The topic of a new table is found while the pipeline runs.
#
#   RUNNEL_BROKERS=kafka:9092 cdc-by-table.sh shop webhdfs://nn:9870/cdc \
#     --schema-registry http://registry:8081
#
# The first argument is Debezium's topic.prefix, and the second is the root of the files. Any
# further arguments go to kafka-get.
set -euo pipefail
readonly prefix=${1:?usage: cdc-by-table.sh TOPIC_PREFIX ROOT [KAFKA_GET_OPTION]...} root=${2:?}

# The stop signal reaches every stage. The shell waits for its own stages to drain.
trap : INT TERM

# A tombstone follows each deletion, and is only for compaction. Its body or its payload is null,
# so ev-grep drops it. The time is that of the change in the database, not of its capture.
kafka-get --topic-regex "\\Q$prefix\\E[.].+[.].+" -G "$prefix-lake" "${@:3}" |
  ev-edit --json-unwrap payload |
  ev-grep -v '^(null)?$' |
  ev-edit --json database=source.db --json table=source.table |
  ts-extract --json source.ts_ms |
  hdfs-bucket "$root/%{database}/%{table}/%F"
