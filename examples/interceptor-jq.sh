#!/usr/bin/env bash
# A custom interceptor in jq. Copy it, and change `intercept_record`.
#
#   kafka-get -b kafka:9092 -t events -G lake | interceptor-jq.sh | hdfs-bucket 'out/%{user}/%F'
#
# Preserve `cursor` and the order of records, so that acks still reach the source.

# The stop signal reaches every stage. jq ignores it, so that it drains its input until EOF.
trap '' INT TERM

exec jq --compact-output --unbuffered '
  # Sets the user header from a JSON body. Long numbers are rejected, because jq 1.6 rounds them.
  def to_name: strings, (numbers | select(fabs < 1e15) | tostring);
  def intercept_record:
    .headers.user = (.body | fromjson | (.user | to_name) // error("no user"));

  # Plain jq would drop a record that it fails on, such as one whose body is {"base64": ...}.
  # The mark is a constant, because the text of a jq error may quote the body.
  . as $record
  | try intercept_record
    catch ($record | .error //= "interceptor-jq: the body is not JSON with a user")
'
