"""Send each client's file from its own loopback address, concurrently."""

import itertools
import os
import re
import selectors
import socket
import ssl
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Literal

from dataset import Dataset
from errors import BenchmarkError, capture_output

TIMEOUT_SECONDS = 60
DATAGRAMS_PER_BATCH = 64
MAX_QUEUED_BYTES = 1 << 20

# With the last two, the clients append to logs.
Transport = Literal["tcp", "udp", "tls", "file", "cri"]


def make_certificate(directory: Path) -> dict[str, str]:
    """Creates a self-signed certificate in `directory`, and returns the CERT and KEY settings."""
    settings = {"CERT": str(directory / "host.crt"), "KEY": str(directory / "host.key")}
    capture_output(
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-noenc",
        "-subj",
        "/CN=bench",
        "-out",
        settings["CERT"],
        "-keyout",
        settings["KEY"],
    )
    return settings


def make_log_directories(parent: Path) -> dict[str, str]:
    """Creates directories for logs and for an agent's state, and returns the settings for them."""
    settings = {"IN": str(parent / "in"), "STATE": str(parent / "agent-state")}
    for path in settings.values():
        os.mkdir(path)
    return settings


def send_dataset(
    dataset: Dataset, port: int, transport: Transport = "tcp", as_proxy: bool = False
) -> None:
    try:
        if transport == "udp":
            _send_datagrams(dataset, port)
        elif transport == "tls":
            with ThreadPoolExecutor(len(dataset.files)) as pool:
                list(
                    pool.map(
                        _send_tls_stream,
                        dataset.files,
                        dataset.files.values(),
                        itertools.repeat(port),
                    )
                )
        else:
            _send_streams(dataset, port, as_proxy)
    except OSError as error:
        raise BenchmarkError(f"cannot send to port {port}: {error}") from error


def _connect_client(client: str, port: int) -> socket.socket:
    return socket.create_connection(("127.0.0.1", port), TIMEOUT_SECONDS, (client, 0))


def _send_streams(dataset: Dataset, port: int, as_proxy: bool) -> None:
    with ExitStack() as stack:
        selector = stack.enter_context(selectors.DefaultSelector())
        for client, path in dataset.files.items():
            connection = stack.enter_context(_connect_client(client, port))
            if as_proxy:
                connection.sendall(f"PROXY TCP4 {client} 127.0.0.1 40000 514\r\n".encode())
            connection.setblocking(False)
            file = stack.enter_context(path.open("rb", buffering=0))
            selector.register(connection, selectors.EVENT_WRITE, (connection, file))
        while selector.get_map():
            writable = selector.select(TIMEOUT_SECONDS)
            if not writable:
                raise BenchmarkError(f"the agent read no input for {TIMEOUT_SECONDS} s")
            for key, _ in writable:
                connection, file = key.data
                try:
                    if os.sendfile(key.fd, file.fileno(), None, 1 << 30) == 0:
                        selector.unregister(connection)
                        connection.close()
                except BlockingIOError:
                    pass


def _send_tls_stream(client: str, path: Path, port: int) -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    with context.wrap_socket(_connect_client(client, port)) as connection, path.open("rb") as file:
        while block := file.read(1 << 20):
            connection.sendall(block)
        # Closing with an unread session ticket would reset the connection and lose unsent data.
        connection.shutdown(socket.SHUT_WR)
        while connection.recv(1 << 16):
            pass


def _send_datagrams(dataset: Dataset, port: int) -> None:
    with ExitStack() as stack:
        clients = []
        for client, path in dataset.files.items():
            sender = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
            sender.bind((client, 0))
            sender.connect(("127.0.0.1", port))
            clients.append((sender, stack.enter_context(path.open("rb"))))
        unsent = dataset.count
        while unsent > 0:
            _wait_for_queue_capacity(port)
            for sender, file in clients:
                for line in itertools.islice(file, DATAGRAMS_PER_BATCH):
                    sender.send(line)
                    unsent -= 1


def _wait_for_queue_capacity(port: int) -> None:
    """Waits until the receive queue is below MAX_QUEUED_BYTES, so that the kernel drops nothing."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        row = re.search(
            rf":{port:04X} 00000000:0000 07 \w+:(\w+)", Path("/proc/net/udp").read_text()
        )
        if not row or int(row[1], 16) < MAX_QUEUED_BYTES:
            return
        time.sleep(0.001)
    raise BenchmarkError(f"the agent read no input for {TIMEOUT_SECONDS} s")
