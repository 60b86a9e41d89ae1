"""Certificates, TLS and UDP clients, and real proxies and forwarders, all on loopback."""

import contextlib
import re
import shlex
import shutil
import socket
import ssl
import subprocess
import sys
import textwrap
from pathlib import Path

from harness import REPOSITORY, connect_tcp, run_shell, wait_until

sys.path.append(str(REPOSITORY / "tests/bench"))
from daemons import Rsyslog  # noqa: E402
from packages import unpack_packages  # noqa: E402

HOST = "logs.example"
TLS_FLAGS = "--cert host.crt --key host.key"


def make_certificate(name, common_name, issuer=None):
    """Writes `name`.crt, `name`.key, and their concatenation `name`.pem."""
    issuer_flags = f"-CA {issuer}.crt -CAkey {issuer}.key" if issuer else ""
    run_shell(
        f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2 -utf8"
        f" -subj /CN={common_name} -addext subjectAltName=DNS:{HOST} {issuer_flags}"
        f" -keyout {name}.key -out {name}.crt && cat {name}.crt {name}.key > {name}.pem"
    )


def make_rsa_certificate(directory, name):
    """Writes `name`.crt, .key and .pem in `directory`, for localhost and in a form Java reads."""
    run_shell(
        f"cd {directory} && openssl req -x509 -newkey rsa:2048 -noenc -subj /CN={name}"
        f" -addext subjectAltName=DNS:localhost -keyout {name}.key -out {name}.crt"
        f" && cat {name}.key {name}.crt > {name}.pem"
    )


def make_certificates():
    make_certificate("host", HOST)
    make_certificate("clients", "authority")
    make_certificate("app7", "app7", issuer="clients")


def wrap_tls(connection, identity=None, version=None):
    context = ssl.create_default_context(cafile="host.crt")
    if identity:
        context.load_cert_chain(f"{identity}.pem")
    if version:
        context.maximum_version = version
    return context.wrap_socket(connection, server_hostname=HOST)


def send_tls(port, data, source="127.0.0.1", identity=None):
    with wrap_tls(connect_tcp(port, source), identity) as client:
        client.sendall(data)


def send_udp(port, *datagrams, source="127.0.0.1"):
    is_v6 = ":" in source
    with socket.socket(socket.AF_INET6 if is_v6 else socket.AF_INET, socket.SOCK_DGRAM) as client:
        client.bind((source, 0))
        for datagram in datagrams:
            client.sendto(datagram, ("::1" if is_v6 else "127.0.0.1", port))


def is_closed(connection):
    """Reads until EOF or an error, and returns whether the peer has closed the connection."""
    with contextlib.suppress(OSError):
        while connection.recv(4096):
            pass
    # State 1 is TCP_ESTABLISHED.
    return connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1) != b"\x01"


def find_free_ports(count):
    names = [f"P{number}" for number in range(count)]
    listing = subprocess.check_output(
        [sys.executable, REPOSITORY / "tests/services/free_ports.py", *names]
    )
    return [int(line.split(b"=")[1]) for line in listing.split()]


def wait_for_port(job, port):
    """Waits until `port` is listening.

    Polls /proc, because a probe connection would reach the listener under test.
    """
    wait_until(
        lambda: job.process.poll() is not None
        or f":{port:04X} 00000000:0000 0A" in Path("/proc/net/tcp").read_text()
    )
    assert job.process.poll() is None, job.stderr


def read_manual_example(prefix, replacements):
    """Returns the runnel-senders(7) example that starts with `prefix`, after `replacements`."""
    page = (REPOSITORY / "man/runnel-senders.7.md").read_text()
    match = re.search(rf"\n\n( {{4}}{re.escape(prefix)}.*\n(?:\n? {{4}}.*\n)*)", page)
    assert all(old in match[1] for old in replacements)
    # Replace in one pass, because a new port number may contain the digits of an old one.
    pattern = "|".join(map(re.escape, replacements))
    return re.sub(pattern, lambda old: str(replacements[old[0]]), textwrap.dedent(match[1]))


def start_nginx(start_job, config, port):
    Path("nginx.conf").write_text(
        "load_module /usr/lib/nginx/modules/ngx_stream_module.so;\n"
        f"daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}\n{config}"
    )
    wait_for_port(start_job('/usr/sbin/nginx -p "$PWD" -c nginx.conf -e stderr'), port)


def start_haproxy(start_job, config, port):
    Path("haproxy.cfg").write_text(f"global\n maxconn 200\n{config}\n")
    job = start_job("/usr/sbin/haproxy -db -f haproxy.cfg")
    wait_for_port(job, port)
    return job


def start_rsyslog(start_job, config, port):
    daemon, directory = Rsyslog(), Path.cwd()
    Path("rsyslog.conf").write_text(
        f'global(workDirectory="{directory}" net.enableDNS="off" localHostname="relay")\n{config}'
    )
    settings = [f"{name}={value}" for name, value in daemon.env.items()]
    wait_for_port(
        start_job(
            shlex.join(
                ["env", *settings, *daemon.build_command(directory / "rsyslog.conf", directory)]
            )
        ),
        port,
    )


def unpack_debian_program(package, name):
    """Returns the path of the program `name`.

    The package is unpacked, not installed, because installation would start a server.
    """
    return shutil.which(name) or unpack_packages([package]) / "usr/bin" / name
