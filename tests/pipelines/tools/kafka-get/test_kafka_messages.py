"""How kafka-get converts messages of other producers: timestamps, tombstones and compression."""

import time
from pathlib import Path

import pytest

from harness import format_record, parse_records, run_shell


def test_a_timestamp_header_in_another_unit_becomes_milliseconds(kafka):
    flags = f"-b {kafka.address} -t {kafka.auto_create_topic()}"
    expected_by_text = {
        "1799100000": "1799100000000",
        "1799100000.25": "1799100000250",
        "1799100000123456": "1799100000123",
        "1799100000123456789": "1799100000123",
        "1799100000123": "1799100000123",
        "1000": "1000",
        "Monday": "Monday",
    }
    for text in expected_by_text:
        run_shell(f"kcat -P {flags} -H timestamp={text}", text)
    records = parse_records(run_shell(f"kafka-get {flags} -e").stdout)
    assert {r["body"]: r["headers"]["timestamp"] for r in records} == expected_by_text
    seconds = next(r["headers"] for r in records if r["body"] == "1799100000")
    assert seconds["original_timestamp"] == "1799100000" and "kafka_timestamp" in seconds
    for record in parse_records(run_shell(f"kafka-get {flags} -e --kafka-timestamp").stdout):
        assert abs(int(record["headers"]["kafka_timestamp"]) / 1000 - time.time()) < 600


def test_a_tombstone_differs_from_an_empty_value_after_a_spool(kafka):
    flags = f"-b {kafka.address} -t {kafka.auto_create_topic()}"
    run_shell(f"kafka-put {flags} -k key", format_record(None) + format_record(""))
    output = run_shell(f"kafka-get {flags} -e | ev-spool spool | ev-cat --ack").stdout
    assert [record["body"] for record in parse_records(output)] == [None, ""]


def produce_zstd(flags, line_count, line_size, batch_size):
    run_shell(
        f"head -{line_count} <(yes $(printf %0{line_size}d 0)) | kcat -P {flags} -z zstd"
        f" -X batch.size={batch_size} -X message.max.bytes={batch_size} -X linger.ms=3000"
    )


@pytest.mark.long_running
def test_very_repetitive_batches_are_read_in_bounded_memory(create_topic_flags):
    flags = create_topic_flags(partitions=2)
    produce_zstd(flags, 40_000, 10_000, 1_000_000)
    command = f"/usr/bin/time -f %M -o peak kafka-get {flags} -e -r | wc -l"
    assert int(run_shell(command).stdout) == 40_000
    assert int(Path("peak").read_text()) < 160 * 1024


@pytest.mark.long_running
def test_a_batch_that_expands_to_120_mb_is_read_or_named_with_the_limit(kafka, start_job):
    flags = f"-b {kafka.address} -t {kafka.auto_create_topic()}"
    produce_zstd(f"{flags} -p 0", 1200, 100_000, 200_000_000)
    run_shell(f"kcat -P {flags} -p 1", "other\n")
    assert int(run_shell(f"kafka-get {flags} -e -r | wc -l").stdout) == 1201

    job = start_job(f"kafka-get {flags} -r -X receive.message.max.bytes=5000000")
    job.wait_for_message("receive.message.max.bytes")
    assert "partition 0" in job.stderr and job.read_line() == b"other\n"
