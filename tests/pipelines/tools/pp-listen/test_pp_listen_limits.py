"""pp-listen at its limits on memory, descriptors and connections."""

import contextlib
import re
import resource
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import connect_tcp, read_metrics, read_ports, send_tcp, wait_until
from network import TLS_FLAGS, is_closed, make_certificates, send_tls, send_udp


def read_peak_memory(job):
    status = Path(f"/proc/{job.get_stage_pids()['pp-listen']}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024


def encode_partial_client_hello(announced_size, sent_size):
    message = b"\x01" + announced_size.to_bytes(3, "big") + bytes(sent_size)
    fragments = [message[start:start + 16384] for start in range(0, len(message), 16384)]
    return b"".join(b"\x16\x03\x01" + len(part).to_bytes(2, "big") + part for part in fragments)


@pytest.mark.parametrize(
    "announced_size, sent_size", [(131_000, 130_000), (131_000, 0), (500, 100)]
)
def test_stalled_handshakes_stay_within_max_buffered(start_job, announced_size, sent_size):
    make_certificates()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    job = start_job(
        f"pp-listen tls:0 {TLS_FLAGS} --port-file port --max-buffered 16M"
        " --handshake-timeout 10m -r | cat"
    )
    (port,) = read_ports()
    initial_memory = read_peak_memory(job)
    with contextlib.ExitStack() as stack:
        for _ in range(1000):
            with contextlib.suppress(ConnectionError):
                stack.enter_context(connect_tcp(port)).sendall(
                    encode_partial_client_hello(announced_size, sent_size)
                )
        send_tls(port, b"healthy\n")
        assert job.read_line() == b"healthy\n"
        assert read_peak_memory(job) - initial_memory < 16 << 20
    assert "its TLS handshake is incomplete, and other clients need" in job.stderr


def test_a_burst_of_healthy_handshakes_waits_for_memory(start_job):
    make_certificates()
    job = start_job(f"pp-listen tls:0 {TLS_FLAGS} --port-file port --max-buffered 1M --count 40 -r")
    (port,) = read_ports()
    with ThreadPoolExecutor(40) as pool:
        list(pool.map(lambda number: send_tls(port, b"%d\n" % number), range(40)))
    assert sorted(map(int, job.run_to_completion().stdout.split())) == list(range(40))


def test_metrics_and_reloads_work_at_the_descriptor_limit(start_job):
    make_certificates()
    job = start_job(
        f"ulimit -n 50; pp-listen 0 tls:0 {TLS_FLAGS} --port-file port --metrics-file m.prom | cat"
    )
    with contextlib.ExitStack() as stack:
        for _ in range(60):
            stack.enter_context(connect_tcp(read_ports()[0]))
        job.wait_for_message("the limit on open files")
        job.signal_stage("pp-listen", signal.SIGHUP)
        job.wait_for_message("reloaded the certificates")
        job.signal_stage("pp-listen", signal.SIGUSR1)
        wait_until(lambda: read_metrics("m.prom").get("connections", 0) > 10)
    assert "Too many open files" not in job.stderr


def test_keepalive_probes_a_silent_peer_within_a_minute(start_job):
    job = start_job("pp-listen 0 --port-file port -r")
    (port,) = read_ports()
    with connect_tcp(port) as client:
        client.sendall(b"accepted\n")
        job.read_line()
        # Timer 2 is the keepalive timer. Its remaining time is in hundredths of a second.
        pattern = rf":{port:04X} 0100007F:{client.getsockname()[1]:04X} 01 \S+ 02:(\w+)"
        timer = wait_until(lambda: re.search(pattern, Path("/proc/net/tcp").read_text()))
    assert int(timer[1], 16) <= 60 * 100


def test_idle_connections_of_the_dominant_sender_give_way_at_the_limit(start_job):
    job = start_job("pp-listen 0 --port-file port --max-connections 3 --idle-timeout 1s -r")
    (port,) = read_ports()
    with (
        connect_tcp(port, "127.0.0.7") as minority,
        connect_tcp(port, "127.0.0.8"),
        connect_tcp(port, "127.0.0.8"),
    ):
        send_tcp(port, b"waiting\n")
        assert job.read_line() == b"waiting\n"
        minority.sendall(b"still open\n")
        assert job.read_line() == b"still open\n"
    assert "closed a connection of 127.0.0.8 after --idle-timeout=1s" in job.stderr


def test_a_waiting_client_is_accepted_as_soon_as_a_connection_closes(start_job):
    job = start_job("pp-listen 0 --port-file port --max-connections 1 -r --count 1000 > output")
    (port,) = read_ports()
    with connect_tcp(port):
        for _ in range(1000):
            send_tcp(port, b"waiting\n")
    assert job.wait_for_exit() == 0  # At the retry delay for each client, it would take 100 s.


def test_rejections_are_counted_and_are_no_loss(start_job):
    make_certificates()
    job = start_job(
        f"pp-listen 0 udp:0 tls:0 {TLS_FLAGS} --allow 127.0.0.1 --port-file port -q -r --count 1"
        " --metrics-file m.prom"
    )
    tcp_port, udp_port, tls_port = read_ports()
    with connect_tcp(tcp_port, "127.0.0.7") as unlisted, connect_tcp(tls_port) as plaintext:
        plaintext.sendall(b"plain\n")
        assert is_closed(unlisted) and is_closed(plaintext)
    send_udp(udp_port, b"unlisted", source="127.0.0.7")
    send_udp(udp_port, b"listed")
    assert job.run_to_completion().stderr == ""
    assert read_metrics("m.prom").items() >= {"rejections_total": 3, "data_loss_total": 0}.items()
