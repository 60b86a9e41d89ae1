#!/usr/bin/env bash
# Hides personal data. Phone numbers and email addresses become hashes, so that analysts can still
# join on them. Card and identity numbers become stars. Create the key with openssl rand -hex 32.
#
#   kafka-get -b kafka:9092 -t events -G masked | mask-personal-data.sh mask.key \
#     | kafka-put -b kafka:9092 -t masked
set -euo pipefail

# The stop signal reaches every stage. The shell waits for its own stages to drain.
trap : INT TERM

ev-mask --detect card,cn-id |
  ev-mask --detect cn-phone,email --hmac-key-file "${1:?usage: mask-personal-data.sh KEY_FILE}"
