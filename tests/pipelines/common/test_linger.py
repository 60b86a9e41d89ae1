"""--linger in the sources. The delay is set to a second, so that no test measures a short time."""

import json
import shutil
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import connect_tcp, parse_bodies, parse_records, read_ports, run_shell, wait_until
from network import TLS_FLAGS, make_certificates, wrap_tls

LOAD_SECONDS = 2.5


def open_tcp_sender():
    client = connect_tcp(read_ports()[0])
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return client.makefile("wb", buffering=0)


def open_udp_sender():
    client = socket.socket(type=socket.SOCK_DGRAM)
    client.connect(("127.0.0.1", read_ports()[0]))
    return client.makefile("wb", buffering=0)


SOURCES = {
    "tcp": ("pp-listen 0 --port-file port", open_tcp_sender),
    "udp": ("pp-listen udp:0 --port-file port", open_udp_sender),
    "file": ("dir-tail log", lambda: open("log", "ab", buffering=0)),
    "spool": ("mkfifo fifo; ev-spool -R spool < fifo", lambda: open("fifo", "wb", buffering=0)),
}


def start_source(start_job, name, flags="--linger 1s", output="> output"):
    command, open_sender = SOURCES[name]
    Path("output").touch()
    job = start_job(f"{command} {flags} {output}")
    wait_until(lambda: name != "spool" or Path("fifo").exists())
    return job, open_sender()


def send_load(sender):
    """Sends short lines for LOAD_SECONDS. Returns them, and how often the output has grown."""
    lines, sizes = [], set()
    deadline = time.monotonic() + LOAD_SECONDS
    while time.monotonic() < deadline:
        lines.append(b"%d" % len(lines))
        sender.write(lines[-1] + b"\n")
        sizes.add(Path("output").stat().st_size)
        time.sleep(0.0005)
    return lines, len(sizes)


def read_output_lines():
    return Path("output").read_bytes().splitlines()


@pytest.mark.parametrize("name", SOURCES)
def test_a_load_is_written_in_batches_without_waiting_for_further_events(start_job, name):
    _, sender = start_source(start_job, name, output="| ev-cat -r --ack > output")
    lines, write_count = send_load(sender)
    wait_until(lambda: read_output_lines() == lines, "all lines")
    assert write_count < len(lines) / 5


@pytest.mark.parametrize("name", SOURCES)
def test_a_sender_that_waits_for_each_event_is_not_delayed(start_job, name):
    job, sender = start_source(start_job, name, output="")
    deadline = time.monotonic() + 60
    for number in range(200):
        sender.write(b"%d\n" % number)
        assert json.loads(job.read_line())["body"] == str(number)
        assert time.monotonic() < deadline


@pytest.mark.parametrize("name", ["tcp", "udp", "file"])
def test_a_stop_delivers_the_events_that_are_lingering(start_job, name):
    job, sender = start_source(start_job, name, "--linger 1s -r")
    lines, _ = send_load(sender)
    job.send_signal()
    job.run_to_completion()
    assert read_output_lines() == lines


def test_lines_between_the_copy_and_the_truncation_of_a_log_are_read(start_job):
    _, sender = start_source(start_job, "file", "--linger 1s -r")
    lines, _ = send_load(sender)
    shutil.copyfile("log", "log.1")
    later_lines, write_count = send_load(sender)
    wait_until(lambda: read_output_lines() == lines + later_lines, "all lines")
    assert write_count > 20  # A delayed source writes about ten times.


def test_a_truncation_during_the_delay_is_reported_and_ends_the_delay(start_job):
    job, sender = start_source(start_job, "file", "--linger 1s -r")

    def is_loss_reported():
        send_load(sender)
        sender.truncate(0)
        time.sleep(1.2)
        return "may be lost: it was truncated with no copy" in job.stderr

    wait_until(is_loss_reported)
    assert send_load(sender)[1] > 20  # A delayed source writes about ten times.


def test_a_truncation_just_before_a_stop_is_reported(start_job):
    def is_loss_reported():
        Path("log").unlink(missing_ok=True)
        job, sender = start_source(start_job, "file", "--linger 1s -r")
        lines, _ = send_load(sender)
        sender.truncate(0)
        job.send_signal()
        has_warning = "may be lost" in job.run_to_completion().stderr
        assert has_warning or len(lines) - len(read_output_lines()) < 20
        return has_warning

    wait_until(is_loss_reported)


def test_a_truncation_after_the_delay_is_not_reported(start_job):
    job, sender = start_source(start_job, "file", "-r")
    lines, _ = send_load(sender)
    wait_until(lambda: read_output_lines() == lines, "all lines")
    time.sleep(0.7)
    sender.truncate(0)
    sender.write(b"new\n")
    wait_until(lambda: read_output_lines() == [*lines, b"new"], "the new line")
    assert "lost" not in job.stderr


@pytest.mark.parametrize("flags", ["--linger 0", "--linger 1s --count 1000000"])
def test_events_are_read_as_they_arrive_with_no_linger_or_with_a_count(start_job, flags):
    job, sender = start_source(start_job, "tcp", flags)
    lines, _ = send_load(sender)
    job.send_signal()
    job.run_to_completion()
    records = parse_records(Path("output").read_bytes())
    assert len(records) == len(lines)
    assert len({record["headers"]["timestamp"] for record in records}) > 50


def test_a_client_that_closes_while_the_source_lingers_is_read_to_its_end(start_job):
    _, sender = start_source(start_job, "tcp")
    with connect_tcp(read_ports()[0]) as client:
        send_load(sender)
        client.sendall(b"first\nunterminated")
    wait_until(lambda: b"unterminated" in parse_bodies(Path("output").read_bytes()))


def test_a_tls_handshake_under_load_does_not_wait_for_the_delay(start_job):
    make_certificates()
    Path("output").touch()
    start_job(f"pp-listen 0 tls:0 {TLS_FLAGS} --port-file port --linger 1s -r > output")
    sender, is_finished = open_tcp_sender(), threading.Event()

    def keep_sending():
        while not is_finished.is_set():
            send_load(sender)

    with ThreadPoolExecutor() as pool:
        pool.submit(keep_sending)
        time.sleep(LOAD_SECONDS)
        deadline = time.monotonic() + 30
        try:
            for _ in range(60):
                with wrap_tls(connect_tcp(read_ports()[1])) as client:
                    client.sendall(b"tls\n")
                assert time.monotonic() < deadline
        finally:
            is_finished.set()
    wait_until(lambda: read_output_lines().count(b"tls") == 60)


def test_input_after_urgent_data_is_read(start_job):
    job, _ = start_source(start_job, "tcp", "-r", output="")
    with connect_tcp(read_ports()[0]) as client:
        client.sendall(b"before\n")
        client.send(b"!", socket.MSG_OOB)
        client.sendall(b"after\n")
        assert [job.read_line(), job.read_line()] == [b"before\n", b"after\n"]


def test_a_udp_port_is_read_while_the_source_lingers(start_job):
    job, sender = start_source(start_job, "udp", "--linger 1s -r")
    lines, _ = send_load(sender)
    # In all, more than the largest receive buffer holds.
    for _ in range(1500):
        sender.write(b"x" * 30_000)
        time.sleep(0.0003)
    job.send_signal()
    assert "lost" not in job.run_to_completion().stderr
    assert len(read_output_lines()) == len(lines) + 1500


@pytest.mark.parametrize("command", ["pp-listen 0", "dir-tail a", "ev-spool a", "kafka-get -t a"])
def test_a_delay_without_a_unit_is_refused(command):
    assert "write milliseconds as in 50ms" in run_shell(f"{command} --linger 50", status=2).stderr
