#!/usr/bin/env bash
# Converts the lines of an access log to JSON, and adds the user of each request's session. The
# application stores that in Redis as session:ID, and the ID is the query parameter `sid`.
#
#   dir-tail access.log --positions access.pos | session-to-user.sh redis://cache:6379 \
#     | ts-extract --json time | hdfs-bucket 'out/%F'
set -euo pipefail

# The stop signal reaches every stage. The shell waits for its own stages to drain.
trap : INT TERM

# A sender must not be able to name the user itself.
ev-edit --unset user --unset sid --query sid=sid --parse combined |
  ev-lookup --redis "${1:?usage: session-to-user.sh REDIS_URL}" --key 'session:%{sid}' --set user \
    --retry-miss 500ms |
  ev-edit --json-set 'user_id=%{user:-anonymous}' --unset sid
