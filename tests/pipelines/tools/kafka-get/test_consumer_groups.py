"""kafka-get -G on a real broker."""

import signal
import time
from pathlib import Path

import pytest

from harness import (
    list_leftover_files,
    make_numbered_lines,
    read_buckets,
    run_shell,
    wait_until,
)
from kafka_admin import KafkaAdmin
from kafka_helpers import publish_without_offset_commit

SHORT_SESSION_FLAGS = "-X session.timeout.ms=2000 -X heartbeat.interval.ms=200"


class ConsumerGroup:
    def __init__(self, kafka, partitions=1):
        self.kafka, self.topic = kafka, kafka.create_topic(partitions)
        self.topic_flags = f"-b {kafka.address} -t {self.topic}"
        self.command = f"kafka-get {self.topic_flags} -G {self.topic} {SHORT_SESSION_FLAGS}"

    def produce_lines(self, lines):
        run_shell(f"kafka-put -R {self.topic_flags}", lines)

    def run_tool(self, *arguments):
        return self.kafka.run_tool(
            "consumer.group.ConsumerGroupCommand", "--group", self.topic, *arguments
        )

    def get_committed_offset(self):
        """Returns the offset that Kafka's group tool reports, summed over all partitions."""
        rows = [line.split() for line in self.run_tool("--describe").decode().splitlines()]
        return sum(int(row[3]) for row in rows if row[:1] == [self.topic] and row[3] != "-")

    def recreate_topic(self):
        self.kafka.run_tool("TopicCommand", "--delete", "--topic", self.topic)
        self.kafka.run_tool("TopicCommand", "--create", "--topic", self.topic, "--partitions", 1)


@pytest.fixture
def group(kafka):
    return ConsumerGroup(kafka)


def read_published_lines():
    return sorted(read_buckets().get(".", b"").splitlines())


def test_a_new_group_starts_at_the_beginning_and_then_resumes(group):
    group.produce_lines(make_numbered_lines(5))
    assert run_shell(f"{group.command} -c 2 | ev-cat --ack -r").stdout == make_numbered_lines(2)
    assert group.get_committed_offset() == 2
    assert run_shell(
        f"{group.command} -e -o end | ev-cat --ack -r"
    ).stdout == make_numbered_lines(3, 2)
    assert run_shell(f"{group.command} -e | ev-cat --ack -r").stdout == b""


def test_a_reader_that_sends_no_acks_commits_no_offset(group, start_job):
    group.produce_lines(make_numbered_lines(5))
    job = start_job(f"{group.command} | cat")
    job.wait_for_message("no sink acknowledges")
    assert group.get_committed_offset() == 0
    job.send_signal()
    job.wait_for_exit()
    assert group.get_committed_offset() == 0


def test_the_committed_offset_never_passes_the_published_records(group, start_job):
    group.produce_lines(make_numbered_lines(5))
    job = start_job(f"{group.command} | hdfs-bucket out --roll-count 3")
    job.read_line()
    wait_until(lambda: group.get_committed_offset() == 3)
    job.signal_stage("hdfs-bucket", signal.SIGKILL)
    assert job.wait_for_exit() != 0 and group.get_committed_offset() == 3
    run_shell(f"{group.command} -e | hdfs-bucket out")
    assert (
        read_buckets() == {".": make_numbered_lines(5)}
        and list_leftover_files() == []
        and group.get_committed_offset() == 5
    )


def test_a_crash_between_the_sink_commit_and_the_offset_commit_duplicates_nothing(group, start_job):
    group.produce_lines(make_numbered_lines(5))
    publish_without_offset_commit(start_job, group.command, 5)
    assert read_buckets() == {".": make_numbered_lines(5)} and group.get_committed_offset() == 0
    run_shell(f"{group.command} -e | hdfs-bucket out")
    assert (
        read_buckets() == {".": make_numbered_lines(5)}
        and list_leftover_files() == []
        and group.get_committed_offset() == 5
    )


def test_records_are_republished_after_an_offset_reset(group):
    group.produce_lines(make_numbered_lines(3))
    run_shell(f"{group.command} -e | hdfs-bucket out")
    group.run_tool("--reset-offsets", "--to-offset", 1, "--topic", group.topic, "--execute")
    run_shell(f"{group.command} -e | hdfs-bucket out")
    assert read_buckets() == {".": make_numbered_lines(3) + make_numbered_lines(2, 1)}


def test_deleted_offsets_give_at_least_once_delivery(group):
    group.produce_lines(make_numbered_lines(3))
    run_shell(f"{group.command} -e | hdfs-bucket out")
    group.run_tool("--delete")
    run_shell(f"{group.command} -e | hdfs-bucket out")
    assert read_buckets() == {".": make_numbered_lines(3) * 2}


@pytest.mark.parametrize("new_count", [2, 9])
def test_a_recreated_topic_is_published_whether_the_consumer_runs_or_not(
    group, start_job, new_count
):
    group.produce_lines(make_numbered_lines(5))
    run_shell(f"{group.command} -e | hdfs-bucket out")
    group.recreate_topic()
    group.produce_lines(make_numbered_lines(5, 5))
    job = start_job(f"{group.command} | hdfs-bucket out --roll-interval 100ms")
    wait_until(lambda: len(read_published_lines()) == 10)
    group.recreate_topic()
    group.produce_lines(make_numbered_lines(new_count, 10))
    wait_until(
        lambda: set(read_published_lines()) == set(make_numbered_lines(10 + new_count).splitlines())
    )
    job.send_signal()
    job.run_to_completion()


def test_a_blocked_stdout_does_not_end_the_group_membership(group, start_job):
    group.produce_lines(make_numbered_lines(200_000))
    job = start_job(
        f"{group.command} -X max.poll.interval.ms=2000 -e --verbose | ev-cat --ack -r"
    )
    first = job.read_line()
    time.sleep(5)
    result = job.run_to_completion()
    assert first + result.stdout == make_numbered_lines(200_000)
    assert (
        result.stderr.count("reading 1 partition") == 1 and group.get_committed_offset() == 200_000
    )


def test_a_rebalance_requests_a_sink_commit_so_that_nothing_is_read_twice(kafka, start_job):
    group = ConsumerGroup(kafka, partitions=4)
    group.produce_lines(make_numbered_lines(100_000))
    first = start_job(
        f"{group.command} --verbose | (trap '' TERM; tee received)"
        " | hdfs-bucket out --roll-interval 1h"
    )
    wait_until(
        lambda: Path("received").exists() and Path("received").read_bytes().count(b"\n") == 100_000
    )
    second = start_job(f"{group.command} --verbose | ev-cat --ack")
    second.wait_for_message("reading 2 partitions")
    assert read_published_lines() == sorted(make_numbered_lines(100_000).splitlines())
    second.send_signal()
    assert second.run_to_completion().stdout == b""
    wait_until(lambda: first.stderr.count("reading 4 partitions") == 2)
    first.send_signal()
    first.run_to_completion()


def test_kafka_put_acks_delivered_and_rejected_records(kafka, group):
    destination_flags = f"-b {kafka.address} -t {kafka.create_topic()}"
    group.produce_lines(b"a\n" + b"x" * 5000 + b"\nb\n")
    run_shell(f"{group.command} -e | kafka-put {destination_flags} -X message.max.bytes=2000")
    assert (
        run_shell(f"kafka-get {destination_flags} -e -r").stdout == b"a\nb\n"
        and group.get_committed_offset() == 3
    )
    assert b"cursor" not in run_shell(f"kafka-get {destination_flags} -e").stdout


def test_kafka_put_acks_on_idle_input_after_it_recreates_its_client_twice(kafka, group, start_job):
    # Each smaller size limit makes kafka-put replace its client. Both records arrive in one block,
    # so the third client could reuse the descriptor numbers of the first.
    topics = [kafka.create_topic(max_message_bytes=limit) for limit in (40_000, 20_000)]
    group.produce_lines("".join(f"{topic}\n" for topic in topics))
    job = start_job(f"{group.command} | kafka-put -b {kafka.address} -t '%{{@body}}' --verbose")
    wait_until(lambda: group.get_committed_offset() == 2)
    assert job.stderr.count("reducing batch.size") == 2
    job.send_signal()
    job.run_to_completion()


def test_a_member_retries_and_can_be_stopped_during_an_outage(kafka, group, start_job):
    group.produce_lines(b"before\n")
    retrying_job = start_job(f"{group.command} | ev-cat --ack -r")
    stopped_job = start_job(f"kafka-get {group.topic_flags} -G {group.topic}-2 | ev-cat --ack -r")
    assert retrying_job.read_line() == stopped_job.read_line() == b"before\n"
    # An offset commit that the outage interrupted would fail the stop, or replay the record.
    admin = KafkaAdmin(kafka.address)
    for name in group.topic, f"{group.topic}-2":
        wait_until(lambda: admin.fetch_offset(name, group.topic)[0] == 1)
    kafka.stop_service()
    try:
        stopped_job.wait_for_message("waiting for Kafka")
        stopped_job.send_signal()
        stopped_job.run_to_completion()
    finally:
        kafka.start_service()
    group.produce_lines(b"after\n")
    assert (
        retrying_job.read_line() == b"after\n"
        and retrying_job.stderr.count("waiting for Kafka") == 1
    )
