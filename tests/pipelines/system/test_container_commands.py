"""Runs the commands of the compose file and the Kubernetes manifests against a real broker.

They run under the image's entry point, with the built tools. No container engine or cluster runs
them; tests/pipelines/packaging builds the image.
"""

import shlex
from pathlib import Path

import pytest

from harness import (
    connect_tcp,
    parse_records,
    read_buckets,
    read_ports,
    run_shell,
    send_tcp,
    wait_until,
)
from manifests import EXAMPLES, localize_pipeline, read_compose_pipeline, read_kubernetes_container


@pytest.fixture
def topic(kafka, monkeypatch):
    monkeypatch.setenv("RUNNEL_BROKERS", kafka.address)
    return kafka.auto_create_topic()


@pytest.fixture
def start_container(start_job, topic):
    entry_point = EXAMPLES / "container/entrypoint.sh"
    return lambda pipeline: start_job(
        f"exec {entry_point} {shlex.quote(localize_pipeline(pipeline, topic))}"
    )


def stop_container(job):
    job.process.terminate()
    assert job.wait_for_exit() == 0, job.stderr


def read_records(topic):
    return parse_records(run_shell(f"kafka-get -t {topic} -e").stdout)


def test_the_compose_services_file_an_event_under_its_day(start_container, topic):
    ingest = start_container(read_compose_pipeline("runnel").replace("172.28.52.10", "127.0.0.1"))
    lake = start_container(read_compose_pipeline("lake"))
    event = b'{"ts":"2026-06-14T23:59:59Z"}\n'
    send_tcp(read_ports()[0], b"PROXY TCP4 192.0.2.10 127.0.0.1 40000 5140\r\n" + event)
    wait_until(lambda: list(Path().glob("buckets/2026-06-14/part-*")), "a published file")
    stop_container(ingest)
    stop_container(lake)
    assert read_buckets("buckets") == {"2026-06-14": event}
    assert [record["headers"]["origin"] for record in read_records(topic)] == ["192.0.2.10"]


def test_the_daemon_set_ships_each_line_once_across_a_restart(start_container, topic, monkeypatch):
    monkeypatch.setenv("NODE_NAME", "node-1")
    (pipeline,) = read_kubernetes_container("daemonset")["args"]
    log = Path("pods/shop_web-0_1234/web/0.log")
    log.parent.mkdir(parents=True)
    for line_count in 1, 2:
        with log.open("a") as file:
            file.write(f"2026-06-15T08:00:00Z stdout F line {line_count}\n")
        job = start_container(pipeline.replace("/var/log/", ""))
        wait_until(lambda: len(read_records(topic)) >= line_count, "the line in Kafka")
        stop_container(job)
    records = read_records(topic)
    assert sorted(record["body"] for record in records) == ["line 1", "line 2"]
    expected_headers = {"node": "node-1", "namespace": "shop", "pod": "web-0", "container": "web"}
    assert expected_headers.items() <= records[0]["headers"].items()


def test_the_stateful_set_keeps_events_in_its_spool_during_an_outage(
    start_container, topic, unreachable_broker
):
    (pipeline,) = read_kubernetes_container("statefulset")["args"]
    job = start_container(f"{pipeline} {unreachable_broker.split(' -t')[0]}")
    connect_tcp(read_ports()[0]).close()  # the readiness probe
    send_tcp(read_ports()[0], b"during the outage\n")
    wait_until(
        lambda: any(b"outage" in path.read_bytes() for path in Path().glob("spool/*.segment")),
        "the event in the spool",
    )
    job.kill_group()
    assert "pp-listen: warning" not in job.stderr

    job = start_container(pipeline)
    wait_until(lambda: read_records(topic), "the event in Kafka")
    stop_container(job)
    assert [record["body"] for record in read_records(topic)] == ["during the outage"]


@pytest.mark.parametrize("name", ["daemonset", "statefulset"])
def test_a_manifest_names_the_image_of_this_release(name):
    version = run_shell("ev-cat --version").stdout.decode().split()[2]
    assert read_kubernetes_container(name)["image"] == f"runnel:{version}"
