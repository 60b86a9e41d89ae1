"""ev-cat: concatenation, --format and --multiline."""

from pathlib import Path

import pytest

from harness import (
    format_record,
    make_numbered_lines,
    parse_bodies,
    parse_records,
    read_buckets,
    read_ports,
    run_shell,
    send_tcp,
)


def test_ev_cat_concatenates_files_in_compact_form_without_cursors():
    Path("a").write_text('{ "body": "\\u9519", "cursor": "c", "headers": {"n": 1} }')
    assert run_shell("ev-cat a - a", format_record(None)).stdout.decode().splitlines() == [
        '{"headers":{"n":"1"},"body":"错"}',
        '{"headers":{},"body":null}',
        '{"headers":{"n":"1"},"body":"错"}',
    ]
    result = run_shell("ev-cat -r a missing", status=1)
    assert (result.stdout.decode(), result.stderr) == (
        "错\n",
        "ev-cat: cannot open missing: No such file or directory\n",
    )


def test_ev_cat_format_expands_headers_and_time_escapes():
    stdin = format_record("a", timestamp="1781481600123", app="shop") + format_record(
        "b", timestamp="0"
    )
    result = run_shell("ev-cat --format '%F %T [%{app}] %{@body}' --tz Asia/Shanghai", stdin)
    assert result.stdout == b"2026-06-15 08:00:00 [shop] a\n1970-01-01 08:00:00 [] b\n"
    assert "no header 'app'" in result.stderr


def test_multiline_joins_the_lines_of_each_sender(start_job):
    lines = [("a", "1 a"), ("b", " orphan"), ("b", "2 b"), ("a", " at a"), ("b", " at b")]
    stdin = "".join(
        format_record(body, origin=origin, n=n) for n, (origin, body) in enumerate(lines)
    )
    job = start_job("ev-cat --multiline '^\\d'")
    job.write_stdin(stdin)
    # The records must arrive while stdin is still open.
    records = parse_records(b"".join(job.read_line() for _ in range(3)))
    assert [(record["headers"]["n"], record["body"]) for record in records] == [
        ("1", " orphan"),
        ("0", "1 a\n at a"),
        ("2", "2 b\n at b"),
    ]


@pytest.mark.parametrize("command", ["ev-cat -R in", "dir-tail in --once"])
def test_multiline_keeps_an_empty_line_inside_an_event(command):
    Path("in").write_text("\nERROR a\n\n at b\n\nERROR c\n\n")
    output = run_shell(f"{command} --multiline ^ERROR").stdout
    assert parse_bodies(output) == [b"ERROR a\n\n at b", b"ERROR c"]


def test_multiline_ends_an_event_with_its_plain_file():
    output = run_shell("echo E > a; echo ' b' > b; ev-cat -R a b --multiline ^E").stdout
    assert parse_bodies(output) == [b"E", b" b"]


def join_syslog_lines(start_job, lines, listen_flags, pattern):
    job = start_job(
        f"pp-listen 0 --port-file port --syslog {listen_flags} --count {len(lines)}"
        f" | ev-cat --multiline '{pattern}'"
    )
    send_tcp(read_ports()[0], "".join(line + "\n" for line in lines).encode())
    return parse_records(job.run_to_completion().stdout)


def test_multiline_joins_the_lines_of_a_relay_by_host_and_process(start_job):
    senders = "web1 app 1", "web2 app 1", "web1 app 2"
    lines = [
        f"<11>1 - {sender} - - {text} {index}"
        for text in ("ERROR", "at")
        for index, sender in enumerate(senders)
    ]
    records = join_syslog_lines(start_job, lines, "", "^ERROR")
    assert [record["body"] for record in records] == [f"ERROR {n}\nat {n}" for n in range(3)]


def test_multiline_joins_a_line_without_a_syslog_header_to_its_message(start_job):
    lines = ["<11>1 - web1 app - - - failed", "\tat A.a(A.java:1)"]
    (record,) = join_syslog_lines(start_job, lines, "--keep-raw", r"^<\d+>")
    assert record["body"] == "\n".join(lines) and "error" not in record


def test_multiline_key_replaces_the_default_key():
    lines = [("a", "ERROR a"), ("b", "ERROR b"), ("a", " at a"), ("b", " at b")]
    stdin = "".join(
        format_record(body, thread=thread, host=n) for n, (thread, body) in enumerate(lines)
    )
    output = run_shell("ev-cat --multiline ^ERROR --multiline-key '%{thread}'", stdin).stdout
    assert parse_bodies(output) == [b"ERROR a\n at a", b"ERROR b\n at b"]


def test_multiline_splits_an_oversized_event_into_marked_fragments():
    records = parse_records(run_shell("seq 1000000 | ev-cat -R --multiline '^x'").stdout)
    assert len(records) == 2 and all("longer than 4M" in record["error"] for record in records)
    assert "\n".join(record["body"] for record in records).split() == [
        str(n + 1) for n in range(10**6)
    ]


TRACES = b"".join(b"ERROR %d\n at a\n at b\n" % number for number in range(100))


@pytest.mark.parametrize("source_type", ["file", "spool", "kafka"])
def test_joined_events_are_acknowledged_and_filed_once(request, source_type):
    Path("in").write_bytes(TRACES)
    source = "dir-tail in --once --positions pos"
    if source_type == "spool":
        run_shell("ev-spool -R spool --put", TRACES)
        source = "ev-spool spool"
    elif source_type == "kafka":
        kafka = request.getfixturevalue("kafka")
        topic = kafka.auto_create_topic()
        run_shell(f"kafka-put -R -b {kafka.address} -t {topic} -k key", TRACES)
        source = f"kafka-get -b {kafka.address} -t {topic} -G {topic} -e"
    for _ in range(2):
        run_shell(f"{source} | ev-cat --multiline ^ERROR | hdfs-bucket out --format records")
    assert b"".join(body + b"\n" for body in parse_bodies(read_buckets()["."])) == TRACES
    assert len(parse_bodies(read_buckets()["."])) == 100


def test_multiline_with_ack_acknowledges_the_joined_events():
    Path("in").write_bytes(TRACES)
    command = "dir-tail in --once --positions pos | ev-cat --multiline ^ERROR --ack"
    assert [len(parse_bodies(run_shell(command).stdout)) for _ in range(2)] == [100, 0]


def test_multiline_removes_the_cursors_of_a_source_that_has_exited():
    saved = '{"headers":{},"body":"ERROR","cursor":"00000001/0000000000000001/1"}\n'
    run_shell("ev-cat --multiline ^ERROR | hdfs-bucket out", saved)
    assert read_buckets() == {".": b"ERROR\n"}


def test_a_write_that_fails_inside_a_record_leaves_only_whole_records():
    events = make_numbered_lines(5000)
    Path("in").write_bytes(events)
    source = "dir-tail in --once --positions pos"
    result = run_shell(f"{source} | (ulimit -f 7; ev-cat --ack >> output)", status=1)
    assert "File too large" in result.stderr
    run_shell(f"{source} | ev-cat --ack >> output")
    assert set(parse_bodies(Path("output").read_bytes())) == set(events.splitlines())


def test_a_record_is_not_appended_to_a_partial_line():
    Path("output").write_text("whole\npart")
    assert "partial line" in run_shell("ev-cat -R -r --ack >> output", "next\n").stderr
    assert Path("output").read_text() == "whole\npart\nnext\n"
