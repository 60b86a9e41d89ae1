"""kafka-put on a real broker."""

import collections
import json
import re
import signal
import time
from pathlib import Path

import pytest

from harness import format_record, parse_bodies, parse_records, run_shell, wait_until
from kafka_helpers import REJECTS_FILE, join_lines, make_numbered_events, read_topic
from kafka_proxy import run_kafka_proxy
from real_services import make_unique_name


def test_the_java_consumer_sees_native_headers_without_position_headers(kafka, create_topic_flags):
    topic_flags = create_topic_flags()
    run_shell(
        f"kafka-put {topic_flags}",
        format_record("a", timestamp="4102444800000", topic="old", offset="7", key="k"),
    )
    run_shell(
        f"kafka-put {topic_flags} --headers origin -k '%{{origin}}'",
        format_record("b", origin="10.0.0.1", other="x") + format_record("c"),
    )
    assert kafka.consume_messages(topic_flags.split()[-1], 3, "headers", "key") == [
        b"timestamp:4102444800000\tk\ta",
        b"origin:10.0.0.1\t10.0.0.1\tb",
        b"runnel-error:kafka-put: no header 'origin'\tnull\tc",
    ]
    first = parse_records(run_shell(f"kafka-get {topic_flags} -c 1").stdout)
    assert [record["headers"]["timestamp"] for record in first] == ["4102444800000"]


def test_keys_are_partitioned_as_by_the_java_producer(kafka, create_topic_flags):
    topic_flags = create_topic_flags(partitions=12)
    keys = ["billing", "错误", *(f"key-{n}" for n in range(50))]
    run_shell(f"kafka-put {topic_flags}", "".join(format_record("ours", key=key) for key in keys))
    kafka.run_tool(
        "ConsoleProducer",
        "--topic",
        topic_flags.split()[-1],
        "--reader-property",
        "parse.key=true",
        stdin="".join(f"{key}\tjava\n" for key in keys if key.isascii()).encode(),
    )
    partitions = collections.defaultdict(list)
    for record in parse_records(run_shell(f"kafka-get {topic_flags} -e").stdout):
        partitions[record["headers"]["key"]].append(record["headers"]["partition"])
    assert partitions["billing"] == ["9", "9"]
    assert all(
        key_partitions == [key_partitions[0]] * 2
        for key, key_partitions in partitions.items()
        if key.isascii()
    )


def test_records_are_spread_over_partitions_once_and_in_order(create_topic_flags):
    topic_flags = create_topic_flags(partitions=4)
    run_shell(f"kafka-put -R {topic_flags}", join_lines(make_numbered_events(300_000)))
    by_partition = collections.defaultdict(list)
    for line in run_shell(
        f"kafka-get {topic_flags} -e | ev-cat --format '%{{partition}} %{{@body}}'"
    ).stdout.splitlines():
        by_partition[line.split()[0]].append(int(line.split()[2]))
    assert len(by_partition) == 4 and all(
        numbers == sorted(numbers) for numbers in by_partition.values()
    )
    assert sorted(sum(by_partition.values(), [])) == list(range(300_000))


@pytest.mark.parametrize(
    "size, settings", [(1_100_000, {}), (30_000, {"max_message_bytes": 20_000})]
)
def test_an_oversized_record_goes_to_the_rejects_file_with_its_headers(
    create_topic_flags, size, settings
):
    topic_flags = create_topic_flags(**settings)
    small = [format_record(event.decode()) for event in make_numbered_events(6000)]
    large = format_record("x" * size, origin="10.0.0.1", unsent="kept")
    result = run_shell(
        f"kafka-put {topic_flags} --headers origin", "".join(small[:3000] + [large] + small[3000:])
    )
    assert run_shell(f"kafka-get {topic_flags} -e -r").stdout == join_lines(
        make_numbered_events(6000)
    )
    (rejected,) = parse_records(REJECTS_FILE.read_bytes())
    assert "too large" in rejected.pop("error") and rejected == json.loads(large)
    assert f"1 record written to the rejects file {REJECTS_FILE.resolve()}" in result.stderr
    assert REJECTS_FILE.stat().st_mode & 0o077 == 0


def test_a_failed_batch_rejects_only_the_invalid_record(kafka, create_topic_flags, start_job):
    topic_flags = create_topic_flags()
    job = start_job(f"kafka-put -R {topic_flags} --rejects rejects")
    job.write_stdin(b"first\n")
    run_shell(f"kafka-get {topic_flags} -c 1")
    kafka.run_tool(
        "ConfigCommand",
        "--alter",
        "--topic",
        topic_flags.split()[-1],
        "--add-config",
        "max.message.bytes=20000",
    )
    job.run_to_completion(
        join_lines(make_numbered_events(3000) + [b"x" * 30_000] + make_numbered_events(3000, 3000))
    )
    assert sorted(run_shell(f"kafka-get {topic_flags} -e -r").stdout.splitlines()) == sorted(
        [b"first"] + make_numbered_events(6000)
    )
    assert parse_bodies(Path("rejects").read_bytes()) == [b"x" * 30_000]


def test_a_compacted_topic_rejects_only_records_without_a_key(create_topic_flags):
    topic_flags = create_topic_flags(cleanup_policy="compact")
    run_shell(
        f"kafka-put {topic_flags} --strict",
        format_record("a", key="1") + format_record("b") + format_record("c", key="2"),
        1,
    )
    assert run_shell(f"kafka-get {topic_flags} -e -r").stdout == b"a\nc\n"
    assert parse_bodies(REJECTS_FILE.read_bytes()) == [b"b"]


def test_a_topic_template_routes_records_by_header(kafka):
    stdin = "".join(
        format_record(app, app=app) for app in ("a", "b", "not valid", "a")
    ) + format_record("none")
    run_shell(f"kafka-put -b {kafka.address} -t 'routed-%{{app}}'", stdin)
    records = parse_records(
        run_shell(f"kafka-get -b {kafka.address} -t routed-a -t routed-b -e").stdout
    )
    assert sorted((record["headers"]["topic"], record["body"]) for record in records) == [
        ("routed-a", "a"),
        ("routed-a", "a"),
        ("routed-b", "b"),
    ]
    assert parse_bodies(REJECTS_FILE.read_bytes()) == [b"not valid", b"none"]


def test_an_outage_applies_backpressure_and_delivers_every_record_once(
    kafka, create_topic_flags, start_job
):
    topic_flags = create_topic_flags()
    count = 1_000_000
    consumer = start_job(f"kafka-get {topic_flags} -c {count + 1} -r > output")
    job = start_job(
        f"{{ echo first; read -r; seq {count}; touch read-all; }}"
        f" | /usr/bin/time -f %M -o peak kafka-put -R {topic_flags}"
    )
    wait_until(lambda: Path("output").exists() and Path("output").read_bytes())
    kafka.stop_service()
    try:
        job.write_stdin("go\n")
        job.wait_for_message("waiting for Kafka")
        time.sleep(1)
        assert not Path("read-all").exists()
    finally:
        kafka.start_service()
    assert job.run_to_completion().stderr.count("waiting for Kafka") == 1
    consumer.run_to_completion()
    run_shell(f"{{ echo first; seq {count}; }} | cmp - output")
    assert int(Path("peak").read_text()) < 64 * 1024


def test_a_stop_during_an_outage_writes_all_input_to_the_rejects_file(
    unreachable_broker, start_job
):
    job = start_job(f"kafka-put -R {unreachable_broker} --stop-timeout 6s")
    job.wait_for_message("waiting for Kafka")
    job.send_signal()
    result = job.run_to_completion(join_lines(make_numbered_events(50_000)), status=75)
    assert parse_bodies(REJECTS_FILE.read_bytes()) == make_numbered_events(50_000)
    assert "50000 records written to the rejects file" in result.stderr


def test_a_delivery_timeout_is_a_failure(unreachable_broker):
    run_shell(f"kafka-put -R {unreachable_broker} -X message.timeout.ms=100", "late\n", status=75)
    assert parse_bodies(REJECTS_FILE.read_bytes()) == [b"late"]


def test_many_topics_do_not_delay_a_stop_during_an_outage(unreachable_broker, start_job):
    job = start_job(f"kafka-put {unreachable_broker}-%{{app}} --stop-timeout 8s")
    job.wait_for_message("waiting for Kafka")
    job.send_signal()
    job.run_to_completion(
        "".join(format_record("x", app=str(n)) for n in range(40)).encode(), status=75
    )
    assert len(parse_records(REJECTS_FILE.read_bytes())) == 40


def test_an_unwritable_rejects_file_is_reported_before_input_is_read(unreachable_broker, start_job):
    job = start_job(f"kafka-put {unreachable_broker} --rejects /dev/null/rejects")
    assert job.wait_for_exit() == 1 and "--rejects" in job.stderr


def test_marked_records_keep_their_own_keys_when_the_client_queue_is_full(kafka):
    flags = f"-b {kafka.address} -t {kafka.auto_create_topic()}"
    stdin = "".join(
        json.dumps({"headers": {"k": f"key {n}"}, "error": f"a: mark {n}", "body": str(n)}) + "\n"
        for n in range(6)
    )
    run_shell(f"kafka-put {flags} -k 'my %{{k}}' -X queue.buffering.max.messages=2", stdin)
    records = parse_records(run_shell(f"kafka-get {flags} -e").stdout)
    assert sorted((r["body"], r["headers"]["key"], r["error"]) for r in records) == [
        (str(n), f"my key {n}", f"a: mark {n}") for n in range(6)
    ]


def test_the_topic_limit_decides_which_record_is_too_large(kafka, create_topic_flags):
    default_topic = kafka.auto_create_topic()
    large_topic = create_topic_flags(max_message_bytes=3_000_000).split()[-1]
    sizes = [1, 1_020_000, 2_000_000, 3_100_000, 2]
    for topic, expected in (default_topic, [1, 1_020_000, 2]), (large_topic, sizes[:3] + [2]):
        stdin = join_lines([b"x" * size for size in sizes])
        run_shell(f"kafka-put -R -b {kafka.address} -t {topic} -k key --rejects {topic}", stdin)
        assert list(map(len, read_topic(kafka, topic))) == expected
        rejected = sorted(map(len, parse_bodies(Path(topic).read_bytes())))
        assert rejected == [size for size in sizes if size not in expected]


def test_a_template_creates_a_limited_number_of_topics(kafka):
    prefix = make_unique_name()
    existing = kafka.auto_create_topic(f"{prefix}-existing")
    names = [*map(str, range(12_000)), "existing"]
    stderr = run_shell(
        f"kafka-put -b {kafka.address} -t '{prefix}-%{{t}}' --max-new-topics 2",
        "".join(format_record(name, t=name) for name in names),
    ).stderr
    listing = json.loads(run_shell(f"kcat -L -J -b {kafka.address}").stdout)
    assert sum(topic["topic"].startswith(prefix) for topic in listing["topics"]) == 3
    assert read_topic(kafka, existing) == [b"existing"]
    assert len(parse_records(REJECTS_FILE.read_bytes())) == 11_998
    assert "--max-new-topics" in stderr


@pytest.mark.long_running
def test_a_stop_during_an_outage_saves_the_input_long_before_the_stop_timeout(
    unreachable_broker, start_job
):
    job = start_job(f"kafka-put -R {unreachable_broker} --stop-timeout 1h")
    job.write_stdin(join_lines(make_numbered_events(1000)))
    job.wait_for_message("waiting for Kafka")
    job.send_signal()
    wait_until(lambda: REJECTS_FILE.exists() and REJECTS_FILE.read_bytes().count(b"\n") == 1000)
    job.send_signal(signal.SIGKILL)
    assert parse_bodies(REJECTS_FILE.read_bytes()) == make_numbered_events(1000)


def test_a_failing_rejects_file_is_retried_behind_a_spool(kafka, start_job):
    topic = kafka.auto_create_topic()
    Path("rejects").mkdir()
    job = start_job(f"ev-spool spool | kafka-put -b {kafka.address} -t '%{{t}}' --rejects rejects")
    job.write_stdin(format_record("bad", t="not valid") + format_record("good", t=topic))
    assert read_topic(kafka, topic, 1) == [b"good"]
    Path("rejects").rmdir()
    job.run_to_completion()
    assert parse_bodies(Path("rejects").read_bytes()) == [b"bad"]


def test_records_that_the_rejects_file_cannot_take_are_reported_as_lost(unreachable_broker):
    Path("rejects").mkdir()
    command = f"kafka-put -q {unreachable_broker}-%{{t}} --rejects rejects"
    assert "lost 2 records" in run_shell(command, format_record("a") * 2, status=1).stderr


def test_a_broker_without_idempotence_is_named_with_the_fix(kafka):
    """No broker that runs here is old enough, so a proxy hides the API InitProducerId (22)."""

    def hide_api(api_key, response):
        is_api_versions = api_key == 18
        return re.sub(rb"\0\x16(?=\0\0\0.\0)", b"\x70\0", response) if is_api_versions else response

    topic = kafka.auto_create_topic()
    with run_kafka_proxy(int(kafka.address.split(":")[1]), hide_api) as address:
        command = f"kafka-put -R -b {address} -t {topic}"
        assert "-X enable.idempotence=false" in run_shell(command, "a\n", status=1).stderr
        run_shell(f"{command} -X enable.idempotence=false", "b\n")
    assert read_topic(kafka, topic) == [b"b"]
