"""kafka-put on three real brokers that do not create topics, while topics and brokers fail."""

import pytest

from harness import format_record, parse_bodies, run_shell, wait_until
from kafka_helpers import REJECTS_FILE, join_lines, make_numbered_events, read_topic

pytestmark = pytest.mark.long_running


def test_missing_topics_do_not_delay_the_other_records(kafka_cluster):
    topic = kafka_cluster.create_replicated_topic([1])
    events = make_numbered_events(60_000)
    stdin = "".join(
        format_record(event.decode(), t=topic if index % 20_000 else f"missing-{index}")
        for index, event in enumerate(events)
    )
    # A run that waits for a missing topic for this long exceeds the timeout of the test.
    flags = f"-b {kafka_cluster.address} -X topic.metadata.propagation.max.ms=3600000"
    run_shell(f"kafka-put {flags} -t '%{{t}}'", stdin)
    assert sorted(parse_bodies(REJECTS_FILE.read_bytes())) == events[::20_000]
    del events[::20_000]
    assert read_topic(kafka_cluster, topic) == events

    command = f"ev-spool spool | kafka-put {flags} -t misspelt --rejects unused"
    stderr = run_shell(f"{command}; exit ${{PIPESTATUS[1]}}", format_record("a"), status=1).stderr
    assert "'misspelt': Unknown topic" in stderr


def test_a_known_topic_that_is_briefly_unknown_loses_no_record(kafka_cluster, start_job):
    topic = kafka_cluster.create_replicated_topic([1])
    flags = f"-b {kafka_cluster.address} -X topic.metadata.propagation.max.ms=3600000"
    job = start_job(f"kafka-put {flags} -t '%{{t}}'")
    job.write_stdin(format_record("before", t=topic))
    read_topic(kafka_cluster, topic, 1)
    kafka_cluster.run_tool("TopicCommand", "--delete", "--topic", topic)
    wait_until(lambda: kafka_cluster.get_partition_state(topic) is None)
    job.write_stdin(format_record("while unknown", t=topic))
    kafka_cluster.create_replicated_topic([1], name=topic)
    job.run_to_completion(format_record("after", t=topic).encode())
    assert read_topic(kafka_cluster, topic) == [b"while unknown", b"after"]


def test_a_paused_broker_is_named_by_both_tools(kafka_cluster, start_job):
    topic = kafka_cluster.create_replicated_topic([2])
    flags = f"-b {kafka_cluster.address} -t {topic}"
    producer = start_job(f"kafka-put -R {flags}")
    consumers = [start_job(f"kafka-get {flags} -r {mode}") for mode in ("", f"-G {topic}")]
    producer.write_stdin("before\n")
    assert [consumer.read_line() for consumer in consumers] == [b"before\n"] * 2
    kafka_cluster.pause_broker(2)
    producer.write_stdin("during\n")
    for job in producer, *consumers:
        job.wait_for_message(f"waiting for broker 2 at {kafka_cluster.addresses[2]}")
    kafka_cluster.resume_broker(2)
    assert [consumer.read_line() for consumer in consumers] == [b"during\n"] * 2
    assert "waiting for broker 1" not in producer.run_to_completion().stderr


def test_too_few_replicas_are_named_and_an_unclean_election_is_survived(kafka_cluster, start_job):
    """Both faults need a stopped broker, so they share one restart of it."""
    cluster = kafka_cluster
    truncated = cluster.create_replicated_topic([2, 3])
    strict = cluster.create_replicated_topic([1, 3], min_insync_replicas=2)
    healthy = cluster.create_replicated_topic([1])
    election_job = start_job(f"kafka-put -R -b {cluster.address} -t {truncated}")
    election_job.write_stdin("replicated\n")
    read_topic(cluster, truncated, 1)
    cluster.stop_broker(3)
    cluster.wait_for_isr(strict, [1])
    election_job.write_stdin("truncated\n")
    read_topic(cluster, truncated, 2)

    # The records for the healthy topic exceed the queue several times, and still pass.
    events = make_numbered_events(50_000)
    replica_job = start_job(f"kafka-put -b {cluster.address} -t '%{{t}}'")
    replica_job.write_stdin(format_record("held", t=strict))
    replica_job.write_stdin("".join(format_record(event.decode(), t=healthy) for event in events))
    assert read_topic(cluster, healthy, len(events)) == events
    cluster.kill_broker(2)
    replica_job.wait_for_message(
        f"topic {strict} partition 0; it has 1 in-sync replica, below min.insync.replicas=2"
    )

    cluster.start_broker(3)
    cluster.elect_unclean_leader(truncated, 3)
    assert "elected uncleanly" in election_job.run_to_completion(join_lines(events[:1000])).stderr
    assert read_topic(cluster, truncated) == [b"replicated"] + events[:1000]
    replica_job.run_to_completion()
    assert read_topic(cluster, strict) == [b"held"] and not REJECTS_FILE.exists()
