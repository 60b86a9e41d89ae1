"""How hdfs-bucket turns bodies into rows, and keeps the records that cannot be replayed."""

import json
import re
import socket
from pathlib import Path

from harness import (
    find_paths,
    format_record,
    make_numbered_lines,
    parse_records,
    read_buckets,
    run_shell,
    wait_until,
)

MULTILINE_BODIES = [json.dumps({"id": 1, "tags": ["a b"]}, indent=2), None, b"\n\x03abc", "a\n b"]


def format_multiline_records():
    return "".join(format_record(body) for body in MULTILINE_BODIES)


def test_text_format_keeps_json_on_one_row_and_rejects_binary_with_a_line_end():
    result = run_shell("hdfs-bucket out", format_multiline_records())
    buckets = read_buckets()
    assert buckets["."] == b'{"id":1,"tags":["a b"]}\na\n b\n'
    [rejected] = parse_records(buckets["_rejected"])
    assert rejected["body"] == "\n\x03abc" and "use --format records" in rejected["error"]
    assert "use --format records" in result.stderr


def test_records_format_keeps_every_body():
    run_shell("hdfs-bucket out --format records", format_multiline_records())
    bodies = [record["body"] for record in parse_records(read_buckets()["."])]
    assert bodies == [MULTILINE_BODIES[0], None, "\n\x03abc", "a\n b"]


def test_records_without_cursors_are_synced_before_their_batch_rolls(start_job):
    """A test cannot cut the power, so it traces the system calls instead."""
    job = start_job("strace -f -y -e trace=fsync -o trace hdfs-bucket -R out --roll-interval 1h")
    job.write_stdin("one\n")
    wait_until(Path("trace").exists)
    for path in "0001/own/0", "0001/own/manifest", "0001/own", "0001":
        wait_until(lambda: re.search(f"fsync.*{path}>", Path("trace").read_text()), path)
    job.write_stdin("two\n")
    wait_until(lambda: Path("trace").read_text().count("/own/0>") == 2)
    assert read_buckets() == {}


def test_input_is_saved_as_soon_as_a_stop_signal_arrives_during_an_outage(start_job):
    lines = make_numbered_lines(100)
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        url = f"webhdfs://127.0.0.1:{bound_socket.getsockname()[1]}/x"
        job = start_job(f"hdfs-bucket -R {url} --roll-count 10 --stop-timeout 1h")
        job.write_stdin(lines)
        wait_until(lambda: find_paths("state", "_runnel"))
        job.send_signal()
        wait_until(lambda: [path.read_bytes() for path in find_paths("state", "own/0")] == [lines])
