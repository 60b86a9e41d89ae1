"""pp-listen's tls: ports."""

import contextlib
import signal
import socket
import ssl
import time
from pathlib import Path

import pytest

from harness import connect_tcp, parse_records, read_ports, run_shell, send_tcp
from network import (
    HOST,
    TLS_FLAGS,
    is_closed,
    make_certificate,
    make_certificates,
    send_tls,
    wrap_tls,
)

PROXY_LINE = b"PROXY TCP4 192.0.2.10 203.0.113.5 40000 514\r\n"


@pytest.fixture(autouse=True)
def certificates(sandbox):
    make_certificates()


class MemoryTlsClient:
    """A TLS client on memory buffers, so that a test can split and join the encrypted bytes."""

    def __init__(self, connection, prefix=b""):
        self.incoming, self.outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self.tls = ssl.create_default_context(cafile="host.crt").wrap_bio(
            self.incoming, self.outgoing, server_hostname=HOST
        )
        while True:
            try:
                return self.tls.do_handshake()
            except ssl.SSLWantReadError:
                connection.sendall(prefix + self.outgoing.read())
                prefix = b""
                self.incoming.write(connection.recv(1 << 16))

    def encrypt_data(self, data):
        self.tls.write(data)
        return self.outgoing.read()


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_a_sender_that_never_reads_loses_nothing(start_job, version):
    lines = b"".join(b"event %d\n" % n for n in range(300_000)) + b"unended"
    job = start_job(
        f"pp-listen tls:0 {TLS_FLAGS} --port-file port --count 300001 --strict -r > output"
    )
    with wrap_tls(connect_tcp(read_ports()[0]), version=version) as client:
        client.sendall(lines)
    job.run_to_completion()
    assert Path("output").read_bytes() == lines + b"\n"


def test_close_notify_gets_a_response(start_job):
    job = start_job(f"pp-listen tls:0 {TLS_FLAGS} --port-file port")
    with wrap_tls(connect_tcp(read_ports()[0])) as client:
        client.sendall(b"last")
        client.unwrap().close()
    (record,) = parse_records(job.read_line())
    assert (record["body"], record["headers"]["authority"], "error" in record) == (
        "last",
        HOST,
        False,
    )


@pytest.mark.parametrize("is_trusted_proxy", [True, False])
def test_a_proxy_header_and_the_handshake_can_arrive_in_one_read(start_job, is_trusted_proxy):
    job = start_job(
        f"pp-listen tls:0 {TLS_FLAGS} --port-file port --count 1"
        f" --proxy 127.0.0.{2 - is_trusted_proxy}"
    )
    with connect_tcp(read_ports()[0]) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in MemoryTlsClient(connection, PROXY_LINE).encrypt_data(b"hi\n"):
            connection.sendall(bytes([byte]))
        (record,) = parse_records(job.run_to_completion().stdout)
    assert (record["body"], record["headers"]["remote_address"]) == (
        "hi",
        "192.0.2.10" if is_trusted_proxy else "127.0.0.1",
    )
    assert ("--proxy" in record.get("error", "")) != is_trusted_proxy


@pytest.mark.parametrize("corruption, reason", [(b"", "broke inside"), (b"?", "TLS failed inside")])
def test_an_undecryptable_record_is_a_loss_and_marks_its_line(start_job, corruption, reason):
    job = start_job(f"pp-listen tls:0 {TLS_FLAGS} --port-file port -q")
    with connect_tcp(read_ports()[0]) as connection:
        client = MemoryTlsClient(connection)
        connection.sendall(
            client.encrypt_data(b"whole\nha") + client.encrypt_data(b"lf\n")[:-9] + corruption * 9
        )
    job.wait_for_message("lost an unknown number of events of sender 127.0.0.1")
    job.send_signal()
    complete, truncated = parse_records(job.run_to_completion().stdout)
    assert "error" not in complete and truncated["body"] == "ha" and reason in truncated["error"]


@pytest.mark.parametrize(
    "identity, reason",
    [(None, "did not return a certificate"), ("stranger", "self-signed certificate")],
)
def test_only_clients_with_a_trusted_certificate_are_accepted(start_job, identity, reason):
    make_certificate("stranger", "app7")
    job = start_job(
        f"pp-listen tls:0 {TLS_FLAGS} --client-ca clients.crt --port-file port --count 1"
    )
    with wrap_tls(connect_tcp(read_ports()[0]), identity) as client, contextlib.suppress(OSError):
        client.sendall(b"forged\n")
        job.wait_for_message(reason)
    send_tcp(read_ports()[0], PROXY_LINE + b"plain\n")
    job.wait_for_message("sent plaintext to the TLS port")
    send_tls(read_ports()[0], b"good\n", identity="app7")
    result = job.run_to_completion()
    assert [
        (record["body"], record["headers"]["client_cn"]) for record in parse_records(result.stdout)
    ] == [("good", "app7")]
    assert reason in result.stderr


def test_tls_to_a_plaintext_port_is_diagnosed(start_job):
    job = start_job("pp-listen 0 --port-file port")
    with pytest.raises((ssl.SSLError, ConnectionError)):
        wrap_tls(connect_tcp(read_ports()[0], "127.0.0.9"))
    (record,) = parse_records(job.read_line())
    assert record["headers"]["remote_address"] == "127.0.0.9" and "TLS" in record["error"]
    assert "started a TLS handshake on the plain port" in job.stderr


def test_certificates_reload_and_a_failed_reload_keeps_the_previous_ones(start_job):
    job = start_job(f"pp-listen tls:0 {TLS_FLAGS} --port-file port --count 3 -r")
    (port,) = read_ports()
    with wrap_tls(connect_tcp(port)) as old_connection:
        make_certificate("host", HOST)
        with pytest.raises(ssl.SSLCertVerificationError):
            wrap_tls(connect_tcp(port))
        job.signal_stage("pp-listen", signal.SIGHUP)
        job.wait_for_message("reloaded the certificates")
        send_tls(port, b"new\n")
        Path("host.key").write_bytes(Path("app7.key").read_bytes())
        job.signal_stage("pp-listen", signal.SIGHUP)
        job.wait_for_message("keeping the old certificates: cannot use --key host.key")
        send_tls(port, b"still\n")
        old_connection.sendall(b"old\n")
    assert sorted(job.run_to_completion().stdout.split()) == [b"new", b"old", b"still"]


def test_the_handshake_timeout_does_not_apply_to_established_connections(start_job):
    job = start_job(
        f"pp-listen tls:0 {TLS_FLAGS} --port-file port --handshake-timeout 1s --count 1 -r"
    )
    (port,) = read_ports()
    with wrap_tls(connect_tcp(port)) as idle, connect_tcp(port) as silent, connect_tcp(
        port
    ) as slow:
        slow.sendall(b"\x16\x03\x01\x02")
        assert is_closed(silent) and is_closed(slow)
        idle.sendall(b"late\n")
        result = job.run_to_completion()
    assert result.stdout == b"late\n"
    assert result.stderr.count("TLS handshake did not complete") == 1


@pytest.mark.parametrize(
    "flags, message",
    [
        ("--cert none --key host.key", "--cert none: No such file"),
        ("--cert host.key --key host.key", "--cert host.key: no start line"),
        ("--cert host.crt --key app7.key", "--key app7.key: key values mismatch"),
        ("--cert host.crt --key locked.key", "without a passphrase"),
        (f"{TLS_FLAGS} --client-ca host.key", "--client-ca host.key: no certificate"),
    ],
)
def test_invalid_certificate_files_are_named_in_the_error(flags, message):
    run_shell("openssl pkey -in host.key -aes128 -passout pass:word -out locked.key")
    assert message in run_shell(f"pp-listen tls:0 {flags}", status=1).stderr


@pytest.mark.parametrize("policy, accepts_tls_1_2", [("TLSv1.3", False), ("TLSv1", True)])
def test_the_stricter_minimum_version_applies(start_job, policy, accepts_tls_1_2):
    Path("openssl.cnf").write_text(
        "openssl_conf = init\n[init]\nssl_conf = ssl\n[ssl]\nsystem_default = policy\n"
        f"[policy]\nMinProtocol = {policy}\nCipherString = DEFAULT@SECLEVEL=0\n"
    )
    start_job(f"OPENSSL_CONF=openssl.cnf pp-listen tls:0 {TLS_FLAGS} --port-file port")
    command = f"OPENSSL_CONF=/dev/null openssl s_client -connect 127.0.0.1:{read_ports()[0]}"
    for version, is_accepted in ("1_1", False), ("1_2", accepts_tls_1_2), ("1_3", True):
        run_shell(f"{command} -cipher DEFAULT@SECLEVEL=0 -tls{version}", status=1 - is_accepted)


def test_client_cn_is_the_most_specific_common_name(start_job):
    make_certificate("alice", "Users/CN=alice", issuer="clients")
    job = start_job(f"pp-listen tls:0 {TLS_FLAGS} --client-ca clients.crt --port-file port")
    send_tls(read_ports()[0], b"hi\n", identity="alice")
    assert parse_records(job.read_line())[0]["headers"]["client_cn"] == "alice"


def make_dated_certificate(name, start_offset, end_offset):
    """Writes `name`.crt for host.key. The offsets of its validity period are seconds from now."""
    start, end = (
        time.strftime("%Y%m%d%H%M%SZ", time.gmtime(time.time() + offset))
        for offset in (start_offset, end_offset)
    )
    Path("ca.cnf").write_text(
        "[ca]\ndefault_ca = own\n[own]\ndatabase = index\nrand_serial = yes\ndefault_md = sha256\n"
        "policy = any\n[any]\ncommonName = supplied\n"
    )
    run_shell(
        f": > index; openssl req -new -key host.key -subj /CN={name} -out request"
        " && openssl ca -batch -config ca.cnf -selfsign -keyfile host.key -in request -outdir ."
        f" -notext -startdate {start} -enddate {end} -out {name}.crt"
    )


@pytest.mark.parametrize(
    "start_offset, end_offset, chain, message",
    [
        (-200, -100, "dated.crt", "expired at"),
        (-200, 1, "dated.crt", "expired at"),
        (-200, -100, "host.crt dated.crt", "expired at"),
        (5000, 9000, "dated.crt", "is not valid before"),
    ],
    ids=["expired", "expiring", "chain", "future"],
)
def test_a_certificate_outside_its_validity_period_gets_a_warning(
    start_job, start_offset, end_offset, chain, message
):
    make_dated_certificate("dated", start_offset, end_offset)
    job = start_job(f"cat {chain} > chain; pp-listen tls:0 --cert chain --key host.key")
    job.wait_for_message(f"warning: certificate /CN=dated in --cert chain {message}")


def test_a_reload_of_a_systemd_credential_names_the_restart(start_job):
    job = start_job(
        'CREDENTIALS_DIRECTORY=$PWD pp-listen tls:0 --cert host.crt --key "$PWD/host.key"'
        " --port-file port | cat"
    )
    read_ports()
    assert "warning" not in job.stderr
    job.signal_stage("pp-listen", signal.SIGHUP)
    job.wait_for_message("host.key is systemd's copy from the start of the unit; restart the unit")
