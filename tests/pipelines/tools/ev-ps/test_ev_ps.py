"""ev-ps on running pipelines, with real services. Each call selects the pipelines of one job."""

import os
import signal
import socket
from pathlib import Path

import pytest

from harness import (
    connect_tcp,
    make_numbered_lines,
    parse_records,
    read_ports,
    run_shell,
    wait_until,
)
from prometheus import check_metrics, fetch_url, parse_series, start_exporter
from real_services import Hdfs, Kafka

JQ = "(trap '' INT TERM; exec jq -c --unbuffered .)"


def list_pipelines(job):
    return parse_records(run_shell(f"ev-ps --json {job.process.pid}").stdout)


def wait_for_bottleneck(job, name, text):
    def find_pipelines():
        return [
            pipeline
            for pipeline in list_pipelines(job)
            if (bottleneck := pipeline["bottleneck"])
            and bottleneck["name"] == name
            and text in bottleneck["cause"]
        ]

    return wait_until(find_pipelines, f"{name} as the bottleneck")[0]


def wait_for_stages(job, *expected):
    def list_stages():
        return [
            [" " * stage["depth"] + stage["name"] for stage in pipeline["stages"]]
            for pipeline in list_pipelines(job)
        ]

    wait_until(lambda: sorted(list_stages()) == sorted(expected), expected)


def test_stages_are_in_pipe_order_with_foreign_stages_and_branches(start_job):
    job = start_job(
        f"pp-listen 0 | {{ tag-origin; true; }} | {JQ}"
        " | ev-route --by app --case a 'ev-grep a | hdfs-bucket a' | ev-cat &"
        " dir-tail -q app.log | cat; wait"
    )
    wait_for_stages(
        job,
        ["pp-listen", "tag-origin", "jq", "ev-route", " ev-grep", " hdfs-bucket", "ev-cat"],
        ["dir-tail", "cat"],
    )
    assert run_shell(f"ev-ps --check {job.process.pid}").stderr == ""


def test_no_pipeline_fails_the_probe_but_not_the_listing(start_job):
    pid = start_job("sleep 60 | cat").process.pid
    assert run_shell(f"ev-ps {pid}").stdout == b"no pipeline is running\n"
    assert "no pipeline is running" in run_shell(f"ev-ps --check {pid}", status=1).stderr


def test_rates_and_marks_are_shown_within_80_columns(start_job):
    job = start_job("while echo text; do sleep 0.01; done | ev-check -q -R --json | cat >/dev/null")
    wait_until(lambda: list_pipelines(job))
    (pipeline,) = list_pipelines(job)
    stage = pipeline["stages"][-2]
    assert 0 < stage["in_rate"] < 200 and stage["metrics"]["records_marked_total"] > 0
    assert (stage["state"], pipeline["bottleneck"]) == ("running", None)
    assert max(map(len, run_shell(f"ev-ps {job.process.pid}").stdout.splitlines())) <= 80


@pytest.mark.parametrize("name", ["jq", "tag-origin"])
def test_a_stopped_stage_is_named_and_fails_the_probes_until_it_continues(start_job, name):
    job = start_job(f"pp-listen 0 --port-file port | {JQ} | tag-origin | ev-cat > /dev/null")
    wait_for_stages(job, ["pp-listen", "jq", "tag-origin", "ev-cat"])
    url = f"http://{start_exporter(start_job, job)}"
    job.signal_stage(name, signal.SIGSTOP)
    wait_for_bottleneck(job, name, "is stopped")
    assert f"{name} (" in run_shell(f"ev-ps --check {job.process.pid}", status=1).stderr
    status, body = fetch_url(f"{url}/healthz")
    assert status == 503 and "kill -CONT" in body
    check_metrics(text := fetch_url(f"{url}/metrics")[1])
    up_values = parse_series(text, "stage_up", "tool")
    assert [tool for (tool,), value in up_values.items() if value == 0] == [name]
    job.signal_stage(name, signal.SIGCONT)
    wait_until(lambda: fetch_url(f"{url}/healthz") == (200, "ok\n"))


def test_a_foreign_stage_that_does_not_read_is_named_while_the_others_are_blocked(start_job):
    job = start_job("yes | ev-cat -R | tag-origin | sleep 600")
    pipeline = wait_for_bottleneck(job, "sleep", "has a full input pipe")
    assert [stage["state"] for stage in pipeline["stages"]] == ["blocked"] * 3 + ["behind"]


def test_a_foreign_stage_that_does_not_read_is_named_in_light_traffic(start_job):
    job = start_job("ev-cat -R | sleep 600")
    job.write_stdin("one line\n")
    pipeline = wait_for_bottleneck(job, "sleep", "leaves its input unread")
    assert [stage["state"] for stage in pipeline["stages"]] == ["idle", "behind"]


def test_idle_http_clients_do_not_block_the_exporter(start_job):
    address = start_exporter(start_job, start_job("tag-origin"))
    clients = [connect_tcp(int(address.split(":")[1])) for _ in range(200)]
    clients[-1].sendall(b"not HTTP\r\n\r\n")
    assert fetch_url(f"http://{address}/metrics?x")[0] == 200
    assert fetch_url(f"http://{address}/")[0] == 404


@pytest.mark.long_running
def test_a_stopped_broker_is_named_and_no_password_is_shown(start_job, tmp_path):
    with Kafka(tmp_path) as kafka:
        job = start_job(
            "pp-listen 0 --port-file port | ev-spool spool"
            f" | kafka-put -b {kafka.address} -t events -X sasl.password=hunter2"
        )
        client = connect_tcp(read_ports()[0])
        client.sendall(b"before\n")
        kafka.consume_messages("events", 1)
    client.sendall(b"after\n")
    pipeline = wait_for_bottleneck(job, "kafka-put", kafka.address)
    assert pipeline["stages"][1]["metrics"]["spool_bytes"] > 0
    command = f"ev-ps --check {job.process.pid} || true"
    wait_until(lambda: "kafka-put" in run_shell(command).stderr)
    assert b"hunter2" not in run_shell(f"ev-ps; ev-ps --json {job.process.pid}").stdout


@pytest.mark.long_running
def test_a_stopped_data_node_is_named(start_job, tmp_path):
    with Hdfs(tmp_path) as hdfs:
        job = start_job(f"ts-extract -q -R | hdfs-bucket {hdfs.build_url('/ps')} --roll-count 1")
        job.write_stdin(make_numbered_lines(1))
        job.read_line()
        pid = int(Path(tmp_path, "hdfs/datanode.pid").read_text().split()[0])
        os.kill(pid, signal.SIGSTOP)
        job.write_stdin(make_numbered_lines(1))
        wait_for_bottleneck(job, "hdfs-bucket", "DataNode")


def test_a_stage_does_not_answer_another_user(start_job):
    job = start_job("tag-origin")
    wait_until(lambda: list_pipelines(job))
    descriptors = Path(f"/proc/{job.list_pids('tag-origin')[0]}/fd").iterdir()
    inodes = {os.readlink(path).removeprefix("socket:[")[:-1] for path in descriptors}
    rows = map(str.split, Path("/proc/net/unix").read_text(errors="replace").splitlines())
    (name,) = {row[7] for row in rows if row[6] in inodes and "control" in row[-1]}

    def request_status():
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as client:
            client.connect("\0" + name[1:])
            try:
                client.send(b"8:status 1")
                return client.recv(4096)
            except ConnectionError:
                return b""

    assert request_status().startswith(b"5:stage10:tag-origin")
    if os.geteuid() != 0:
        pytest.skip("only root can connect as another user")
    os.seteuid(65533)
    try:
        assert request_status() == b""
    finally:
        os.seteuid(0)
