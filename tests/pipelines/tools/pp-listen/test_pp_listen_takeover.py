"""pp-listen --take-over, and sockets from systemd's socket activation."""

import json
import signal
import socket
import time
from pathlib import Path

import pytest

from harness import connect_tcp, parse_records, read_ports, run_shell, send_tcp, wait_until
from network import (
    TLS_FLAGS,
    find_free_ports,
    is_closed,
    make_certificates,
    send_tls,
    send_udp,
    wrap_tls,
)

PROXY_HEADER = b"PROXY TCP4 10.1.2.3 10.0.0.1 4711 5240\r\n"


def start_listener(start_job, arguments):
    Path("port").unlink(missing_ok=True)
    job = start_job(f"pp-listen {arguments} --take-over --port-file port")
    return job, read_ports()[0]


def wait_until_read(client):
    """Waits until the listener's end of the connection has no unread byte."""
    suffix = f":{client.getsockname()[1]:04X}"
    wait_until(
        lambda: any(
            row[2].endswith(suffix) and row[4] == "00000000:00000000"
            for row in map(str.split, Path("/proc/net/tcp").read_text().splitlines())
        )
    )


@pytest.mark.parametrize(
    "before, after, bodies",
    [
        (b"", PROXY_HEADER + b"one\n", ["one"]),
        (PROXY_HEADER[:20], PROXY_HEADER[20:] + b"one\n", ["one"]),
        (PROXY_HEADER + b"one\ntw", b"o\n", ["one", "two"]),
        (PROXY_HEADER + b"6 <14>on7 <14>t", b"wo5 <14>x", ["<14>on", "<14>two", "<14>x"]),
        (PROXY_HEADER + b"<14>a\0<14>b\n", b"c\0", ["<14>a", "<14>b\nc"]),
        (PROXY_HEADER + b'{"a":1}{"b":"}', b'"}', ['{"a":1}', '{"b":"}"}']),
        (PROXY_HEADER + b"x" * 900_000, b"y\n", ["x" * 900_000 + "y"]),
    ],
    ids=["silent", "header", "line", "octet", "nul", "json", "long"],
)
def test_a_connection_continues_with_its_sender_and_partial_event(start_job, before, after, bodies):
    old, port = start_listener(start_job, "0 --proxy 127.0.0.1 > old")
    with connect_tcp(port) as client:
        client.sendall(before)
        wait_until_read(client)
        new, _ = start_listener(start_job, f"{port} --proxy 127.0.0.1 > new")
        assert "has taken over" in old.run_to_completion().stderr
        client.sendall(after)
    new.send_signal()
    assert "took over" in new.run_to_completion().stderr
    records = parse_records(Path("old").read_bytes() + Path("new").read_bytes())
    assert [record["body"] for record in records] == bodies
    assert all(record["headers"]["remote_address"] == "10.1.2.3" for record in records)
    assert all("error" not in record for record in records)


def test_a_successor_that_cannot_open_all_its_ports_changes_nothing(start_job):
    old, port = start_listener(start_job, "0 -r")
    with connect_tcp(port) as client, socket.create_server(("127.0.0.1", 0)) as other_server:
        command = f"pp-listen {port} {other_server.getsockname()[1]} --take-over"
        assert "needs a running pp-listen" in run_shell(command, status=75).stderr
        client.sendall(b"still here\n")
        assert old.read_line() == b"still here\n"
    start_listener(start_job, str(port))
    old.run_to_completion()


def test_a_successor_whose_next_stage_has_failed_changes_nothing(start_job):
    old, port = start_listener(start_job, "0 -r")
    pipeline = "{ until [ -e failed ]; do sleep 0.05; done; pp-listen %d --take-over; } | %s"
    run_shell(pipeline % (port, "{ exec <&-; touch failed; }"), status=128 + signal.SIGPIPE)
    send_tcp(port, b"still here\n")
    assert old.read_line() == b"still here\n"


def test_an_unrelated_listener_keeps_running(start_job):
    other, port = start_listener(start_job, "0 -r")
    start_listener(start_job, "0")
    send_tcp(port, b"mine\n")
    assert other.read_line() == b"mine\n"


def test_a_connection_that_the_new_options_exclude_is_closed(start_job):
    old, port = start_listener(start_job, "0 -r")
    with connect_tcp(port, "127.0.0.7") as excluded, connect_tcp(port) as allowed:
        new, _ = start_listener(start_job, f"{port} -r --allow 127.0.0.1")
        assert is_closed(excluded)
        allowed.sendall(b"allowed\n")
        assert new.read_line() == b"allowed\n"
    old.run_to_completion()


def test_udp_and_tls_ports_stay_open_and_a_tls_connection_is_drained(start_job):
    make_certificates()
    udp_port, tls_port = find_free_ports(2)
    arguments = f"udp:{udp_port} tls:{tls_port} {TLS_FLAGS} -r >> output"
    old, _ = start_listener(start_job, arguments)
    with wrap_tls(connect_tcp(tls_port)) as client:
        client.sendall(b"tls before\n")
        send_udp(udp_port, b"udp before")
        start_listener(start_job, arguments)
        assert is_closed(client)
    old.run_to_completion()
    send_udp(udp_port, b"udp after")
    send_tls(tls_port, b"tls after\n")
    wait_until(lambda: Path("output").read_text().count("\n") == 4)
    assert len(set(Path("output").read_text().splitlines())) == 4


@pytest.mark.parametrize("takeover_count", [1, 2])
def test_new_clients_are_served_while_the_old_output_is_blocked(start_job, takeover_count):
    old, port = start_listener(start_job, "0 -r --linger 0")
    with connect_tcp(port) as client:
        client.sendall(b"x" * 1_000_000 + b"\n" + b"y" * 100_000 + b"\nla")
        wait_until(lambda: b"has waited" in run_shell(f"ev-ps {old.process.pid}").stdout)
        for _ in range(takeover_count):
            start_listener(start_job, f"{port} -r >> new")
        time.sleep(3)  # Longer than a process without a successor waits for its predecessor.
        old.send_signal()  # It is the first signal, although the process is already stopping.
        send_tcp(port, b"other\n")
        wait_until(lambda: Path("new").read_bytes() == b"other\n")
        old_output = old.run_to_completion().stdout
        client.sendall(b"st\n")
    wait_until(lambda: Path("new").read_bytes().endswith(b"\nlast\n"))
    assert len(old_output + Path("new").read_bytes()) == 1_100_002 + len("other\nlast\n")


def test_only_the_successor_reports_the_datagrams_dropped_after_a_takeover(start_job):
    tcp_port, udp_port = find_free_ports(2)
    arguments = f"{tcp_port} udp:{udp_port} -r --linger 0"
    old, _ = start_listener(start_job, arguments)
    send_tcp(tcp_port, b"x" * 1_000_000 + b"\n" + b"y" * 100_000 + b"\n")
    wait_until(lambda: b"has waited" in run_shell(f"ev-ps {old.process.pid}").stdout)
    new, _ = start_listener(start_job, f"{arguments} > /dev/null")
    new.signal_stage("pp-listen", signal.SIGSTOP)
    send_udp(udp_port, *[b"z" * 1000] * 50_000)
    new.signal_stage("pp-listen", signal.SIGCONT)
    new.wait_for_message("lost ")
    assert "lost " not in old.run_to_completion().stderr


@pytest.mark.parametrize(
    "flag, prefix, send_event", [("", "", send_tcp), ("--datagram", "udp:", send_udp)]
)
def test_an_activated_socket_keeps_what_arrives_between_two_processes(
    start_job, flag, prefix, send_event
):
    (port,) = find_free_ports(1)
    pipeline = f"pp-listen {prefix}{port} | cat"
    job = start_job(
        f"systemd-socket-activate {flag} -E PATH -l 127.0.0.1:{port}"
        f" bash -c '{pipeline}; echo ended; read; {pipeline}'"
    )
    job.wait_for_message("Listening on")
    send_event(port, b"first\n")
    assert json.loads(job.read_line())["body"] == "first"
    job.signal_stage("pp-listen", signal.SIGTERM)
    assert job.read_line() == b"ended\n"
    send_event(port, b"between\n")
    job.write_stdin("\n")
    assert json.loads(job.read_line())["body"] == "between"
