"""kafka-get skips no record when offsets, topics or logs change under it."""

import json
import shutil
import signal
import time
from pathlib import Path

import pytest

from harness import (
    STORED_FORMATS,
    make_numbered_lines,
    parse_records,
    read_buckets,
    read_metrics,
    run_shell,
    wait_until,
)
from kafka_admin import KafkaAdmin
from kafka_helpers import count_lines, publish_without_offset_commit
from real_services import make_unique_name


class Topic:
    """A topic with a consumer group of the same name."""

    def __init__(self, kafka, partition_count=1, name=None, **settings):
        self.admin, self.name = KafkaAdmin(kafka.address), name or make_unique_name()
        self.flags = f"-b {kafka.address} -t {self.name}"
        self.command = (
            f"kafka-get {self.flags} -G {self.name}"
            " -X session.timeout.ms=2000 -X heartbeat.interval.ms=200"
        )
        self.admin.create_topic(self.name, partition_count, **settings)

    def produce_events(self, count, first=0, partition=0):
        run_shell(f"kcat -P {self.flags} -p {partition}", make_numbered_lines(count, first))

    def publish_events(self, flags="", status=0):
        return run_shell(f"{self.command} -e {flags} | hdfs-bucket out", status=status)

    def recreate_topic(self):
        self.admin.delete_topic(self.name)
        self.admin.create_topic(self.name)

    def fetch_offset(self, partition=0):
        return self.admin.fetch_offset(self.name, self.name, partition)

    def commit_offset(self, offset, metadata=""):
        self.admin.commit_offset(self.name, self.name, offset, metadata)


@pytest.fixture
def topic(kafka):
    return Topic(kafka)


def read_event_numbers():
    return sorted(int(line.split()[1]) for line in read_buckets().get(".", b"").splitlines())


def test_a_mirror_with_lower_offsets_and_the_same_metadata_is_read(topic):
    # The test commits what MirrorMaker 2 would: a translated offset with the original metadata.
    topic.produce_events(3000)
    topic.publish_events()
    _, metadata = topic.fetch_offset()
    topic.recreate_topic()
    topic.produce_events(3000, 2500)
    topic.commit_offset(500, metadata)
    topic.publish_events()
    assert read_event_numbers() == list(range(5500))


def test_a_restored_offset_does_not_hide_the_records_of_a_regrown_log(topic):
    topic.produce_events(100)
    topic.publish_events()
    backup = topic.fetch_offset()
    first_records = run_shell(f"kafka-get {topic.flags} -e").stdout
    topic.produce_events(100, 100)
    topic.publish_events()
    topic.recreate_topic()
    topic.admin.append_records(topic.name, parse_records(first_records))
    topic.produce_events(150, 200)
    topic.commit_offset(*backup)
    assert "truncated" not in topic.publish_events().stderr
    assert read_event_numbers() == list(range(350))


def test_a_log_that_diverges_between_the_group_offset_and_the_sink_position_is_read(
    topic, start_job
):
    topic.produce_events(100)
    first_records = run_shell(f"kafka-get {topic.flags} -c 60").stdout
    publish_without_offset_commit(start_job, topic.command, 100)
    checkpoint = topic.fetch_offset()
    assert checkpoint[0] == 0 and read_event_numbers() == list(range(100))
    topic.recreate_topic()
    topic.admin.append_records(topic.name, parse_records(first_records))
    topic.produce_events(100, 100)
    topic.commit_offset(*checkpoint)
    assert "truncated or replaced" in topic.publish_events().stderr
    numbers = read_event_numbers()
    assert set(numbers) == set(range(200)) and len(numbers) <= 210


def test_a_partition_added_between_runs_is_read_from_its_beginning(topic):
    topic.publish_events("-o end")
    topic.admin.add_partitions(topic.name, 2)
    topic.produce_events(5, partition=1)
    topic.publish_events("-o end")
    assert read_event_numbers() == list(range(5))


@pytest.mark.long_running
def test_a_running_member_reads_an_added_partition_from_its_beginning(topic, start_job):
    job = start_job(f"{topic.command} -o end | ev-cat --ack -r")
    wait_until(lambda: topic.fetch_offset()[0] == 0)
    topic.admin.add_partitions(topic.name, 2)
    topic.produce_events(1, partition=1)
    assert job.read_line() == b"event 0\n"


@pytest.mark.parametrize("fault", ["recreated topic", "expired offsets"])
def test_the_commit_log_shows_that_a_group_without_offsets_ran_before(topic, fault):
    topic.produce_events(5)
    topic.publish_events()
    if fault == "recreated topic":
        topic.recreate_topic()
    else:
        topic.admin.delete_group(topic.name)
    wait_until(lambda: topic.fetch_offset()[0] == -1)
    topic.produce_events(5, 5)
    topic.publish_events("-o end")
    assert set(read_event_numbers()) == set(range(10))


@pytest.mark.long_running
def test_a_first_run_says_how_many_records_it_skips(topic):
    topic.produce_events(5)
    assert "partition 0, so -o skips 4 records" in topic.publish_events("-o -1").stderr
    assert read_event_numbers() == [4]


@pytest.mark.long_running
@pytest.mark.parametrize("new_count", [500, 1000, 1500])
def test_a_topic_recreated_while_a_consumer_without_a_group_is_paused_is_read(
    topic, start_job, new_count
):
    topic.produce_events(1000)
    job = start_job(f"kafka-get {topic.flags} -r > lines")
    wait_until(lambda: count_lines("lines") == 1000)
    job.signal_stage("kafka-get", signal.SIGSTOP)
    topic.recreate_topic()
    topic.produce_events(new_count, 1000)
    time.sleep(1.1)  # A shorter pause does not count as an interruption.
    job.signal_stage("kafka-get", signal.SIGCONT)
    wait_until(lambda: Path("lines").read_bytes() == make_numbered_lines(1000 + new_count))


def test_an_offset_behind_an_open_transaction_is_kept(topic, start_job):
    topic.produce_events(10)
    transaction = start_job(f"kcat -P {topic.flags} -X transactional.id={topic.name}")
    # kcat reads whole blocks, so the padding makes it send the first line.
    transaction.write_stdin(b"event 10\nevent 99" + b" " * 10_000)
    wait_until(lambda: topic.admin.get_end_offset(topic.name) == 11)
    topic.produce_events(10, 11)
    topic.commit_offset(15)
    topic.publish_events()
    assert read_event_numbers() == [] and topic.fetch_offset()[0] == 15
    job = start_job(f"{topic.command} --metrics-file metrics | hdfs-bucket out --roll-count 7")
    wait_until(Path("metrics").exists)
    wait_until(lambda: read_metrics("metrics").get("consumer_lag_records") == 6)
    transaction.run_to_completion(b"\n")
    job.read_line()
    assert read_event_numbers() == [*range(15, 21), 99]


def test_records_deleted_before_they_were_read_are_reported_once_as_a_loss(topic):
    topic.produce_events(10)
    topic.publish_events()
    topic.produce_events(10, 10)
    topic.admin.delete_records(topic.name, 17)
    stderr = topic.publish_events("-q", status=1).stderr
    assert f"lost 7 records of topic {topic.name} partition 0" in stderr
    topic.admin.delete_records(topic.name, 20)
    assert topic.publish_events().stderr == ""
    assert read_event_numbers() == [*range(10), 17, 18, 19]


def test_a_mid_flight_checkpoint_of_version_1_is_continued(topic):
    # Release 0.2.0 published five events, and was killed before it committed their offset.
    fixture = STORED_FORMATS / "stored-1-mid-flight/kafka"
    shutil.copytree(fixture / "out", "out")
    topic.produce_events(8)
    topic.commit_offset(**json.loads((fixture / "offset.json").read_text()))
    run_shell(f"{topic.command} -c 2 | ev-cat --ack")
    topic.produce_events(2, 8)
    topic.publish_events()
    assert read_event_numbers() == list(range(10))


def test_a_checkpoint_of_version_2_replays_with_its_stored_positions(kafka):
    fixture = STORED_FORMATS / "stored-3/kafka"
    topic = Topic(kafka, name="stored-checkpoint")
    stored_records = parse_records((fixture / "records.jsonl").read_bytes())
    topic.admin.append_records(topic.name, stored_records)
    topic.commit_offset(**json.loads((fixture / "offset.json").read_text()))
    assert run_shell(f"{topic.command} -e | tee replayed | ev-cat --ack").stderr == ""
    assert [record["cursor"][9:] for record in parse_records(Path("replayed").read_bytes())] == [
        record["cursor"][9:] for record in stored_records[2:]
    ]
