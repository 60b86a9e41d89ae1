"""kafka-get while real brokers fail."""

import collections
import signal

import pytest

from harness import make_numbered_lines, read_buckets, run_shell, wait_until
from kafka_admin import KafkaAdmin
from real_services import run_services_script

pytestmark = pytest.mark.long_running


def count_published_events(root):
    lines = read_buckets(root).get(".", b"").splitlines()
    return collections.Counter(int(line.split()[1]) for line in lines)


def wait_for_event(root, number):
    wait_until(lambda: number in count_published_events(root), f"event {number} in {root}")


def test_every_record_is_read_after_an_unclean_election_truncates_the_log(kafka_cluster, start_job):
    topic = kafka_cluster.create_replicated_topic([2, 3])
    flags = f"-b {kafka_cluster.address} -t {topic}"

    def build_command(root, extra_flags=""):
        return (
            f"kafka-get {flags} -G {topic}-{root} {extra_flags}"
            f" | hdfs-bucket {root} --roll-interval 100ms > /dev/null"
        )

    run_shell(f"kcat -P {flags}", make_numbered_lines(3000))
    kafka_cluster.stop_broker(3)
    run_shell(f"kcat -P {flags}", make_numbered_lines(1000, 3000))
    jobs = {
        "running": start_job(build_command("running")),
        "paused": start_job(build_command("paused", "-X session.timeout.ms=200000")),
        "no-group": start_job(f"kafka-get {flags} | hdfs-bucket no-group --roll-interval 100ms"),
    }
    run_shell(build_command("stopped", "-e"))
    for root in jobs:
        wait_for_event(root, 3999)
    for root in "paused", "no-group":
        jobs[root].signal_stage("kafka-get", signal.SIGSTOP)

    kafka_cluster.kill_broker(2)
    kafka_cluster.start_broker(3)
    kafka_cluster.elect_unclean_leader(topic, 3)
    jobs["running"].wait_for_message("truncated or replaced")
    run_shell(f"kcat -P {flags}", make_numbered_lines(1500, 4000))
    for root in "paused", "no-group":
        jobs[root].signal_stage("kafka-get", signal.SIGCONT)
    run_shell(build_command("stopped", "-e"))

    for root in *jobs, "stopped":
        wait_for_event(root, 5499)
        counts = count_published_events(root)
        assert set(counts) == set(range(5500)), root
        assert all(2500 <= number < 3000 for number in counts if counts[number] > 1), root


def test_a_partition_without_a_leader_is_named_while_the_others_are_read(
    kafka_cluster, start_job
):
    topic = kafka_cluster.create_replicated_topic([1], [2], [3])
    flags = f"-b {kafka_cluster.address} -t {topic}"
    for partition in range(3):
        run_shell(f"kcat -P {flags} -p {partition}", make_numbered_lines(1, partition))
    running_job = start_job(f"kafka-get {flags} -r")
    assert len({running_job.read_line() for _ in range(3)}) == 3

    kafka_cluster.pause_broker(2)
    kafka_cluster.wait_for_leader(topic, -1, 1)
    new_jobs = [
        start_job(f"kafka-get {flags} -G {topic} -e | ev-cat --ack -r"),
        start_job(f"kafka-get {flags} -o -10 -e -r"),
    ]
    end_job = start_job(f"kafka-get {flags} -G {topic}-end -o end | ev-cat --ack -r")
    for job in new_jobs:
        assert {job.read_line(), job.read_line()} == {b"event 0\n", b"event 2\n"}
    for job in running_job, end_job, *new_jobs:
        job.wait_for_message(f"waiting for topic {topic} partition 1: it has no leader")
    admin = KafkaAdmin(kafka_cluster.address)
    wait_until(lambda: admin.fetch_offset(f"{topic}-end", topic)[0] == 1)
    end_job.send_signal()
    end_job.run_to_completion()

    kafka_cluster.resume_broker(2)
    for job in new_jobs:
        assert job.run_to_completion().stdout == b"event 1\n"
    run_shell(f"kcat -P {flags} -p 1", "later\n")
    assert running_job.read_line() == b"later\n"
    # The group started before this record, though it never had an offset for the partition.
    result = run_shell(f"kafka-get {flags} -G {topic}-end -o end -e | ev-cat --ack -r")
    assert result.stdout == b"later\n"


def test_a_paused_broker_is_named(kafka, start_job):
    topic = kafka.auto_create_topic()
    flags = f"-b {kafka.address} -t {topic}"
    jobs = [start_job(f"kafka-get {flags} {g} | ev-cat --ack -r") for g in ("", f"-G {topic}")]
    run_shell(f"kcat -P {flags} -p 0", "before\n")
    assert [job.read_line() for job in jobs] == [b"before\n"] * 2
    run_services_script("signal", "kafka", kafka.directory, "STOP")
    try:
        for job in jobs:
            job.wait_for_message(f"broker 1 at {kafka.address}")
    finally:
        run_services_script("signal", "kafka", kafka.directory, "CONT")
    run_shell(f"kcat -P {flags} -p 0", "after\n")
    for job in jobs:
        # The group may have evicted its member before it committed the first record.
        assert b"after\n" in (job.read_line() for _ in range(2))
