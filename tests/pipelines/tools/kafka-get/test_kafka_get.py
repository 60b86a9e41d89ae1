"""kafka-get without a consumer group, on a real broker."""

import signal
import time
from pathlib import Path

from harness import (
    decode_value,
    format_record,
    make_numbered_lines,
    parse_records,
    run_shell,
    wait_until,
)


def test_offset_flags_select_the_start_and_end(create_topic_flags):
    topic_flags = create_topic_flags()
    run_shell(f"kafka-put -R {topic_flags}", "0\n1\n2\n")
    time.sleep(0.01)
    boundary_millis = int(time.time() * 1000)
    run_shell(f"kafka-put -R {topic_flags}", "3\n4\n")
    for flags, expected in {
        "-o beginning -e": "01234",
        "-o end -e": "",
        "-o 1 -c 2": "12",
        "-o -2 -e": "34",
        "-o -99 -e": "01234",
        "-o 99 -e": "",
        "-p 0 -c 1": "0",
        f"-o s@{boundary_millis} -e": "34",
        f"-o s@{boundary_millis * 2} -e": "",
    }.items():
        assert (
            "".join(run_shell(f"kafka-get {topic_flags} -r {flags}").stdout.decode().split())
            == expected
        ), flags
    assert "only partitions 0 to 0" in run_shell(f"kafka-get {topic_flags} -p 1", status=1).stderr
    assert "Unknown topic" in run_shell(f"kafka-get {topic_flags}-missing", status=1).stderr


def test_new_records_and_partitions_are_consumed_until_a_stop_signal(
    kafka, create_topic_flags, start_job
):
    topic_flags = create_topic_flags()
    consumer, broken_pipe_job = start_job(f"kafka-get {topic_flags} -r"), start_job(
        f"kafka-get {topic_flags} | sleep 0.5"
    )
    assert broken_pipe_job.wait_for_exit() == 128 + signal.SIGPIPE and broken_pipe_job.stderr == ""
    run_shell(f"kafka-put -R {topic_flags}", "live\n")
    assert consumer.read_line() == b"live\n"
    kafka.run_tool(
        "TopicCommand", "--alter", "--topic", topic_flags.split()[-1], "--partitions", 12
    )
    run_shell(f"kafka-put {topic_flags}", format_record("in a new partition", key="billing"))
    assert consumer.read_line() == b"in a new partition\n"
    consumer.send_signal()
    assert consumer.run_to_completion().stderr == ""


def test_an_oversized_message_is_split_into_marked_fragments(create_topic_flags):
    topic_flags = create_topic_flags(max_message_bytes=9_000_000)
    run_shell(
        f"kafka-put {topic_flags} -X message.max.bytes=9000000", format_record("y" * 5_000_000)
    )
    records = parse_records(run_shell(f"kafka-get {topic_flags} -e").stdout)
    assert b"".join(decode_value(record["body"]) for record in records) == b"y" * 5_000_000
    assert ["longer than 4M" in record["error"] for record in records] == [True, True]


def test_kafka_get_can_be_stopped_during_an_outage(unreachable_broker, start_job):
    job = start_job(f"kafka-get {unreachable_broker}")
    job.wait_for_message("waiting for Kafka")
    job.send_signal()
    assert job.run_to_completion().stdout == b""


def test_a_load_is_written_in_batches_and_nothing_is_withheld(start_job, create_topic_flags):
    topic_flags = create_topic_flags()
    output = Path("output")
    output.touch()
    start_job(f"kafka-get {topic_flags} -o beginning -r --linger 1s > output")
    producer = start_job(f"kafka-put -R {topic_flags} -X linger.ms=0")
    producer.write_stdin(make_numbered_lines(1))
    wait_until(output.read_bytes)
    sizes = set()
    for number in range(1, 4000):
        producer.write_stdin(make_numbered_lines(1, number))
        sizes.add(output.stat().st_size)
        time.sleep(0.001)
    wait_until(lambda: output.read_bytes() == make_numbered_lines(4000), "all events")
    assert len(sizes) < 400
