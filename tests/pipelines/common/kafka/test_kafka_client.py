"""Behaviour that kafka-put and kafka-get share: round trips and properties."""

import time
from pathlib import Path

import pytest

from harness import format_record, parse_records, run_shell


def test_records_round_trip_byte_for_byte(create_topic_flags):
    topic_flags = create_topic_flags()
    stdin = (
        format_record("x\ny", a="1")
        + format_record("", b="")
        + format_record(None, key="gone")
        + format_record(b"\xb4\xed\x81\x5c\0", 错={"base64": "/wA="}, key="")
        + '{"headers":{"a":"1","a":"2"},"error":"earlier: reason","body":"marked"}\n'
    )
    sent = run_shell("ev-cat", stdin).stdout
    run_shell(f"kafka-put {topic_flags}", sent)
    output = run_shell(f"kafka-get {topic_flags} -e").stdout
    assert b'"a":"1","a":"2"' in output
    output = parse_records(output)
    for offset, record in enumerate(output):
        added = [
            record["headers"].pop(name) for name in ("topic", "partition", "offset", "timestamp")
        ]
        assert added[:3] == [topic_flags.split()[-1], "0", str(offset)]
        assert abs(int(added[3]) / 1000 - time.time()) < 600
    assert output == parse_records(sent)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_properties_are_read_from_a_file(kafka, create_topic_flags, encoding):
    topic = create_topic_flags().split()[-1]
    text = f"\ufeff# brokers\r\n\r\nbootstrap.servers = {kafka.address}\r\n"
    Path("kafka.conf").write_bytes(text.encode(encoding))
    run_shell(f"kafka-put -R -F kafka.conf -t {topic} -X compression.type=lz4", "a\n")
    assert run_shell(f"kafka-get -F kafka.conf -t {topic} -e -r").stdout == b"a\n"


@pytest.mark.parametrize("tool", ["kafka-put", "kafka-get"])
@pytest.mark.parametrize(
    "flags",
    [
        "-X hunter2",
        "-X sasl.pasword=hunter2",
        "sasl.password=hunter2",
        "-F bad.conf",
        "-X 'sasl.password: hunter2=='",
        "-X sasl.jaas.config=hunter2",
        "-t 'a b'",
    ],
)
def test_usage_errors_print_no_secret(unreachable_broker, tool, flags):
    Path("bad.conf").write_text("hunter2\n")
    assert "hunter2" not in run_shell(f"{tool} {unreachable_broker} {flags}", status=2).stderr


@pytest.mark.parametrize(
    "template",
    [
        "# brokers\rclient.id=a\rbootstrap.servers={}\r",
        "! brokers\nbootstrap.servers: {}\n",
        "bootstrap.servers \\\n    {}",
    ],
)
def test_a_properties_file_has_java_syntax(kafka, template):
    Path("kafka.conf").write_bytes(template.format(kafka.address).encode())
    run_shell(f"kafka-get -F kafka.conf -t {kafka.auto_create_topic()} -e")


@pytest.mark.parametrize(
    "text",
    [
        "security.protocol=SASL_SSL sasl.password=hunter2",
        "client.id=a security.protocol=SSL sasl.password=hunter2",
        "sasl.username=a;sasl.password = hunter2",
        "bootstrap.servers=127.0.0.1:1 password=hunter2",
        "sasl.mechanism=PLAIN password=hunter2",
        "security.protocol=hunter2",
        "debug=all,hunter2",
        "sasl.password=abc\nhunter2==",
        "sasl.password=abc\nmy.hunter2",
    ],
)
def test_a_malformed_properties_file_is_refused_without_printing_a_value(unreachable_broker, text):
    Path("bad.conf").write_text(text)
    stderr = run_shell(f"kafka-put {unreachable_broker} -F bad.conf", status=2).stderr
    assert "hunter2" not in stderr


@pytest.mark.parametrize(
    "setting",
    [
        "acks=1",
        "acks=0",
        "retries=0",
        "max.in.flight=20",
        "message.max.bytes=20000000",
        "message.max.bytes=900000000",
        "receive.message.max.bytes=2000000",
        "reconnect.backoff.ms=2001",
    ],
)
def test_one_property_alone_conflicts_with_no_default(kafka, setting):
    topic_flags = f"-b {kafka.address} -t {kafka.auto_create_topic()}"
    flags = f"{topic_flags} -X {setting}"
    # A new partition may refuse its first message, which acks=0 and retries=0 would not resend.
    run_shell(f"kafka-put -R -k key {topic_flags}", "first\n")
    run_shell(f"kafka-put -R -k key {flags}", "a\n")
    assert run_shell(f"kafka-get {flags} -c 2 -r").stdout == b"first\na\n"
