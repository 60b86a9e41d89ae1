"""pp-listen on real sockets. The unit tests cover the PROXY header and framing in depth."""

import contextlib
import resource
import signal
import socket
import struct
import threading
import time
from pathlib import Path

import pytest

from harness import (
    connect_tcp,
    parse_bodies,
    parse_records,
    read_buckets,
    read_ports,
    run_shell,
    send_tcp,
    wait_until,
)
from network import is_closed, send_udp

PROXY_LINE = b"PROXY TCP4 192.0.2.10 203.0.113.5 40000 514\r\n"
PROXY_V2 = (
    b"\r\n\r\n\0\r\nQUIT\n\x21\x11\x00\x0c" b"\xc0\x00\x02\x0b\xcb\x00\x71\x05\x9c\x40\x02\x02"
)


def test_multiple_ports_accept_ipv4_and_ipv6(start_job):
    job = start_job("pp-listen 0 '[::1]:0' --port-file port --count 2")
    v4, v6 = read_ports()
    before = time.time()
    with connect_tcp(v4, "127.0.0.7") as client:
        client.sendall(b"four\r\n")
        headers = parse_records(job.read_line())[0]["headers"]
        assert before - 1 < int(headers.pop("timestamp")) / 1000 <= time.time()
        assert headers == {
            "remote_address": "127.0.0.7",
            "port": str(v4),
            "remote_port": str(client.getsockname()[1]),
        }
    send_tcp(v6, b"six\nbeyond the count\n", "::1")
    result = job.run_to_completion()
    assert [
        (record["headers"]["remote_address"], record["body"])
        for record in parse_records(result.stdout)
    ] == [("::1", "six")]
    assert f"listening on 127.0.0.1:{v4}\n" in result.stderr


def test_proxy_headers_are_trusted_only_from_listed_peers(start_job):
    job = start_job("pp-listen 0 --port-file port --proxy 192.0.2.0/24,127.0.0.2/31 --count 5")
    (port,) = read_ports()
    send_tcp(port, PROXY_LINE + b"v1\n", "127.0.0.2")
    send_tcp(port, PROXY_V2 + b"v2\n", "127.0.0.3")
    send_tcp(port, b"bare\n", "127.0.0.3")
    send_tcp(port, PROXY_LINE + b"forged\n", "127.0.0.4")
    result = job.run_to_completion()
    assert {
        record["body"][:6]: (
            record["headers"]["remote_address"],
            record["headers"].get("proxy_address"),
            "error" in record,
        )
        for record in parse_records(result.stdout)
    } == {
        "v1": ("192.0.2.10", "127.0.0.2", False),
        "v2": ("192.0.2.11", "127.0.0.3", False),
        "bare": ("127.0.0.3", "127.0.0.3", True),
        "PROXY ": ("127.0.0.4", None, True),
        "forged": ("127.0.0.4", None, False),
    }
    assert "add --proxy 127.0.0.4" in result.stderr and "proxy_protocol" in result.stderr


def test_repeated_warnings_are_rate_limited(start_job):
    job = start_job("pp-listen 0 --port-file port --proxy 127.0.0.1 --count 50")
    for _ in range(50):
        send_tcp(read_ports()[0], b"bare\n")
    warnings = [
        line for line in job.run_to_completion().stderr.splitlines() if "proxy_protocol" in line
    ]
    assert len(warnings) == 2 and warnings[1].endswith("(and 48 more like it)")


def test_health_checks_log_nothing_even_when_reset(start_job):
    job = start_job("pp-listen 0 --port-file port --proxy 127.0.0.1 --count 1 -r")
    (port,) = read_ports()
    for health_check in b"", b"PROXY UNKNOWN\r\n", b"\r\n\r\n\0\r\nQUIT\n\x20\0\0\0":
        send_tcp(port, health_check)
        with connect_tcp(port) as client:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            client.sendall(health_check)
    send_tcp(port, PROXY_LINE + b"event\n")
    result = job.run_to_completion()
    assert result.stdout == b"event\n" and result.stderr.count("\n") == 1


def test_timeout_fails_only_if_count_is_not_reached():
    assert run_shell("pp-listen 0 --timeout 50ms").stdout == b""
    result = run_shell("pp-listen 0 --timeout 50ms --count 3", status=1)
    assert "--timeout=50ms expired after 0 of 3 events" in result.stderr


def test_a_port_in_use_is_a_temporary_failure(start_job):
    start_job("pp-listen 0 --port-file port")
    assert "Address already in use" in run_shell(f"pp-listen {read_ports()[0]}", status=75).stderr


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "65536",
        "::1:80",
        ":80",
        "udp:",
        "udp://x:1",
        "tls:0",
        "0 --proxy 10/8",
        "0 --max-line 5M",
        "0 --count 0",
        "0 --cert a --key b",
        "0 --keep-raw",
        "0 --syslog --tz Mars",
        "0 --proxy-flows",
        "0 --max-buffered 1K",
        "0 --idle-timeout 10ms",
    ],
)
def test_invalid_arguments_print_one_usage_error_line(arguments):
    assert run_shell(f"pp-listen {arguments}", status=2).stderr.count("\n") == 1


def test_max_line_splits_and_charset_decodes_lines(start_job):
    job = start_job("pp-listen 0 --port-file port --max-line 8 --charset GBK --count 3")
    send_tcp(read_ports()[0], b"0123456789\n\xb4\xed\xce\xf3\n")
    records = parse_records(job.run_to_completion().stdout)
    assert [(record["body"], "error" in record) for record in records] == [
        ("01234567", True),
        ("89", True),
        ("错误", False),
    ]


def test_ten_thousand_connections_with_fragmented_writes_use_bounded_memory(start_job):
    count = 10_000
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    job = start_job(
        f"ulimit -Sn 256; /usr/bin/time -f %M -o peak pp-listen 0 --port-file port"
        f" --proxy 127.0.0.1 --handshake-timeout 60s --syslog --count {2 * count} --strict > output"
    )
    (port,) = read_ports()

    def make_fragments(n):
        line = b"<14>Jun 15 08:00:00 h app: %d %s" % (n, b"x" * (n % 100 if n % 20 == 0 else 1000))
        frame = b"%d %s" % (len(line), line) if n % 3 else line + b"\r\n"
        data = b"PROXY TCP4 10.0.%d.%d 10.0.0.1 1 2\r\n" % divmod(n, 256) + frame * 2
        step = 1 if n % 20 == 0 else 700
        return [data[offset:offset + step] for offset in range(0, len(data), step)]

    with contextlib.ExitStack() as stack:
        unsent = {stack.enter_context(connect_tcp(port)): make_fragments(n) for n in range(count)}
        for client in unsent:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while unsent := {client: fragments for client, fragments in unsent.items() if fragments}:
            for client, fragments in unsent.items():
                client.sendall(fragments.pop(0))
        job.run_to_completion()
    actual = sorted(
        (
            int(record["body"].split()[0]),
            len(record["body"].partition(" ")[2]),
            record["headers"]["remote_address"],
        )
        for record in parse_records(Path("output").read_bytes())
    )
    assert actual == [
        (n, n % 100 if n % 20 == 0 else 1000, "10.0.%d.%d" % divmod(n, 256))
        for n in range(count)
        for _ in range(2)
    ]
    assert int(Path("peak").read_text()) < 100 * 1024


def test_clients_over_max_connections_are_accepted_later(start_job):
    job = start_job("pp-listen 0 --port-file port --max-connections 2 --count 1 -r")
    (port,) = read_ports()
    with connect_tcp(port, "127.0.0.8"), connect_tcp(port, "127.0.0.8") as second:
        send_tcp(port, b"third\n")
        job.wait_for_message(
            "--max-connections=2 reached at 2 connections; top client is 127.0.0.8"
        )
        second.close()
        assert job.run_to_completion().stdout == b"third\n"


def test_the_proxy_header_timeout_starts_at_its_first_byte(start_job):
    job = start_job(
        "pp-listen 0 --port-file port --proxy 127.0.0.1 --handshake-timeout 300ms --count 2"
    )
    with connect_tcp(read_ports()[0]) as silent, connect_tcp(read_ports()[0]) as slow:
        slow.sendall(PROXY_LINE[:20])
        assert is_closed(slow)
        silent.sendall(PROXY_LINE + b"late\n")
        result = job.run_to_completion()
    assert [(record["body"], "error" in record) for record in parse_records(result.stdout)] == [
        (PROXY_LINE[:20].decode(), True),
        ("late", False),
    ]
    assert "PROXY header did not complete within --handshake-timeout=300ms" in result.stderr


def test_allow_rejects_unlisted_clients(start_job):
    job = start_job("pp-listen 0 --port-file port --allow 127.0.0.8/31,::1 --count 1 -r")
    with connect_tcp(read_ports()[0], "127.0.0.7") as denied_client:
        assert is_closed(denied_client)
    send_tcp(read_ports()[0], b"welcome\n", "127.0.0.9")
    result = job.run_to_completion()
    assert result.stdout == b"welcome\n" and "rejected 127.0.0.7:" in result.stderr


@pytest.mark.parametrize("flags", ["", "--keep-raw"])
def test_syslog_parses_headers_and_marks_other_lines(start_job, flags):
    lines = [
        "<189>date=2026-06-05 time=08:00:00 act=deny",
        "<14>Jun 15 2026 08:00:00 sw1 错误",
        "plain",
    ]
    job = start_job(
        f"pp-listen 0 --port-file port --syslog --tz Asia/Shanghai --charset GBK --count 3 {flags}"
    )
    send_tcp(read_ports()[0], "\n".join(lines).encode("gbk"))
    firewall, switch, plain = records = parse_records(job.run_to_completion().stdout)
    assert [record["body"] for record in records] == (
        lines if flags else [lines[0][5:], "错误", "plain"]
    )
    assert firewall["headers"].items() >= {"facility": "23", "severity": "5"}.items()
    assert "host" not in firewall["headers"] and "error" not in firewall
    assert (switch["headers"]["timestamp"], switch["headers"]["host"]) == ("1781481600000", "sw1")
    assert "not syslog" in plain["error"] and "timestamp" in plain["headers"]


def test_as_flume_splits_syslog_headers_like_flume(start_job):
    lines = ["<14>Jun 5 08:00:00 sw1 app: unpadded", "<14>no header", "<14>- h ", "<999>x"]
    flags = "--syslog --as-flume tcp --keep-fields hostname"
    job = start_job(f"pp-listen 0 --port-file port {flags} --count 4")
    send_tcp(read_ports()[0], "\n".join(lines).encode())
    records = parse_records(job.run_to_completion().stdout)
    assert [record["body"] for record in records] == ["sw1 app: unpadded", *lines[1:]]
    assert [record["headers"]["Severity"] for record in records] == ["6", "6", "6", "0"]
    assert records[3]["headers"]["flume.syslog.status"] == "Invalid" and "error" not in records[3]
    assert "requires --syslog" in run_shell("pp-listen 0 --as-flume tcp", status=2).stderr


def test_octet_counted_and_gbk_events_are_unchanged_after_kafka_and_hdfs_bucket(kafka, start_job):
    gbk = b"\xb4\xed\xce\xf3 \x81\x5c \x83\x7c"
    topic_flags = f"-b {kafka.address} -t {kafka.create_topic()}"
    job = start_job(
        "pp-listen 0 --port-file port --count 4 | tag-origin | ev-spool spool"
        f" | kafka-put {topic_flags}"
    )
    send_tcp(read_ports()[0], b"25 <14>1 - h a - - - one\ntwo19 <14>1 - h a - - - x")
    send_tcp(read_ports()[0], b"<14>" + gbk + b"\n<14>next\n")
    job.run_to_completion()
    run_shell(f"kafka-get {topic_flags} -e | ev-grep '<14>' | tee output | hdfs-bucket out")
    bodies = parse_bodies(Path("output").read_bytes())
    assert sorted(bodies) == [
        b"<14>1 - h a - - - one\ntwo",
        b"<14>1 - h a - - - x",
        b"<14>next",
        b"<14>" + gbk,
    ]
    assert read_buckets() == {".": b"\n".join(bodies) + b"\n"}


@pytest.mark.parametrize("trigger", ["clients close", "signal"])
def test_file_descriptor_exhaustion_loses_nothing(start_job, trigger):
    job = start_job("ulimit -n 40; pp-listen 0 --port-file port --count 100 -r")
    with contextlib.ExitStack() as stack:
        for number in range(100):
            stack.enter_context(connect_tcp(read_ports()[0])).sendall(b"%d\n" % number)
        job.wait_for_message("the limit on open files")
        if trigger == "signal":
            job.send_signal()
        else:
            stack.close()
        assert sorted(map(int, job.run_to_completion().stdout.split())) == list(range(100))


def test_unterminated_lines_cannot_exhaust_memory(start_job):
    job = start_job(
        "/usr/bin/time -f %M -o peak pp-listen 0 --port-file port --timeout 6s -r | wc -L -l"
    )
    with contextlib.ExitStack() as stack:
        for _ in range(300):
            stack.enter_context(connect_tcp(read_ports()[0])).sendall(b"x" * 1_000_000)
        result = job.run_to_completion()
    assert "too many unfinished lines" in result.stderr and int(result.stdout.split()[0]) >= 300
    assert int(Path("peak").read_text()) < 150 * 1024


def test_a_stop_signal_loses_nothing_that_was_sent(start_job):
    job = start_job("pp-listen 0 --port-file port | tag-origin > output")
    (port,) = read_ports()
    lines = [b"event %d" % number for number in range(300_000)]
    with connect_tcp(port) as idle:
        idle.sendall(b"half a li")
        send_tcp(port, b"\n".join(lines) + b"\n")
        job.send_signal()
        job.run_to_completion()
    output = Path("output").read_bytes()
    assert parse_bodies(output) == lines + [b"half a li"]
    assert parse_records(output[output.rindex(b'{"headers"'):])[0]["error"].endswith(
        "stopped inside this line"
    )


def test_a_flooding_sender_does_not_starve_another_or_prevent_a_stop(start_job):
    job = start_job(
        "pp-listen 0 --port-file port -r | { trap '' TERM; grep --line-buffered -v flood; }"
    )
    (port,) = read_ports()
    flood_started = threading.Event()

    def send_flood():
        with contextlib.suppress(OSError), connect_tcp(port) as client:
            deadline = time.monotonic() + 30
            while time.monotonic() < deadline:
                client.sendall((b"flood" * 20 + b"\n") * 10_000)
                flood_started.set()

    flood_thread = threading.Thread(target=send_flood)
    flood_thread.start()
    wait_until(flood_started.is_set)
    send_tcp(port, b"quiet\n")
    assert job.read_line() == b"quiet\n" and flood_thread.is_alive()
    job.send_signal()
    job.run_to_completion()
    flood_thread.join()


@pytest.mark.parametrize("signal_number", [signal.SIGHUP, signal.SIGTERM])
def test_datagrams_do_not_delay_shutdown_on_sighup_or_sigterm(start_job, signal_number):
    job = start_job("pp-listen 0 udp:0 --port-file port -r")
    tcp, udp = read_ports()
    with connect_tcp(tcp) as client:
        client.sendall(b"whole\nhalf")
        job.read_line()
        job.signal_stage("pp-listen", signal_number)
        wait_until(lambda: send_udp(udp, b"") or job.process.poll() is not None)
    result = job.run_to_completion()
    assert result.stdout == b"half\n" and "still arriving" not in result.stderr


def test_stdout_flags_are_restored_for_the_next_command():
    result = run_shell(
        "{ pp-listen 0 --timeout 50ms; head -c 5000000 /dev/zero; } | { sleep 0.5; wc -c; }"
    )
    assert result.stdout == b"5000000\n"


@pytest.mark.long_running
def test_a_blocked_stdout_is_reported_as_a_stall(start_job):
    job = start_job("pp-listen 0 --port-file port")
    send_tcp(read_ports()[0], b"x\n" * 20_000)
    job.wait_for_message("waiting for the next stage to read stdout")
    job.send_signal()
    result = job.run_to_completion()
    assert result.stdout.count(b"\n") == 20_000 and "no longer waiting" in result.stderr
