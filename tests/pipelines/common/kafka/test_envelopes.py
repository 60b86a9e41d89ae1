"""--flume-avro on a real broker, with the Apache Avro library as the reference implementation."""

import io
import json

import avro.io
import avro.schema
import pytest

from harness import decode_value, format_record, parse_bodies, parse_records, run_shell

FIELDS = [
    {"name": "headers", "type": {"type": "map", "values": "string"}},
    {"name": "body", "type": "bytes"},
]
SCHEMA = avro.schema.parse(json.dumps({"type": "record", "name": "Event", "fields": FIELDS}))


@pytest.fixture
def topic_flags(kafka):
    return f"-b {kafka.address} -t {kafka.create_topic()}"


def encode_envelope(body, **headers):
    buffer = io.BytesIO()
    event = {"headers": headers, "body": body}
    avro.io.DatumWriter(SCHEMA).write(event, avro.io.BinaryEncoder(buffer))
    return buffer.getvalue()


def test_kafka_put_encodes_records_as_envelopes(topic_flags):
    stdin = (
        format_record(b"\xff" * 300, 错="误", key="k", topic="t")
        + format_record("")
        + format_record(None)
    )
    run_shell(f"kafka-put {topic_flags} --flume-avro", stdin + '{"error":"why","body":"x"}\n')
    result = run_shell(f"kafka-get {topic_flags} -e")
    full, empty, tombstone, marked = parse_records(result.stdout)
    assert decode_value(full["body"]) == encode_envelope(b"\xff" * 300, 错="误", key="k", topic="t")
    assert full["headers"]["key"] == "k" and "错" not in full["headers"]
    assert decode_value(empty["body"]) == encode_envelope(b"") and tombstone["body"] is None
    assert marked["error"] == "why" and result.stderr.count("add --flume-avro") == 1


def test_kafka_get_decodes_envelopes_and_marks_other_values(topic_flags):
    valid_envelope = encode_envelope(b"a\nb", timestamp="5", topic="first", key="inner", app="x")
    values = [valid_envelope, valid_envelope[:-1], valid_envelope + b"\0", b'{"plain":1}', b""]
    run_shell(f"kafka-put {topic_flags} -k outer", "".join(map(format_record, values)))
    output = run_shell(f"kafka-get {topic_flags} -e --flume-avro").stdout
    assert parse_bodies(output) == [b"a\nb"] + values[1:]
    decoded, *others = parse_records(output)
    assert decoded["headers"] == {
        "timestamp": "5",
        "topic": "first",
        "key": "outer",
        "app": "x",
        "partition": "0",
        "offset": "0",
    }
    reasons = {record["error"] for record in others}
    assert reasons == {"kafka-get: the value is not a Flume Avro envelope"}
    assert run_shell(f"kafka-get {topic_flags} -c 1 -r --flume-avro").stdout == b"a\nb\n"
