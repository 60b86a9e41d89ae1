"""pp-listen's udp: ports."""

import re
import signal
from pathlib import Path

from harness import parse_bodies, parse_records, read_metrics, read_ports, run_shell, wait_until
from network import send_udp


def test_datagrams_of_any_size_are_received_over_ipv4_and_ipv6(start_job):
    job = start_job("pp-listen udp:0 'udp:[::1]:0' --port-file port --count 3")
    v4, v6 = read_ports()
    largest = bytes(range(1, 256)) * 256 + b"x" * 227
    send_udp(v4, b"", b"one\ntwo\n", largest, source="127.0.0.7")
    first = job.read_line()
    send_udp(v6, b"six", source="::1")
    result = job.run_to_completion()
    assert sorted(parse_bodies(first + result.stdout)) == [largest, b"one\ntwo", b"six"]
    assert {record["headers"]["remote_address"] for record in parse_records(result.stdout)} == {
        "127.0.0.7",
        "::1",
    }
    assert f"listening on udp:127.0.0.1:{v4}\n" in result.stderr


def test_every_datagram_is_delivered_or_counted_as_dropped(start_job):
    job = start_job("pp-listen udp:0 --port-file port -r | (trap '' TERM; wc -l)")
    (port,) = read_ports()
    job.signal_stage("pp-listen", signal.SIGSTOP)
    send_udp(port, *[b"x" * 1000] * 50_000)
    job.send_signal()
    job.signal_stage("pp-listen", signal.SIGCONT)
    result = job.run_to_completion()
    dropped = sum(map(int, re.findall(r"lost (\d+) datagram", result.stderr)))
    assert int(result.stdout) > 0 and int(result.stdout) + dropped == 50_000


def test_drops_are_reported_while_stdout_is_blocked_and_fail_the_run(start_job):
    job = start_job("pp-listen udp:0 --port-file port -q -r --metrics-file m.prom --count 40 | cat")
    (port,) = read_ports()

    def is_loss_reported():
        send_udp(port, *[b"x" * 60_000] * 100)
        return f"datagrams of udp:127.0.0.1:{port}: the kernel's receive buffer" in job.stderr

    # The pipes hold fewer than --count datagrams, so pp-listen blocks until its output is read.
    wait_until(is_loss_reported)
    job.signal_stage("pp-listen", signal.SIGUSR1)
    wait_until(lambda: read_metrics("m.prom").get("datagrams_lost_total"))
    while job.process.poll() is None and job.process.stdout.read(1 << 20):
        send_udp(port, b"x")
    result = job.run_to_completion(status=1)
    metrics = read_metrics("m.prom")
    logged_count = sum(map(int, re.findall(r"lost (\d+) datagram", result.stderr)))
    assert metrics["data_loss_total"] == metrics["datagrams_lost_total"] == logged_count


def test_a_second_listener_cannot_share_the_port(start_job):
    start_job("pp-listen udp:0 --port-file port")
    assert "already in use" in run_shell(f"pp-listen udp:{read_ports()[0]}", status=75).stderr


def test_a_proxy_header_from_an_unlisted_peer_marks_the_event(start_job):
    job = start_job("pp-listen udp:0 --port-file port --count 1 > output")
    send_udp(read_ports()[0], b"PROXY TCP4 192.0.2.10 203.0.113.5 40000 514\r\nhi")
    assert "add --proxy 127.0.0.1" in job.run_to_completion().stderr
    (record,) = parse_records(Path("output").read_bytes())
    assert (record["body"], record["headers"]["remote_address"]) == (
        "hi",
        "127.0.0.1",
    ) and "--proxy" in record["error"]
