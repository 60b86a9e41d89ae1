"""pp-listen behind real nginx and HAProxy, and fed by real logger, rsyslog and Python."""

import json
import logging
import logging.handlers
import re
import socket
import time
from pathlib import Path

import pytest

from harness import connect_tcp, parse_records, read_ports, run_shell, send_tcp, wait_until
from network import (
    HOST,
    TLS_FLAGS,
    find_free_ports,
    make_certificates,
    read_manual_example,
    send_tls,
    send_udp,
    start_haproxy,
    start_nginx,
    start_rsyslog,
    wrap_tls,
)

HAPROXY_DEFAULTS = (
    "defaults\n mode tcp\n timeout connect 5s\n timeout client 1m\n timeout server 1m\n"
)
ORDER_SCHEMA = {
    "type": "record",
    "name": "Order",
    "fields": [{"name": "id", "type": "long"}, {"name": "total", "type": "double"}],
}


def collect_headers_by_body(job):
    records = parse_records(job.run_to_completion().stdout)
    assert not [record for record in records if "error" in record]
    return {record["body"]: record["headers"] for record in records}


def start_nginx_from_manual(start_job, upstream):
    (port,) = find_free_ports(1)
    start_nginx(
        start_job,
        read_manual_example("stream {", {"5140": f"127.0.0.1:{port}", "5240": upstream}),
        port,
    )
    return port


def test_the_manual_example_identifies_one_failing_sender_of_fifty(kafka, start_job):
    (upstream,) = find_free_ports(1)
    replacements = {
        "kafka:9092": kafka.address,
        "-t events": f"-t {kafka.create_topic(partitions=4)}",
    }
    Path("order.avsc").write_text(json.dumps(ORDER_SCHEMA))
    Path("owners.csv").write_text(
        "cidr,app,owner\n" + "".join(f"127.0.1.{n},app-{n},team-{n}\n" for n in range(1, 51))
    )
    port = start_nginx_from_manual(start_job, upstream)
    ingest = start_job(
        read_manual_example(
            "pp-listen", replacements | {"5240": upstream, "--proxy": "--count 4908 --proxy"}
        )
    )
    ingest.wait_for_message("listening on udp:")
    for n in range(1, 51):
        valid_line = b'{"id":%d,"total":9.5}\n' % n
        invalid_lines = valid_line + b'{"id":"\x1b[2J"}\n' * 2 + b'{"id":"A-7","total":1}\n' * 5
        send_tcp(port, invalid_lines if n == 37 else valid_line * 100, f"127.0.1.{n}")
    ingest.run_to_completion()

    # As written in the manual, the command consumes the topic until SIGINT.
    report_job = start_job(
        read_manual_example(
            "kafka-get -b kafka:9092 -t events |",
            replacements | {"| ev-top": "| tee -i received | ev-top"},
        )
    )
    wait_until(
        lambda: Path("received").exists() and Path("received").read_bytes().count(b"\n") == 4908
    )
    report_job.send_signal(2)
    report = report_job.run_to_completion().stdout.decode().splitlines()
    assert re.match(r"127\.0\.1\.37 +app-37 +team-37 +8 +\S+ +\S+ +7 +88% ", report[1])
    assert report[2:4] == [
        "    reason: ev-check: field 'id' is a string, but must be long (5 of 7)",
        '    sample: {"id":"A-7","total":1}',
    ]
    assert report[-1].startswith("in all: 50 senders, 4908 events")

    listing = read_manual_example(
        "kafka-get -b kafka:9092 -t events -e", replacements | {r"10\.2\.0\.7": r"127\.0\.1\.37"}
    )
    assert run_shell(listing).stdout.count(b" ev-check: ") == 7


def test_nginx_forwards_the_sender_address_of_each_datagram(start_job):
    job = start_job("pp-listen udp:0 --port-file port --proxy 127.0.0.1 --count 6")
    port = start_nginx_from_manual(start_job, read_ports()[0])
    for source in "127.0.0.21", "127.0.0.22":
        send_udp(port, *(f"{source} {n}".encode() for n in range(3)), source=source)
    headers_by_body = collect_headers_by_body(job)
    assert len(headers_by_body) == 6 and all(
        body.split()[0] == headers_by_body[body]["remote_address"] for body in headers_by_body
    )


@pytest.mark.parametrize("flag", ["", "--proxy-flows"])
def test_proxy_flows_applies_one_nginx_header_to_a_udp_flow(start_job, flag):
    job = start_job(f"pp-listen udp:0 --port-file port --proxy 127.0.0.1 --count 2 {flag}")
    (port,) = find_free_ports(1)
    start_nginx(
        start_job,
        f"stream {{ server {{ listen 127.0.0.1:{port}; listen 127.0.0.1:{port} udp;"
        f" proxy_pass 127.0.0.1:{read_ports()[0]}; proxy_protocol on; }} }}",
        port,
    )
    send_udp(port, b"first", b"second", source="127.0.0.21")
    result = job.run_to_completion()
    assert [
        (record["headers"]["remote_address"], record.get("error"))
        for record in parse_records(result.stdout)
    ] == [
        ("127.0.0.21", None),
        ("127.0.0.21", None) if flag else ("127.0.0.1", "pp-listen: no PROXY header"),
    ]
    assert ("proxy_requests 1" in result.stderr) == (not flag)


def test_nginx_passes_tls_through(start_job):
    make_certificates()
    job = start_job(f"pp-listen tls:0 {TLS_FLAGS} --port-file port --proxy 127.0.0.1 --count 1")
    send_tls(start_nginx_from_manual(start_job, read_ports()[0]), b"secret\n", "127.0.0.21")
    assert collect_headers_by_body(job)["secret"]["remote_address"] == "127.0.0.21"


def test_the_manual_haproxy_config_terminates_tls_and_forwards_the_client_identity(start_job):
    make_certificates()
    job = start_job("pp-listen 0 --port-file port --proxy 127.0.0.1 --count 2")
    plain_port, tls_port = find_free_ports(2)
    replacements = {
        ":5140": f"127.0.0.1:{plain_port}",
        ":6514": f"127.0.0.1:{tls_port}",
        "5240": read_ports()[0],
        "/etc/runnel/": "",
    }
    start_haproxy(start_job, read_manual_example("defaults", replacements), tls_port)
    send_tcp(plain_port, b"plain\n", "127.0.0.21")
    with wrap_tls(connect_tcp(tls_port, "127.0.0.22"), "app7") as client:
        client.sendall(b"secured\n")
        headers_by_body = collect_headers_by_body(job)
    assert (
        headers_by_body["plain"]["remote_address"] == "127.0.0.21"
        and "client_cn" not in headers_by_body["plain"]
    )
    assert (
        headers_by_body["secured"].items()
        >= {"remote_address": "127.0.0.22", "client_cn": "app7", "authority": HOST}.items()
    )


@pytest.mark.parametrize("tls", [False, True], ids=["plain", "TLS passed through"])
@pytest.mark.parametrize(
    "version", ["send-proxy", "send-proxy-v2 proxy-v2-options unique-id,crc32c"]
)
def test_haproxy_health_checks_produce_no_events_or_warnings(start_job, version, tls):
    make_certificates()
    listen = f"tls:0 {TLS_FLAGS} --client-ca clients.crt" if tls else "0"
    job = start_job(
        f"pp-listen {listen} --port-file port --proxy 127.0.0.1 --allow 127.0.0.21"
        " --count 1 --verbose"
    )
    (port,), (upstream,) = find_free_ports(1), read_ports()
    checks = ["", f"port {upstream}", f"port {upstream} check-send-proxy"]
    checks += ["check-ssl verify none crt app7.pem"] * tls
    servers = [
        f" server s{n} 127.0.0.1:{upstream} {version} check inter 20 {check}"
        for n, check in enumerate(checks)
    ]
    config = f"{HAPROXY_DEFAULTS}listen logs\n bind 127.0.0.1:{port}\n unique-id-format id-%ci\n"
    proxy = start_haproxy(start_job, config + " timeout check 30s\n" + "\n".join(servers), port)
    time.sleep(0.5)
    if tls:
        send_tls(port, b"event\n", "127.0.0.21", "app7")
    else:
        send_tcp(port, b"event\n", "127.0.0.21")
    result = job.run_to_completion()
    (record,) = parse_records(result.stdout)
    assert "error" not in record and record["headers"]["remote_address"] == "127.0.0.21"
    assert record["headers"].get("unique_id") == ("id-127.0.0.21" if "v2" in version else None)
    assert record["headers"].get("client_cn") == ("app7" if tls else None)
    assert int(re.search(r"(\d+) connections sent no event", result.stderr)[1]) >= len(
        checks
    ), proxy.stderr
    # --verbose logs these four lines on every run.
    assert len(result.stderr.splitlines()) == 4, result.stderr


@pytest.mark.parametrize(
    "rfc", ["--rfc3164", "--rfc5424 --msgid M1 --sd-id a@1 --sd-param 'k=\"v\"'"]
)
@pytest.mark.parametrize(
    "transport_flags", ["--tcp", "--tcp --octet-count", "--udp", "--udp --octet-count"]
)
def test_logger_messages_are_parsed(start_job, transport_flags, rfc):
    job = start_job("TZ=Asia/Kolkata pp-listen 0 udp:0 --syslog --port-file port --count 2")
    before = time.time()
    port = read_ports()["udp" in transport_flags]
    run_shell(
        f"TZ=Asia/Kolkata logger -n 127.0.0.1 -P {port} {transport_flags} {rfc} -p local3.err"
        " -t shop --id=42",
        "404 one\n错误: two\n",
    )
    headers_by_body = collect_headers_by_body(job)
    assert list(headers_by_body) == ["404 one", "错误: two"]
    for headers in headers_by_body.values():
        assert before - 2 < int(headers["timestamp"]) / 1000 <= time.time()
        assert (
            headers.items()
            >= {"facility": "19", "severity": "3", "program": "shop", "pid": "42"}.items()
        )
        assert headers["host"].split(".")[0] == socket.gethostname().split(".")[0]
        if "5424" in rfc:
            assert headers["msgid"] == "M1" and headers["sd"].endswith('[a@1 k="v"]')


@pytest.mark.parametrize(
    "index, action",
    [
        (0, 'protocol="tcp"'),
        (0, 'protocol="tcp" TCP_Framing="octet-counted" template="RSYSLOG_SyslogProtocol23Format"'),
        (1, 'protocol="udp" template="RSYSLOG_ForwardFormat"'),
        (
            2,
            'protocol="tcp" StreamDriver="ossl" StreamDriverMode="1"'
            ' StreamDriverAuthMode="x509/certvalid"'
            ' StreamDriver.CAFile="./host.crt" StreamDriver.CertFile="./app7.crt"'
            ' StreamDriver.KeyFile="./app7.key"',
        ),
    ],
    ids=["lines", "counted", "UDP", "TLS"],
)
def test_rsyslog_forwarded_messages_are_parsed(start_job, index, action):
    make_certificates()
    job = start_job(
        f"pp-listen 0 udp:0 tls:0 {TLS_FLAGS} --client-ca clients.crt --syslog"
        " --port-file port --count 100"
    )
    (port,) = find_free_ports(1)
    action = action.replace("./", f"{Path.cwd()}/")
    start_rsyslog(
        start_job,
        f'module(load="imptcp")\n'
        f'input(type="imptcp" address="127.0.0.1" port="{port}" ruleset="on")\n'
        f'ruleset(name="on") {{ action(type="omfwd" target="127.0.0.1"'
        f' port="{read_ports()[index]}" {action}) }}\n'
        "*.* stop\n",
        port,
    )
    epoch_seconds = int(time.time()) - 3600
    timestamp = time.strftime("%b %e %T", time.gmtime(epoch_seconds))
    send_tcp(
        port, "".join(f"<38>{timestamp} web1 sshd[7]: login {n}\n" for n in range(100)).encode()
    )
    headers_by_body = collect_headers_by_body(job)
    # In its RFC 5424 format rsyslog keeps the space after the tag.
    assert {body.strip() for body in headers_by_body} == {f"login {n}" for n in range(100)}
    expected = {
        "timestamp": f"{epoch_seconds}000",
        "host": "web1",
        "program": "sshd",
        "pid": "7",
        "facility": "4",
    }
    for headers in headers_by_body.values():
        assert headers.items() >= expected.items()
        assert headers.get("client_cn") == ("app7" if index == 2 else None)


@pytest.mark.parametrize("socket_type", [socket.SOCK_STREAM, socket.SOCK_DGRAM])
def test_nul_terminated_messages_from_python_logging_are_framed(start_job, socket_type):
    job = start_job("pp-listen 0 udp:0 --syslog --port-file port --count 2")
    handler = logging.handlers.SysLogHandler(
        ("127.0.0.1", read_ports()[socket_type == socket.SOCK_DGRAM]), socktype=socket_type
    )
    for text in "Traceback:\n  line 1", "next":
        handler.emit(logging.makeLogRecord({"msg": text, "levelname": "ERROR"}))
    assert list(collect_headers_by_body(job)) == ["Traceback:\n  line 1", "next"]
    handler.close()
